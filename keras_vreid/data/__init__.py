"""Sightings, their readers, and image decoding."""

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings

__all__ = ["Data", "Sightings", "read_sightings"]

"""`Sightings` and `Embedded`, their readers and writers, and image decoding."""

from keras_vreid.data.embedded import Embedded
from keras_vreid.data.images import Preprocessing
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings

# Its name where it stands for the file that `vreid embed` writes.
Embeddings = Embedded

__all__ = ["Data", "Embedded", "Embeddings", "Preprocessing", "Sightings", "read_sightings"]

"""Presets, model cards and stored models. Reading a card imports no Keras."""

from keras_vreid.zoo.card import Card
from keras_vreid.zoo.catalog import list_presets
from keras_vreid.zoo.presets import from_preset, locate, read_card

__all__ = ["Card", "from_preset", "list_presets", "locate", "read_card"]

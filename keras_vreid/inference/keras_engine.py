"""The former place of `KerasEngine`."""

from keras_vreid.inference.engines.keras_engine import KerasEngine

__all__ = ["KerasEngine"]

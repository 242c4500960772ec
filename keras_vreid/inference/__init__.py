"""From images to embeddings."""

from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.engine import Engine, LocalEngine
from keras_vreid.inference.engines import ModelSource, register_engine
from keras_vreid.inference.masker import Masker

__all__ = [
    "Embedder",
    "Engine",
    "LocalEngine",
    "Masker",
    "ModelSource",
    "register_engine",
]

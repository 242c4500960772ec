"""From images to embeddings."""

from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.embeddings_file import Embeddings
from keras_vreid.inference.masker import Masker

__all__ = ["Embedder", "Embeddings", "Masker"]

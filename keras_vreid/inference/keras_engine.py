"""Runs a model on Keras's own backend."""

import threading
from typing import Any

import keras
import numpy as np

from keras_vreid.inference.engine import Batch
from keras_vreid.models.contract import embedding_shapes, resampling_of


class KerasEngine:
    """Runs `model` as it is, with whatever weights it has at each call."""

    name = "keras"
    batch_size = 32

    def __init__(self, model: keras.Model) -> None:
        self.input_size, self.features = embedding_shapes(model)
        self.resampling = resampling_of(model)
        self.precision = model.layers[-1].compute_dtype
        self._model = model
        self._lock = threading.Lock()
        # One graph serves every batch size, which `predict_on_batch` would trace anew.
        on_tensorflow = keras.backend.backend() == "tensorflow"
        self._predict = self.graph() if on_tensorflow else model.predict_on_batch

    def graph(self, batch_size: int | None = None) -> Any:
        """Returns the model as a traced TensorFlow function."""
        import tensorflow as tf

        images = tf.TensorSpec((batch_size, *self.input_size, 3), name="images")
        return tf.function(lambda x: self._model(x, training=False)).get_concrete_function(images)

    def run(self, images: Batch) -> Batch:
        with self._lock:
            outputs = self._predict(images)
        return np.asarray(keras.tree.flatten(outputs)[0], dtype=np.float32)

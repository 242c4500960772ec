"""Runs a model on Keras's own backend."""

import math
import os
import threading
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_vreid.errors import InputError
from keras_vreid.inference.engine import Batch, Engine, LocalEngine
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.models.contract import preprocessing_of, require_task
from keras_vreid.zoo.card import Task


class KerasEngine(LocalEngine):
    """Runs `model` as it is, with whatever weights it has at each call.

    Its fingerprint is empty unless one is given, as those weights may change.
    """

    name = "keras"
    batch_size = 32

    def __init__(self, model: keras.Model, task: Task = "embedding", fingerprint: str = "") -> None:
        require_task(model, task)
        self.preprocessing, self.fingerprint = preprocessing_of(model), fingerprint
        self.features = sum(math.prod(output.shape[1:]) for output in model.outputs)
        self.precision = model.layers[-1].compute_dtype
        self._model = model if task == "embedding" else _flattened(model)
        self._lock, self._process = threading.Lock(), os.getpid()
        # One graph serves every batch size, which `predict_on_batch` would trace anew.
        on_tensorflow = keras.backend.backend() == "tensorflow"
        self._predict = self.graph() if on_tensorflow else self._model.predict_on_batch

    def graph(self, batch_size: int | None = None) -> Any:
        """Returns the model as a traced TensorFlow function."""
        import tensorflow as tf

        images = tf.TensorSpec((batch_size, *self.preprocessing.size, 3), name="images")
        return tf.function(lambda x: self._model(x, training=False)).get_concrete_function(images)

    def run(self, images: Sequence[Batch] | Batch) -> Batch:
        if os.getpid() != self._process:
            raise InputError(
                f"Keras cannot run in a forked process, as {keras.backend.backend()}'s threads do "
                'not survive a fork. Use `engine="openvino"`, or start workers with "spawn".'
            )
        batch = np.asarray(images)
        with self._lock:
            outputs = self._predict(batch)
        return np.asarray(keras.tree.flatten(outputs)[0], dtype=np.float32)


def open_engine(source: ModelSource, precision: str) -> Engine:
    if precision == "int8":
        raise InputError("int8 runs on OpenVINO only. Leave the engine at `auto`.")
    return source.reference.on_keras(precision)


def _flattened(model: keras.Model) -> keras.Model:
    rows = [keras.layers.Flatten(dtype="float32")(output) for output in model.outputs]
    joined = keras.layers.Concatenate(dtype="float32")(rows) if rows[1:] else rows[0]
    return keras.Model(model.inputs[0], joined)

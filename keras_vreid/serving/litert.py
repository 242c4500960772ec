"""Writes a LiteRT model, for phones and small boards."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from keras_vreid.data.vectors import unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.inference.engines.probes import probe_images
from keras_vreid.serving.network import Network
from keras_vreid.startup import native_stderr_held

Precision = Literal["float32", "float16", "int8"]

_LOWEST_COSINE = {"float32": 0.9999, "float16": 0.999, "int8": 0.99}


def write_litert(network: Network, folder: Path, precision: Precision) -> None:
    """Converts the model, and writes it only if LiteRT then gives the model's own results."""
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise InputError('LiteRT needs its extra: pip install "keras-vreid[litert]"') from error

    images = probe_images(network.card.preprocessing.size)
    with native_stderr_held(show_on_error=False), contextlib.redirect_stdout(io.StringIO()):
        content = network.converted("LiteRT", partial(_convert, precision=precision))
        actual = Interpreter(model_content=content).get_signature_runner()(images=images)
    expected = network.finish(network.raw(tf.constant(images)))
    rows = (np.reshape(each, (len(images), -1)) for each in (actual[network.output], expected))
    cosine = np.multiply(*map(unit_vectors, rows)).sum(axis=1).min()
    if not cosine >= _LOWEST_COSINE[precision]:
        raise InputError(
            f"In {precision}, this model's outputs have a cosine of only {cosine:.4f} with its "
            f"own, and {_LOWEST_COSINE[precision]} is needed. Choose a higher precision."
        )
    (folder / "model.tflite").write_bytes(content)
    network.card.write(folder)


def _convert(function: Any, precision: Precision) -> bytes:
    # By way of a SavedModel, which gives the result a signature with named inputs and outputs.
    with tempfile.TemporaryDirectory() as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(tf.Module(), folder, function.get_concrete_function(), options)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if precision != "float32":
            # With no sample data, int8 rounds the weights now and each layer's input as it runs.
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        return converter.convert()

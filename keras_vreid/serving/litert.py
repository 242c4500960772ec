"""Writes a LiteRT model, for phones and small boards."""

import contextlib
import io
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from keras_vreid.data.vectors import unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.inference.engines.probes import probe_images
from keras_vreid.internals import all_layers
from keras_vreid.serving.network import Network
from keras_vreid.startup import native_stderr_held

Precision = Literal["float32", "float16", "int8"]

_LOWEST_COSINE = {"float32": 0.9999, "float16": 0.999, "int8": 0.99}


def write_litert(network: Network, folder: Path, precision: Precision) -> None:
    """Converts the model, and writes it only if LiteRT then gives the model's own results."""
    try:
        from ai_edge_litert.interpreter import Interpreter
        from litert_quantizer.quantizer import Quantizer
    except ImportError as error:
        raise InputError('LiteRT needs its extra: pip install "keras-vreid[litert]"') from error

    images = probe_images(network.card.preprocessing.size)
    with native_stderr_held(show_on_error=False), contextlib.redirect_stdout(io.StringIO()):
        content = network.converted("LiteRT", partial(_convert, half=precision == "float16"))
        if precision == "int8":
            content = _quantized(Quantizer(content), network.simplified)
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


def _convert(function: Any, half: bool) -> bytes:
    # By way of a SavedModel, which gives the result a signature with named inputs and outputs.
    with tempfile.TemporaryDirectory() as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(tf.Module(), folder, function.get_concrete_function(), options)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if half:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.target_spec.supported_types = [tf.float16]
        return converter.convert()


def _quantized(quantizer: Any, model: keras.Model) -> bytes:
    """Rounds the kernels that hold nearly all of the weights. It needs no sample images.

    Convolutions also round their inputs as they run, and compute in integers. A transformer's
    dense layers do not, as a few of their channels are far larger than the rest.
    """
    names = {re.escape(layer.name) for layer in all_layers(model) if _is_worth_rounding(layer)}
    if not names:
        raise InputError("This model has no convolution or transformer block to store in int8.")
    scopes = rf"/({'|'.join(sorted(names))})(_\d+)?/"
    quantizer.add_dynamic_config(scopes, "CONV_2D", 8)
    quantizer.add_weight_only_config(scopes, "FULLY_CONNECTED", 8)
    result = quantizer.quantize(enable_progress_bar=False, enable_progress_report=False)
    return bytes(result.quantized_model)


def _is_worth_rounding(layer: Any) -> bool:
    """A layer that reads the pixels, or that works on the embedding, is small and sensitive."""
    if isinstance(layer, layers.Conv2D):
        return layer.kernel.shape[2] > 3
    if isinstance(layer, layers.Dense):
        return len(layer.get_build_config()["input_shape"]) > 2
    return isinstance(layer, layers.SeparableConv2D | layers.EinsumDense)

"""Keras's layers as their textbook formulas, which converters recognize and fuse.

Keras takes a variance as the mean square less the squared mean, and writes GELU with `erfc`.
OpenVINO and ONNX Runtime would run those as a dozen passes each, in place of one.
"""

import math
from typing import Any

import keras
from keras import layers, ops

from keras_vreid.internals import all_layers
from keras_vreid.layers.base import Tensor
from keras_vreid.models.convolutions import avoid_xla, needs_xla
from keras_vreid.models.copying import with_precision


def in_plain_forms(model: keras.Model) -> keras.Model:
    """Returns a float32 model, or a copy with the same outputs that serves for tracing only."""
    if not any(map(_has_plainer_form, all_layers(model))):
        return model
    substitutes = {
        layers.LayerNormalization: _LayerNormalization,
        layers.Dense: _Dense,
        layers.Activation: _Activation,
        layers.Conv2D: _Conv2D,
    }
    copy = with_precision(model, "float32", substitutes)
    avoid_xla(copy)
    return copy


def _has_plainer_form(layer: Any) -> bool:
    is_gelu = getattr(layer, "activation", None) is keras.activations.gelu
    return is_gelu or type(layer) is layers.LayerNormalization or needs_xla(layer)


class _LayerNormalization(layers.LayerNormalization):
    def call(self, inputs: Tensor) -> Tensor:
        if self.rms_scaling or list(self.axis) not in ([-1], [len(inputs.shape) - 1]):
            return super().call(inputs)
        centred = inputs - ops.mean(inputs, axis=[-1], keepdims=True)
        variance = ops.mean(centred**2, axis=[-1], keepdims=True)
        outputs = centred / ops.sqrt(variance + self.epsilon)
        outputs = outputs * self.gamma if self.scale else outputs
        return outputs + self.beta if self.center else outputs


class _PlainGelu:
    activation: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.activation is keras.activations.gelu:
            self.activation = _gelu


class _Dense(_PlainGelu, layers.Dense):
    pass


class _Conv2D(_PlainGelu, layers.Conv2D):
    pass


class _Activation(_PlainGelu, layers.Activation):
    pass


def _gelu(x: Tensor) -> Tensor:
    return x * 0.5 * (ops.erf(x / math.sqrt(2)) + 1)

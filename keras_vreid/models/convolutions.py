"""Grouped and channels-first convolutions in TensorFlow's ordinary operations.

Keras hands these to XLA. Converters cannot read that, TF Serving may not have it, and on a CPU it
is slow to train.
"""

from functools import partial
from typing import Any

import keras
from keras import layers, ops

from keras_vreid.internals import all_layers
from keras_vreid.layers.base import Tensor


def needs_xla(layer: Any) -> bool:
    is_convolution = isinstance(layer, layers.Conv1D | layers.Conv2D)
    return is_convolution and (layer.groups > 1 or layer.data_format == "channels_first")


def avoid_xla(model: keras.Model) -> None:
    """Changes how such layers compute, in place. Their results, class and weights stay."""
    for layer in filter(needs_xla, all_layers(model)):
        layer.convolution_op = partial(_convolve, layer)


def _convolve(layer: Any, inputs: Tensor, kernel: Tensor) -> Tensor:
    settings = layer.strides, layer.padding, "channels_last", layer.dilation_rate
    is_first = layer.data_format == "channels_first"
    inputs = ops.moveaxis(inputs, 1, -1) if is_first else inputs
    if layer.groups == inputs.shape[-1] and len(set(layer.strides)) == 1:
        each_channels = ops.reshape(kernel, (*layer.kernel_size, layer.groups, -1))
        outputs = ops.depthwise_conv(inputs, each_channels, *settings)
    else:
        groups = zip(*(ops.split(x, layer.groups, axis=-1) for x in (inputs, kernel)), strict=True)
        outputs = ops.concatenate([ops.conv(x, k, *settings) for x, k in groups], axis=-1)
    return ops.moveaxis(outputs, -1, 1) if is_first else outputs

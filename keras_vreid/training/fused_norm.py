"""Batch normalization as one TensorFlow kernel, for training on a CPU."""

from types import MethodType
from typing import Any

from keras.layers import BatchNormalization

from keras_vreid.layers.base import Tensor


def fuse(layer: BatchNormalization) -> None:
    """Makes a layer give the same results in one pass over a feature map.

    Keras's own code is a dozen float32 operations, which only XLA would fuse. The layer keeps
    its class, so it is saved and loaded as Keras's own.
    """
    layer.call = MethodType(_fused_call, layer)


def _fused_call(
    layer: BatchNormalization, inputs: Tensor, training: bool | None = None, mask: Tensor = None
) -> Tensor:
    is_plain = layer.center and layer.scale and mask is None and not layer.renorm
    is_map = len(inputs.shape) == 4 and layer.axis in (-1, 3)
    if not (is_plain and is_map and not layer.synchronized and layer.epsilon >= 1e-5):
        return BatchNormalization.call(layer, inputs, training, mask)
    import tensorflow as tf

    learning = bool(training and layer.trainable)
    moving: list[Any] = [] if learning else [layer.moving_mean.value, layer.moving_variance.value]
    outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
        inputs,
        layer.gamma.value,
        layer.beta.value,
        *moving,
        epsilon=layer.epsilon,
        is_training=learning,
    )
    if learning:
        # The kernel reports the sample variance, and Keras averages the population's.
        count = tf.cast(tf.reduce_prod(tf.shape(inputs)[:3]), tf.float32)
        variance *= tf.maximum(count - 1, 1) / count
        for average, value in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            average.assign(average * layer.momentum + value * (1 - layer.momentum))
    return outputs

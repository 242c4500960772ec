"""Instance normalization, the core of a non-local block, and mirroring."""

from typing import Any

import keras
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, serializable


@serializable
class InstanceNormalization(keras.layers.Layer):
    """Standardizes each channel of each image, then scales and shifts it. (n, h, w, c) in and out.

    Args:
        epsilon: Added to each variance, to avoid dividing by zero.
        **kwargs: Arguments of `keras.layers.Layer`.

    Example:
        >>> float(ops.max(InstanceNormalization()(ops.ones((1, 4, 4, 2)))))
        0.0
    """

    def __init__(self, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight(input_shape[-1:], "ones", name="gamma")
        self.beta = self.add_weight(input_shape[-1:], "zeros", name="beta")

    def call(self, inputs: Tensor) -> Tensor:
        centred = inputs - ops.mean(inputs, axis=(1, 2), keepdims=True)
        variance = ops.mean(ops.square(centred), axis=(1, 2), keepdims=True)
        return centred * (self.gamma * ops.rsqrt(variance + self.epsilon)) + self.beta

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}


@serializable
class DotProductContext(keras.layers.Layer):
    """A non-local block's core: at i, the mean over j of (query_i . key_j) value_j.

    Shapes: [query, key, value], each (n, h, w, c) -> (n, h, w, c). With no softmax between them,
    keys and values are multiplied first, so the cost is linear in the positions.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        _, height, width, channels = inputs[0].shape
        query, key, value = (ops.reshape(x, (-1, height * width, channels)) for x in inputs)
        summary = ops.matmul(ops.transpose(key, (0, 2, 1)), value) / (height * width)
        return ops.reshape(ops.matmul(query, summary), (-1, height, width, channels))

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return input_shape[0]


@serializable
class Mirror(keras.layers.Layer):
    """Flips images left to right. (n, h, w, c) in and out."""

    def call(self, inputs: Tensor) -> Tensor:
        return ops.flip(inputs, axis=2)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

"""Resizing inside a model, for networks that take different sizes of one image."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_vreid.data.images import resize
from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable


@serializable
class Resize(keras.layers.Layer):
    """Resizes as preprocessing does, by area or bilinearly. (n, h, w, c) -> (n, height, width, c).

    Keras's `Resizing` has no area method on JAX, and its antialiasing does not export.

    Args:
        height: The output's height.
        width: Its width.
        **kwargs: Arguments of `keras.layers.Layer`.

    Example:
        >>> tuple(Resize(2, 3)(ops.ones((1, 4, 4, 3))).shape)
        (1, 2, 3, 3)
    """

    def __init__(self, height: int = 128, width: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.height, self.width = height, width

    def call(self, inputs: Tensor) -> Tensor:
        self.compute_output_shape(tuple(inputs.shape))
        planes = ops.transpose(inputs, (0, 3, 1, 2))
        for after in (self.width, self.height):
            before = planes.shape[-1]
            weights = ops.cast(resize(np.eye(before), (before, after)), self.compute_dtype)
            planes = ops.transpose(ops.matmul(planes, weights), (0, 1, 3, 2))
        return ops.transpose(planes, (0, 2, 3, 1))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        require_known_axes(self, input_shape, ("batch", "height", "width", "channels"))
        return input_shape[0], self.height, self.width, input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "height": self.height, "width": self.width}

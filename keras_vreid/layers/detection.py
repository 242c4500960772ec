"""The parts of DETR that Keras lacks."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable


@serializable
class SinePositions(keras.layers.Layer):
    """Encodes the row and the column of each cell of a feature map, as sines and cosines.

    From (batch, height, width, channels) to (batch, height * width, channels).
    """

    def compute_output_shape(self, shape: Shape) -> Shape:
        require_known_axes(self, shape, ("batch", "height", "width", "channels"))
        batch, height, width, channels = shape
        return batch, height * width, channels  # type: ignore[operator]

    def call(self, features: Tensor) -> Tensor:
        _, height, width, channels = features.shape
        periods = 10_000 ** (np.arange(channels // 4) / (channels // 4))
        cells = np.indices((height, width)).reshape(2, -1).T + 1
        angles = (2 * np.pi * cells / (height, width))[..., None] / periods
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(1, -1, channels)
        return ops.repeat(ops.cast(waves, self.compute_dtype), ops.shape(features)[0], axis=0)


@serializable
class ObjectQueries(keras.layers.Layer):
    """Gives each image the same `count` learned vectors, each of which finds one object.

    From (batch, tokens, channels) to (batch, count, channels).

    Args:
        count: The most objects that can be found in an image.
        **kwargs: Arguments of `keras.layers.Layer`.
    """

    def __init__(self, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count

    def build(self, shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(self.count, shape[-1]), name="kernel")

    def compute_output_shape(self, shape: Shape) -> Shape:
        return shape[0], self.count, shape[-1]

    def call(self, tokens: Tensor) -> Tensor:
        return ops.repeat(ops.expand_dims(self.kernel, 0), ops.shape(tokens)[0], axis=0)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"count": self.count}

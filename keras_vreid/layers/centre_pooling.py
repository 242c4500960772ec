"""Pooling that favours the middle of a crop, where its vehicle is."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable


@serializable
class CentreWeightedPooling(keras.layers.Layer):
    """Averages a feature map under a Gaussian window. (n, h, w, c) -> (n, c).

    Args:
        spread: The window's standard deviation, as a fraction of the map's size.

    Example:
        >>> round(float(CentreWeightedPooling()(ops.full((1, 3, 5, 1), 2.0))[0, 0]), 4)
        2.0
    """

    def __init__(self, spread: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if spread <= 0:
            raise ValueError(f"`spread` must be above 0. Received: spread={spread!r}")
        self.spread = spread

    def call(self, inputs: Tensor) -> Tensor:
        self.compute_output_shape(tuple(inputs.shape))
        down, across = ((np.arange(side) + 0.5) / side - 0.5 for side in inputs.shape[1:3])
        window = np.exp(-(down[:, None] ** 2 + across**2) / (2 * self.spread**2))
        weights = (window / window.mean())[..., None].astype(np.float32)
        return ops.mean(inputs * ops.cast(weights, self.compute_dtype), axis=(1, 2))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        require_known_axes(self, input_shape, ("batch", "height", "width", "channels"))
        return input_shape[0], input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "spread": self.spread}

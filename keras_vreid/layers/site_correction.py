"""The layer that `adapt` puts after a model's embedding."""

from typing import Any

import keras
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, serializable
from keras_vreid.matching.site_fit import SiteFit


@serializable
class SiteCorrection(keras.layers.Layer):
    """Applies a site fit to embeddings, as `SiteFit.apply` does. (n, size) -> (n, size).

    It normalizes each embedding, subtracts a mean, scales it along a few directions, and
    normalizes again. Its weights are measured, never trained. `from_fit` sets them.

    Args:
        directions: How many directions it scales.

    Example:
        >>> layer = SiteCorrection.from_fit(SiteFit.identity(2))
        >>> round(float(layer(ops.array([[3.0, 4.0]]))[0, 0]), 4)
        0.6
    """

    def __init__(self, directions: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.directions = directions
        self.input_spec = keras.InputSpec(ndim=2)

    @classmethod
    def from_fit(cls, fit: SiteFit, **kwargs: Any) -> "SiteCorrection":
        """Makes the layer for a site fit.

        Args:
            fit: The result of `fit_site`.
            **kwargs: Arguments of `keras.layers.Layer`.

        Returns:
            A built layer that holds the fit as its weights.
        """
        layer = cls(len(fit.scales), **kwargs)
        layer.build((None, len(fit.mean)))
        layer.set_weights([fit.mean, fit.directions.T, fit.scales])
        return layer

    def build(self, input_shape: Shape) -> None:
        size, fixed = input_shape[1], {"trainable": False, "autocast": False}
        self.mean = self.add_weight((size,), "zeros", name="mean", **fixed)
        self.axes = self.add_weight((size, self.directions), "zeros", name="axes", **fixed)
        self.scales = self.add_weight((self.directions,), "ones", name="scales", **fixed)

    def call(self, inputs: Tensor) -> Tensor:
        units = _unit_length(ops.cast(inputs, self.variable_dtype))
        # The squared length is 1, or 0 for a row of zeros, which then stays zero.
        centred = units - self.mean * ops.sum(ops.square(units), axis=1, keepdims=True)
        changes = ops.matmul(centred, self.axes) * (self.scales - 1)
        scaled = centred + ops.matmul(changes, ops.transpose(self.axes))
        return ops.cast(_unit_length(scaled), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "directions": self.directions}


def _unit_length(rows: Tensor) -> Tensor:
    return rows * ops.rsqrt(ops.maximum(ops.sum(ops.square(rows), axis=1, keepdims=True), 1e-24))

"""A layer in models that were adapted by 0.3.0 or earlier. It is kept so that they open."""

from typing import Any

import keras
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, serializable

_CELLS = 16
# In levels. It keeps the noise of a dark crop from dominating the logarithm.
_BLACK = 8.0
_UNFAMILIAR_DISTANCE = 1.5


def _thumbnails(images: Tensor) -> Tensor:
    """Returns each image's coarse layout of colour, flat and above zero."""
    cell = tuple(max(1, side // _CELLS) for side in images.shape[1:3])
    means = ops.average_pool(images, cell, cell, data_format="channels_last")
    return ops.reshape(means, (-1, means.shape[1] * means.shape[2] * 3)) + _BLACK


@serializable
class Familiarity(keras.layers.Layer):
    """Scores how much an image resembles a known camera's crops. (n, h, w, 3) -> (n, 1).

    Its weights whiten a thumbnail's logarithms, and hold a centre for each camera. They are
    measured, never trained. An image gets 1 within a distance of 1 from a centre, and 0 beyond 1.5.

    Args:
        cameras: The number of cameras that the model was adapted to.
        **kwargs: Arguments of `keras.layers.Layer`.

    Example:
        >>> float(Familiarity(cameras=2)(ops.ones((1, 16, 16, 3)))[0, 0])
        1.0
    """

    def __init__(self, cameras: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cameras = cameras
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Shape) -> None:
        width = _thumbnails(ops.zeros((1, *input_shape[1:]))).shape[1]
        fixed = {"trainable": False, "autocast": False}
        self.typical = self.add_weight((width,), "ones", name="typical", **fixed)
        self.whitening = self.add_weight((width, width), "zeros", name="whitening", **fixed)
        self.centres = self.add_weight((self.cameras, width), "zeros", name="centres", **fixed)

    def call(self, inputs: Tensor) -> Tensor:
        # Centred before the logarithm, which an engine in bfloat16 would otherwise round coarsely.
        centred = ops.log(_thumbnails(ops.cast(inputs, self.variable_dtype)) / self.typical)
        offsets = ops.matmul(centred, self.whitening)[:, None] - self.centres
        distance = ops.sqrt(ops.min(ops.sum(ops.square(offsets), axis=2), axis=1, keepdims=True))
        share = (_UNFAMILIAR_DISTANCE - distance) / (_UNFAMILIAR_DISTANCE - 1)
        return ops.cast(ops.clip(share, 0, 1), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], 1

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cameras": self.cameras}

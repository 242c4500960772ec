"""Background replacement, from section 3.1 of the cross-dataset paper."""

from typing import Any

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from keras_vreid.layers.augmentation import RandomImageLayer, gaussian_blur
from keras_vreid.layers.base import Shape, Tensor, serializable


@serializable
class RandomBackground(RandomImageLayer):
    """Puts vehicles on other backgrounds: (n, height, width, 4) -> (n, height, width, 3).

    The fourth channel is the vehicle's mask, from 0 to 1. Geometric layers before this one move
    it with the image. A mask of all ones leaves its image as it is.

    Args:
        backgrounds: RGB images in 0-255, of shape (count, height, width, 3).
        probability: The share of images that get one.
        softness: The width of the edge, as a fraction of the size. It fades outwards only, so
            no pixel of the vehicle changes.
    """

    draws = 2

    def __init__(
        self,
        backgrounds: ArrayLike,
        probability: float = 0.5,
        softness: float = 0.015,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backgrounds = np.asarray(backgrounds).astype(np.uint8)
        if self.backgrounds.ndim != 4 or not len(self.backgrounds):
            raise ValueError(
                "`backgrounds` must be one image or more, of shape (count, height, width, 3). "
                f"Received shape {self.backgrounds.shape}."
            )
        self.probability, self.softness = probability, softness
        self._bank = ops.convert_to_tensor(self.backgrounds)

    def call(self, images: Tensor, training: bool = True, chance: Tensor = None) -> Tensor:
        return super().call(images, True, chance) if training else images[..., :3]

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        coin, pick = ops.unstack((chance + 1) / 2, 2, axis=1)
        count = len(self.backgrounds)
        chosen = ops.minimum(ops.cast(pick * count, "int32"), count - 1)
        scenes = ops.cast(ops.take(self._bank, chosen, axis=0), "float32")
        colours, mask = ops.split(images, [3], axis=3)
        halo = 2 * gaussian_blur(mask, ops.full_like(coin, self.softness))
        replaced = ops.cast(coin < self.probability, "float32")[:, None, None, None]
        share = replaced * ops.relu(1 - ops.maximum(mask, halo))
        return colours + share * (scenes - colours)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *image = super().compute_output_shape(input_shape)
        if image != [*self.backgrounds.shape[1:3], 4]:
            raise ValueError(
                "RandomBackground expects RGB and a mask, at its backgrounds' size: "
                f"(batch, {self.backgrounds.shape[1]}, {self.backgrounds.shape[2]}, 4). "
                f"Received: input_shape={input_shape}"
            )
        return batch, *self.backgrounds.shape[1:]

    def get_config(self) -> dict[str, Any]:
        own = {"probability": self.probability, "softness": self.softness}
        return super().get_config() | own | {"backgrounds": self.backgrounds.tolist()}

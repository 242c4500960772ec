"""Random changes to batches of RGB images in 0-255, drawn separately for each image."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable


class RandomImageLayer(keras.layers.Layer):
    """An augmentation: (n, height, width, 3) in and out, and no change unless training.

    A fourth channel is a mask. Geometric layers move it with the image, and the others keep it.

    A call can bring its own random numbers as `chance`: (n, draws), uniform between -1 and 1.
    This lets a pipeline work in parallel, or resume, and still give the same batches.
    """

    draws: int
    colours_only = False

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.seed = seed
        self.generator = keras.random.SeedGenerator(seed)

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        """Changes the images. `chance` is (n, draws), uniform between -1 and 1."""
        raise NotImplementedError

    def call(self, images: Tensor, training: bool = True, chance: Tensor = None) -> Tensor:
        if not training:
            return images
        self.compute_output_shape(tuple(images.shape))
        if chance is None:
            shape = ops.shape(images)[0], self.draws
            chance = keras.random.uniform(shape, -1, 1, "float32", self.generator)
        images = ops.cast(images, "float32")
        if self.colours_only and images.shape[-1] > 3:
            images = ops.concatenate([self.augment(images[..., :3], chance), images[..., 3:]], -1)
        else:
            images = self.augment(images, chance)
        return ops.cast(images, self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        require_known_axes(self, input_shape, ("batch", "height", "width", "channels"))
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "seed": self.seed}


@serializable
class RandomViewpoint(RandomImageLayer):
    """Mirrors, rotates, shears, zooms and shifts, in one resampling.

    Args:
        mirror: Whether half of the images are flipped left to right.
        rotation: The largest turn, in degrees.
        shear: The largest slant, as a fraction of the height.
        zoom: The largest change of scale, as a fraction. The axes differ by up to half of it.
        shift: The largest move, as a fraction of the size.
    """

    draws = 7

    def __init__(
        self,
        mirror: bool = True,
        rotation: float = 0.0,
        shear: float = 0.0,
        zoom: float = 0.0,
        shift: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.mirror, self.rotation, self.shear = mirror, rotation, shear
        self.zoom, self.shift = zoom, shift

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        height, width = images.shape[1:3]
        flip, turn, slant, scale, aspect, right, down = ops.unstack(chance, self.draws, axis=1)
        angle, slant = turn * math.radians(self.rotation), slant * self.shear
        scale_x = ops.exp(self.zoom * (scale + aspect / 2))
        scale_y = ops.exp(self.zoom * (scale - aspect / 2))
        if self.mirror:
            scale_x = ops.where(flip < 0, -scale_x, scale_x)
        # Each output pixel is read from matrix @ (pixel - centre) + centre + shift.
        xx, xy = scale_x * ops.cos(angle), scale_x * (slant - ops.sin(angle))
        yx, yy = scale_y * ops.sin(angle), scale_y * ops.cos(angle)
        centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
        x = centre_x - xx * centre_x - xy * centre_y + right * self.shift * width
        y = centre_y - yx * centre_x - yy * centre_y + down * self.shift * height
        zero = ops.zeros_like(x)
        transforms = ops.stack([xx, xy, x, yx, yy, y, zero, zero], axis=1)
        return ops.image.affine_transform(images, transforms, fill_mode="nearest")

    def get_config(self) -> dict[str, Any]:
        names = "mirror", "rotation", "shear", "zoom", "shift"
        return super().get_config() | {name: getattr(self, name) for name in names}


@serializable
class RandomWindow(RandomImageLayer):
    """Cuts a `height` x `width` window from each image. Unless training, it is the central one.

    Keras's `RandomCrop` cuts the same window from a whole batch.

    Args:
        height: The window's height, in pixels.
        width: Its width.
        **kwargs: Arguments of `keras.layers.Layer`.
    """

    draws = 2

    def __init__(self, height: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.height, self.width = height, width

    def call(self, images: Tensor, training: bool = True, chance: Tensor = None) -> Tensor:
        return super().call(
            images, True, chance if training else ops.zeros_like(images[:, 0, :2, 0])
        )

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        room = np.array([images.shape[2] - self.width, images.shape[1] - self.height], np.float32)
        x, y = ops.unstack(ops.floor((chance + 1) / 2 * (room + 0.999)), 2, axis=1)
        zero, one = ops.zeros_like(x), ops.ones_like(x)
        moves = ops.stack([one, zero, x, zero, one, y, zero, zero], axis=1)
        return ops.image.affine_transform(images, moves, "nearest")[:, : self.height, : self.width]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, height, width, channels = super().compute_output_shape(input_shape)
        if (height or 0) < self.height or (width or 0) < self.width:
            raise ValueError(
                f"RandomWindow expects images of at least {self.height} x {self.width}. "
                f"Received: input_shape={input_shape}"
            )
        return batch, self.height, self.width, channels

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "height": self.height, "width": self.width}


@serializable
class RandomColourCast(RandomImageLayer):
    """Scales red, green and blue separately, as the cross-dataset paper's colour casting does.

    Args:
        strength: The largest change of a channel, as a fraction.
    """

    draws = 3
    colours_only = True

    def __init__(self, strength: float = 0.15, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strength = strength

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        return ops.minimum(images * (1 + self.strength * chance[:, None, None, :]), 255)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "strength": self.strength}


@serializable
class RandomCameraResponse(RandomImageLayer):
    """Changes exposure, gamma, colour cast, saturation and contrast, as another camera would.

    Args:
        strength: Scales every change. 1 suits cameras of different makes in daylight.
    """

    draws = 7
    colours_only = True

    def __init__(self, strength: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strength = strength

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        height, width = images.shape[1:3]
        spreads = np.array([0.35, 0.15, 0.4, 0.3, 0.08, 0.08, 0.08], np.float32) * self.strength
        factors = ops.exp(chance * spreads)[:, None, :]
        gamma, exposure, saturation, contrast, cast = ops.split(factors, [1, 2, 3, 4], axis=2)
        pixels = ops.reshape(images, (-1, height * width, 3))
        pixels = ops.exp(ops.log(pixels / 255 + 1e-4) * gamma)
        # Everything after the gamma is linear, so it is one small matrix for each image.
        to_grey = np.array([[0.299] * 3, [0.587] * 3, [0.114] * 3], np.float32)
        mix = (saturation * ops.eye(3) + (1 - saturation) * to_grey) * cast
        level = ops.mean(pixels, axis=(1, 2), keepdims=True)
        pixels = ops.matmul(pixels, mix * contrast * exposure) + level * (1 - contrast) * exposure
        return ops.reshape(ops.clip(pixels * 255, 0, 255), (-1, height, width, 3))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "strength": self.strength}


@serializable
class RandomResolution(RandomImageLayer):
    """Blurs half of the images, as if the vehicle were further from the camera.

    Args:
        blur: The largest Gaussian sigma, as a fraction of the image's size.
    """

    draws = 1
    colours_only = True

    def __init__(self, blur: float = 0.015, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.blur = blur

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        return gaussian_blur(images, chance[:, 0] * self.blur)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "blur": self.blur}


@serializable
class RandomOcclusion(RandomImageLayer):
    """Covers part of an image with a rectangle of one colour, from 15% to 45% of each side.

    Args:
        probability: The share of images that get one.
    """

    draws = 8
    colours_only = True

    def __init__(self, probability: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.probability = probability

    def augment(self, images: Tensor, chance: Tensor) -> Tensor:
        def span(size: int, centre: Tensor, extent: Tensor) -> Tensor:
            places = np.linspace(-1, 1, size, dtype=np.float32)
            return ops.abs(places - centre) < 0.3 + 0.15 * extent

        coin, y, tall, x, wide, colour = ops.split(chance, [1, 2, 3, 4, 5], axis=1)
        rows = ops.logical_and(span(images.shape[1], y, tall), (coin + 1) / 2 < self.probability)
        covered = ops.logical_and(rows[:, :, None], span(images.shape[2], x, wide)[:, None, :])
        return ops.where(covered[..., None], 127.5 * (1 + colour[:, None, None, :]), images)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "probability": self.probability}


def gaussian_blur(images: Tensor, sigmas: Tensor) -> Tensor:
    """Blurs each image by its own sigma, a fraction of the size. At 0 or less, it is unchanged."""
    sigmas = ops.maximum(sigmas[:, None, None], 1e-5)
    for _ in range(2):
        _, length, across, channels = images.shape
        places = np.arange(length, dtype=np.float32) / length
        kernels = ops.softmax(-0.5 * ops.square((places[:, None] - places) / sigmas))
        lines = ops.matmul(kernels, ops.reshape(images, (-1, length, across * channels)))
        images = ops.transpose(ops.reshape(lines, (-1, length, across, channels)), (0, 2, 1, 3))
    return images

"""The parts of a Vision Transformer that Keras lacks."""

from typing import Any

import cv2
import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable


@serializable
class PatchTokens(keras.layers.Layer):
    """Lists a map's patches after a class token, and adds each one's position embedding.

    Shapes: (n, h, w, c) -> (n, 1 + h * w, c). The position embeddings are resized bicubically to
    the map, so the same weights serve every input size.

    Args:
        grid: The side of the stored grid of position embeddings.

    Example:
        >>> tuple(PatchTokens(grid=4)(ops.ones((2, 3, 5, 8))).shape)
        (2, 16, 8)
    """

    def __init__(self, grid: int = 37, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid = grid

    def build(self, input_shape: Shape) -> None:
        require_known_axes(self, input_shape, ("batch", "height", "width", "channels"))
        channels = input_shape[-1]
        self.class_token = self.add_weight((channels,), "zeros", name="class_token")
        self.positions = self.add_weight((self.grid**2, channels), "zeros", name="positions")

    def call(self, inputs: Tensor) -> Tensor:
        _, height, width, channels = inputs.shape
        down, across = (
            ops.cast(_bicubic_weights(self.grid, side), self.compute_dtype)
            for side in (height, width)
        )
        rows = ops.matmul(down, ops.reshape(self.positions, (self.grid, -1)))
        positions = ops.matmul(across, ops.reshape(rows, (height, self.grid, channels)))
        patches = ops.reshape(inputs + positions, (-1, height * width, channels))
        # Padding needs no batch size, which exports leave unknown.
        first = ops.pad(ops.reshape(self.class_token, (1, -1)), ((0, height * width), (0, 0)))
        return ops.pad(patches, ((0, 0), (1, 0), (0, 0))) + first

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, height, width, channels = input_shape
        return batch, 1 + (height or 0) * (width or 0), channels

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "grid": self.grid}


def _bicubic_weights(before: int, after: int) -> NDArray[np.float32]:
    """Returns the (after, before) matrix that resizes one axis. OpenCV's kernel is PyTorch's."""
    weights = cv2.resize(np.eye(before), (before, after), interpolation=cv2.INTER_CUBIC)
    return weights.astype(np.float32)


@serializable
class TokenMap(keras.layers.Layer):
    """Drops the class token, and lays the others out as the patches that they came from.

    Shapes: [tokens (n, 1 + h * w, c), patches (n, h, w, any)] -> (n, h, w, c).

    Example:
        >>> tuple(TokenMap()([ops.ones((2, 16, 8)), ops.ones((2, 3, 5, 4))]).shape)
        (2, 3, 5, 8)
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        tokens, patches = inputs
        return ops.reshape(tokens[:, 1:], (-1, *patches.shape[1:3], tokens.shape[-1]))

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        tokens, patches = input_shape
        return *patches[:3], tokens[-1]


@serializable
class SelfAttention(keras.layers.Layer):
    """Multi-head attention, between the dense layers that come before and after it.

    Shapes: queries, keys and values side by side, (n, tokens, 3 * c) -> (n, tokens, c).

    Args:
        heads: The number of attention heads.

    Example:
        >>> tuple(SelfAttention(heads=2)(ops.ones((2, 5, 24))).shape)
        (2, 5, 8)
    """

    def __init__(self, heads: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def call(self, inputs: Tensor) -> Tensor:
        _, tokens, channels = self.compute_output_shape(tuple(inputs.shape))
        depth = (channels or 0) // self.heads
        query, key, value = (
            ops.transpose(ops.reshape(part, (-1, tokens, self.heads, depth)), (0, 2, 1, 3))
            for part in ops.split(inputs, 3, axis=2)
        )
        scores = ops.matmul(query, ops.transpose(key, (0, 1, 3, 2))) * depth**-0.5
        attended = ops.matmul(ops.softmax(scores), value)
        return ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, tokens, channels))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        require_known_axes(self, input_shape, ("batch", "tokens", "channels"))
        batch, tokens, channels = input_shape
        if channels is None or channels % (3 * self.heads):
            raise ValueError(
                f"SelfAttention expects channels that divide by 3 x {self.heads} heads. "
                f"Received: input_shape={input_shape}"
            )
        return batch, tokens, channels // 3

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads}


@serializable
class LayerScale(keras.layers.Layer):
    """Multiplies each channel by a learned factor. (..., c) in and out.

    Example:
        >>> float(LayerScale()(ops.full((1, 1), 3.0))[0, 0])
        3.0
    """

    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight(input_shape[-1:], "ones", name="gamma")

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * self.gamma

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

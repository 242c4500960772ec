"""What the layers share."""

from typing import Any

import keras
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable(package="keras_vreid")


def unit_rows(embeddings: Tensor) -> Tensor:
    """Scales rows to length 1, with a finite gradient at zero."""
    return embeddings * ops.rsqrt(ops.sum(ops.square(embeddings), axis=1, keepdims=True) + 1e-12)


def require_known_axes(layer: keras.layers.Layer, shape: Shape, axes: tuple[str, ...]) -> None:
    """Checks a shape against its axes' names. Only the batch and the channels may be unknown."""
    if len(shape) != len(axes) or None in shape[1:-1]:
        raise ValueError(
            f"{type(layer).__name__} expects inputs of shape ({', '.join(axes)}), with known "
            f"{' and '.join(axes[1:-1])}. Received: input_shape={shape}"
        )

"""QD-DLF's spatial normalization."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable


@serializable
class SpatialNormalization(keras.layers.Layer):
    """Divides each value by sqrt(1 + the sum of squares around it), along axis 1 (Eq. 4).

    Shapes: (n, positions, c) in and out.

    Args:
        window: How many positions are summed. For 4, they are j-1 to j+2, clipped at the ends.

    Example:
        >>> float(SpatialNormalization()(np.ones((1, 4, 1)))[0, 0, 0])
        0.5
    """

    def __init__(self, window: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(window, int) or window < 1:
            raise ValueError(f"`window` must be a positive integer. Received: window={window!r}")
        self.window = window

    def call(self, inputs: Tensor) -> Tensor:
        positions = np.arange(self.compute_output_shape(tuple(inputs.shape))[1] or 0)
        offsets = positions[None, :] - positions[:, None]
        # Squares overflow float16, so the work is done in the weights' precision.
        dtype = keras.backend.result_type(self.compute_dtype, "float32")
        in_window = (offsets >= -((self.window - 1) // 2)) & (offsets <= self.window // 2)
        windows = ops.convert_to_tensor(in_window.astype(np.float32), dtype)

        @ops.custom_gradient
        def normalize(values: Tensor) -> Tensor:
            scale = ops.rsqrt(1 + ops.matmul(windows, ops.square(values)))

            def grad(*args: Tensor, upstream: Tensor = None) -> Tensor:
                # The paper's Eq. 5 is this for the case in which all positions share one window.
                upstream = args[0] if upstream is None else upstream
                through_scale = upstream * values * scale * scale * scale
                return upstream * scale - values * ops.matmul(ops.transpose(windows), through_scale)

            return values * scale, grad

        return ops.cast(normalize(ops.cast(inputs, dtype)), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        require_known_axes(self, input_shape, ("batch", "positions", "channels"))
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "window": self.window}

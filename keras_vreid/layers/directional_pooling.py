"""QD-DLF's four average poolings, which differ only in the cells that they group."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_vreid.layers.base import Shape, Tensor, require_known_axes, serializable

Grid = NDArray[np.int_]


class DirectionalAveragePooling(keras.layers.Layer):
    """Averages a feature map along lines: (n, height, width, c) -> (n, lines, c)."""

    def line_of(self, row: Grid, column: Grid) -> Grid:
        """Returns a number for each cell. Cells with one number form a line; lowest goes first."""
        raise NotImplementedError

    def _membership(self, shape: Shape) -> NDArray[np.float32]:
        """Returns a (lines, cells) matrix with a 1 where a cell lies on a line."""
        require_known_axes(self, shape, ("batch", "height", "width", "channels"))
        lines = self.line_of(*np.indices(shape[1:3])).ravel()  # type: ignore[arg-type]
        return (np.unique(lines)[:, None] == lines).astype(np.float32)

    def call(self, inputs: Tensor) -> Tensor:
        membership = self._membership(tuple(inputs.shape))
        cells = ops.reshape(inputs, (ops.shape(inputs)[0], membership.shape[1], inputs.shape[-1]))
        # Summing and then dividing is exact in half precision, where a weight of 1/3 is not.
        members = ops.convert_to_tensor(membership, self.compute_dtype)
        counts = ops.convert_to_tensor(membership.sum(axis=1, keepdims=True), self.compute_dtype)

        @ops.custom_gradient
        def pool(cells: Tensor) -> Tensor:
            def grad(*args: Tensor, upstream: Tensor = None) -> Tensor:
                # Eq. 2: each cell gets its line's gradient, divided by the line's length.
                upstream = args[0] if upstream is None else upstream
                return ops.matmul(ops.transpose(members), upstream / counts)

            return ops.matmul(members, cells) / counts, grad

        return pool(cells)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], len(self._membership(input_shape)), input_shape[-1]


@serializable
class HorizontalAveragePooling(DirectionalAveragePooling):
    """Averages each row, from the top: (n, height, width, c) -> (n, height, c).

    Example:
        >>> HorizontalAveragePooling()(np.ones((2, 4, 6, 8))).shape[1]
        4
    """

    def line_of(self, row: Grid, column: Grid) -> Grid:
        return row


@serializable
class VerticalAveragePooling(DirectionalAveragePooling):
    """Averages each column, from the left: (n, height, width, c) -> (n, width, c).

    Example:
        >>> VerticalAveragePooling()(np.ones((2, 4, 6, 8))).shape[1]
        6
    """

    def line_of(self, row: Grid, column: Grid) -> Grid:
        return column


@serializable
class DiagonalAveragePooling(DirectionalAveragePooling):
    """Averages each diagonal, from the top right corner: (n, h, w, c) -> (n, h + w - 1, c).

    Example:
        >>> DiagonalAveragePooling()(np.ones((2, 4, 6, 8))).shape[1]
        9
    """

    def line_of(self, row: Grid, column: Grid) -> Grid:
        return row - column


@serializable
class AntiDiagonalAveragePooling(DirectionalAveragePooling):
    """Averages each anti-diagonal, from the top left corner: (n, h, w, c) -> (n, h + w - 1, c).

    Example:
        >>> AntiDiagonalAveragePooling()(np.ones((2, 4, 4, 8))).shape[1]
        7
    """

    def line_of(self, row: Grid, column: Grid) -> Grid:
        return row + column


POOLINGS: dict[str, Any] = {
    "H": HorizontalAveragePooling,
    "V": VerticalAveragePooling,
    "D": DiagonalAveragePooling,
    "A": AntiDiagonalAveragePooling,
}

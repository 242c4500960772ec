"""A depth-buffered rasteriser that handles all triangles at once."""

import numpy as np
from numpy.typing import NDArray

from keras_vreid.simulation.mesh import Floats

_FACE_BITS = 16
_DEPTH_STEPS = 2.0**34


def rasterise(
    corners: Floats, depths: Floats, values: Floats, width: int, height: int
) -> tuple[NDArray[np.bool_], list[Floats]]:
    """Finds the nearest triangle at each pixel's centre, leaving out those that face away.

    Args:
        corners: (triangles, 3, 2) x and y. A pixel's centre is at whole numbers.
        depths: (triangles, 3) distances in front of the camera.
        values: (triangles, 3, n) quantities to interpolate in perspective.

    Returns:
        Which pixels are covered, and an image of each quantity, with 0 where none is.
    """
    start, end = corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]
    (x0, y0), (x1, y1) = start.transpose(2, 0, 1), end.transpose(2, 0, 1)
    edges = np.stack([y0 - y1, x1 - x0, x0 * y1 - x1 * y0], axis=1)
    area = edges[:, 2].sum(axis=1)
    seen = area < -1e-4
    # Each corner's weight, and so each quantity over depth, is a plane a * x + b * y + c.
    weights = edges[seen] / area[seen, None, None]
    nearness = 1 / depths[seen, :, None]
    planes = weights @ np.concatenate([nearness, values[seen] * nearness], axis=2)

    # A span is the run of pixels that one triangle covers in one row.
    heights = np.ceil(corners[seen, :, 1].T).clip(0, height).astype(np.int64, order="C")
    top = heights.min(axis=0)
    rows = heights.max(axis=0) - top
    face = np.repeat(np.arange(len(rows)), rows)
    y = np.arange(len(face)) + np.repeat(top - rows.cumsum() + rows, rows)
    a, b, c = weights.transpose(1, 2, 0).take(face, axis=2)
    crossing = -(b * y + c) / np.where(a == 0, 1, a)
    left = np.ceil(np.where(a > 0, crossing, 0).max(axis=0).clip(0, width)).astype(np.int64)
    right = np.ceil(np.where(a < 0, crossing, width).min(axis=0).clip(0, width)).astype(np.int64)
    lengths = np.maximum(right - left, 0)

    # With nearness in the high bits and the face in the low, a maximum picks the nearest face.
    a, b, c = _DEPTH_STEPS * planes[face, :, 0].T
    first = ((a * left + b * y + c).astype(np.int64) << _FACE_BITS) + face + 1
    step = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    keys = np.repeat(first, lengths) + step * np.repeat(a.astype(np.int64) << _FACE_BITS, lengths)
    buffer = np.zeros(height * width, np.int64)
    np.maximum.at(buffer, np.repeat(y * width + left, lengths) + step, keys)
    nearest = (buffer & (2**_FACE_BITS - 1)).reshape(height, width)

    table = np.zeros((planes.shape[2], 3, len(planes) + 1), np.float32)
    table[0, 2, 0] = 1
    table[..., 1:] = planes.T
    across, down = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    images = []
    for plane in table:
        a, b, c = plane.take(nearest, axis=1, mode="wrap")
        images.append(a * across + b * down + c)
    return nearest > 0, [image / images[0] for image in images[1:]]

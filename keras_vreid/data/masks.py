"""Masks of the vehicle in a crop, and the parts of a crop that are free of it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Size, read_image, resize
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import ImageError

Mask = NDArray[np.bool_]
Window = tuple[slice, slice]

_PLAUSIBLE_COVER = (0.08, 0.97)
# Free ground is sought on a grid of this many cells a side, at least a margin from the mask.
_GRID, _MARGIN, _SMALLEST_SIDE = 32, 2, 5


def given_mask(sightings: Sightings, row: int, size: Size) -> Mask | None:
    """Returns the mask that came with a row, at its image's `size`, or None if it has none."""
    if not sightings.has_mask(row):
        return None
    file = sightings.file(row, "mask")
    try:
        levels = read_image(file).max(axis=2)
    except ImageError as error:
        raise ImageError(f"{sightings.place(row)}: the mask {error}") from error
    height, width = levels.shape
    if abs(height * size[1] - width * size[0]) > 0.03 * height * size[1] + max(size):
        raise ImageError(
            f"{sightings.place(row)}: the mask {file} is {width} x {height}, which does not fit "
            f"its {size[1]} x {size[0]} image."
        )
    # Masks come as 0 and 255, perhaps with JPEG's ringing, or as 0 and small class numbers.
    return resize_mask(levels > (127 if levels.max() > 127 else 0), size)


def resize_mask(cover: NDArray[Any], size: Size) -> Mask:
    """Resizes a mask, or probabilities, to (height, width). A pixel is in if half of it is."""
    return resize(cover, size) >= 0.5


def is_plausible(mask: Mask) -> bool:
    """Says whether a mask can be a crop's vehicle: it is neither nearly empty nor nearly full."""
    return bool(_PLAUSIBLE_COVER[0] <= mask.mean() <= _PLAUSIBLE_COVER[1])


def free_window(mask: Mask) -> Window | None:
    """Returns the largest rectangle that is well clear of the mask, unless it is a sliver."""
    touched = resize(mask, (_GRID, _GRID)) > 0
    free = cv2.dilate(touched.astype(np.uint8), np.ones((2 * _MARGIN + 1,) * 2, np.uint8)) == 0
    best_area, best = 0, None
    columns = np.arange(_GRID)
    for top in range(_GRID - _SMALLEST_SIDE + 1):
        # Row k says which columns are free from `top` down to `top + k`.
        clear = np.logical_and.accumulate(free[top:], axis=0)
        widths = columns - np.maximum.accumulate(np.where(clear, -1, columns), axis=1)
        heights = np.arange(1, len(clear) + 1)[:, None]
        areas = widths * heights * (np.minimum(widths, heights) >= _SMALLEST_SIDE)
        if areas.max() > best_area:
            k, right = divmod(int(areas.argmax()), _GRID)
            best_area, best = (
                areas.max(),
                ((top, top + k + 1), (right + 1 - widths[k, right], right + 1)),
            )
    if best is None:
        return None
    rows, cols = (
        slice(-(-start * side // _GRID), end * side // _GRID)
        for (start, end), side in zip(best, mask.shape, strict=True)
    )
    return (rows, cols) if mask[rows, cols].size else None

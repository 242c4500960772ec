"""Cuts a tracker's boxes out of a frame."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import ArrayLike

from keras_vreid.data.images import Pixels, as_rgb
from keras_vreid.errors import InputError


def cut_boxes(frame: Pixels, xyxy: ArrayLike, bgr: bool) -> Iterator[Pixels]:
    """Checks the frame and the boxes, and then yields an RGB crop of one pixel or more for each."""
    pixels = as_rgb(frame, "The frame")
    height, width = pixels.shape[:2]
    corners = np.rint(np.nan_to_num(_as_rows(xyxy)))
    starts = corners[:, :2].clip(0, (width - 1, height - 1))
    ends = corners[:, 2:].clip(starts + 1, (width, height))
    boxes = np.hstack([starts, ends]).astype(np.intp)
    crops = (pixels[top:bottom, left:right] for left, top, right, bottom in boxes)
    return map(_swapped, crops) if bgr else crops


def _swapped(crop: Pixels) -> Pixels:
    # OpenCV is several times faster than copying a reversed view, but takes few types.
    return cv2.cvtColor(crop, cv2.COLOR_BGR2RGB) if crop.dtype == np.uint8 else crop[..., ::-1]


def _as_rows(xyxy: ArrayLike) -> np.ndarray:
    expected = "`xyxy` must have a row of four numbers for each box: left, top, right and bottom"
    try:
        rows = np.asarray(xyxy, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}. {error}") from error
    if rows.size and (rows.ndim not in (1, 2) or rows.shape[-1] != 4):
        raise InputError(
            f"{expected}. Received shape {rows.shape}. Leave out scores, as in `detections[:, :4]`."
        )
    return rows.reshape(-1, 4)

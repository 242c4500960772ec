"""A frame's detections, and the geometry of boxes: left, top, right and bottom, in pixels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

# As a share of the frame. Detectors stop a pixel or two short of its edge.
_EDGE = 0.005


class Detections(NamedTuple):
    """The vehicles in one frame, a row for each.

    Attributes:
        boxes: Left, top, right and bottom, in pixels.
        scores: From 0 to 1.
        classes: Names, such as "car".
        ids: Another tracker's ids, with -1 for none.
    """

    boxes: Numbers
    scores: Numbers
    classes: NDArray[Any]
    ids: NDArray[np.int64]

    def rows(self, picked: Any) -> "Detections":
        return Detections(*(column[picked] for column in self))


def detections(
    boxes: Any, scores: Any = 1.0, classes: Any = "vehicle", ids: Any = -1
) -> Detections:
    """Returns `Detections` from arrays or lists. A single value serves every box."""
    boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
    scores, classes, ids = (np.broadcast_to(each, len(boxes)) for each in (scores, classes, ids))
    return Detections(boxes, scores.astype(np.float64), classes.astype(str), ids.astype(np.int64))


def sides(boxes: Numbers) -> Numbers:
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def areas(boxes: Numbers) -> Numbers:
    size = sides(boxes)
    return size[..., 0] * size[..., 1]


def middles(boxes: Numbers) -> Numbers:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def lower_middles(boxes: Numbers) -> Numbers:
    """Returns the point of each box that is nearest to where its vehicle meets the road."""
    return np.stack([middles(boxes)[..., 0], boxes[..., 3]], axis=-1)


def around(middle: Numbers, size: Numbers) -> Numbers:
    """Returns boxes from their middles, and their widths and heights."""
    return np.concatenate([middle - size / 2, middle + size / 2], axis=-1)


def clipped(boxes: Numbers, frame_size: tuple[int, int]) -> Numbers:
    """Returns the part of each box inside a frame of (width, height)."""
    return np.minimum(np.maximum(boxes, 0), frame_size * 2)


def sides_at_edge(boxes: Numbers, frame_size: tuple[int, int]) -> NDArray[np.bool_]:
    """Says of each side whether the frame's edge may have cut the vehicle there."""
    return np.minimum(boxes, frame_size * 2 - boxes) / (frame_size * 2) <= _EDGE


def shared_areas(first: Numbers, second: Numbers) -> Numbers:
    """Returns the area that two boxes share. The arrays broadcast."""
    low = np.maximum(first[..., :2], second[..., :2])
    size = np.maximum(np.minimum(first[..., 2:], second[..., 2:]) - low, 0)
    return size[..., 0] * size[..., 1]


def overlaps(first: Numbers, second: Numbers) -> Numbers:
    """Returns the intersection over the union. The arrays broadcast."""
    shared = shared_areas(first, second)
    return shared / (areas(first) + areas(second) - shared + 1e-9)


def without_repeats(found: Detections, most_overlap: float = 0.4) -> Detections:
    """Keeps the best of overlapping boxes, whatever their classes: a van is often a car too."""
    found = found.rows(np.argsort(-found.scores, kind="stable"))
    repeats = np.triu(overlaps(found.boxes[:, None], found.boxes) > most_overlap, 1)
    kept = np.ones(len(repeats), bool)
    for row, repeated in enumerate(repeats):
        if kept[row]:
            kept &= ~repeated
    return found.rows(kept)

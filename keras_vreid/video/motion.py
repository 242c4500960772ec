"""Optical flow, which follows boxes through the frames that the detector does not see."""

from typing import NamedTuple

import cv2
import numpy as np

from keras_vreid.data.images import Pixels
from keras_vreid.video.boxes import Numbers, around, middles, sides

# Flow is measured on grey frames of about this many pixels, at one point in each cell.
_PIXELS, _CELL = 130_000, 6
_WEAKEST_CORNER, _NOISE_LEVELS, _CHANGED_LEVELS, _CHANGED_PIXELS = 2e-4, 3, 16, 24
_WINDOW, _PYRAMID_LEVELS, _WORST_MATCH = (9, 9), 3, 25
# A box's rim shows the road, or the next vehicle.
_INNER_SHARE, _FEWEST_POINTS = 0.8, 3
_POINTS_OF_A_VEHICLE = 20


class Motion(NamedTuple):
    """Where some points were in one frame, and where in a later one, in the video's pixels."""

    before: Numbers
    after: Numbers

    def reversed(self) -> "Motion":
        return Motion(self.after, self.before)


NO_POINTS = Motion(np.empty((0, 2)), np.empty((0, 2)))


def flow_size(frame_size: tuple[int, int]) -> tuple[int, int]:
    """Returns the width and height at which frames are compared."""
    width, height = frame_size
    scale = min(1, (_PIXELS / (width * height)) ** 0.5)
    return max(_CELL, round(width * scale)), max(_CELL, round(height * scale))


def has_changed(earlier: Pixels | None, later: Pixels) -> bool:
    """Says whether two grey frames differ by more than noise."""
    if earlier is None:
        return True
    difference = cv2.absdiff(cv2.blur(earlier, (3, 3)), cv2.blur(later, (3, 3)))
    return bool(np.count_nonzero(difference > _CHANGED_LEVELS) >= _CHANGED_PIXELS)


def speed_of(motion: Motion, frame_size: tuple[int, int]) -> float:
    """Returns how far a vehicle's worth of points moved at least, as a share of the frame."""
    distances = np.hypot(*((motion.after - motion.before) / frame_size).T)
    if len(distances) < _POINTS_OF_A_VEHICLE:
        return 0.0
    return float(np.partition(distances, -_POINTS_OF_A_VEHICLE)[-_POINTS_OF_A_VEHICLE])


def measure_motion(earlier: Pixels, later: Pixels, frame_size: tuple[int, int]) -> Motion:
    """Follows the corners of one grey frame into the next, by Lucas and Kanade's method."""
    before = _corners(earlier)
    columns, rows = before.T.astype(int)
    changed = cv2.blur(cv2.absdiff(earlier, later), (5, 5))[rows, columns] > _NOISE_LEVELS
    after, is_found = before.copy(), np.ones(len(before), bool)
    if changed.any():
        after[changed], status, error = cv2.calcOpticalFlowPyrLK(
            earlier,
            later,
            before[changed],
            None,
            winSize=_WINDOW,
            maxLevel=_PYRAMID_LEVELS,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        )
        is_found[changed] = (status[:, 0] == 1) & (error[:, 0] < _WORST_MATCH)
    scale = np.divide(frame_size, earlier.shape[::-1])
    return Motion((before[is_found] + 0.5) * scale, (after[is_found] + 0.5) * scale)


def _corners(grey: Pixels) -> Pixels:
    """Returns the x and y of the strongest corner in each cell that has one."""
    down, across = grey.shape[0] // _CELL, grey.shape[1] // _CELL
    strength = cv2.cornerMinEigenVal(grey, 3)[: down * _CELL, : across * _CELL]
    cells = strength.reshape(down, _CELL, across, _CELL).swapaxes(1, 2).reshape(down * across, -1)
    best = cells.argmax(axis=1)
    (strong,) = np.nonzero(cells[np.arange(len(cells)), best] > _WEAKEST_CORNER)
    x = strong % across * _CELL + best[strong] % _CELL
    y = strong // across * _CELL + best[strong] // _CELL
    return np.column_stack([x, y]).astype(np.float32)


def carry(boxes: Numbers, motion: Motion, guess: Numbers) -> Numbers:
    """Moves and scales each box as most of its points did. One with too few moves by `guess`."""
    carried = boxes + guess
    if not len(motion.before):
        return carried
    middle, size = middles(boxes), sides(boxes)
    (x, y), reach = motion.before.T, size * _INNER_SHARE / 2
    inside = (abs(x - middle[:, :1]) < reach[:, :1]) & (abs(y - middle[:, 1:]) < reach[:, 1:])
    is_followed = inside.sum(axis=1) >= _FEWEST_POINTS
    if not is_followed.any():
        return carried
    owner, points = np.nonzero(inside[is_followed])
    middle, size = middle[is_followed], size[is_followed]
    before, after = motion.before[points], motion.after[points]
    # Each point is paired with the one half-way round its box's list, which is far from it.
    counts = np.bincount(owner)
    starts = (counts.cumsum() - counts)[owner]
    partner = starts + (np.arange(len(owner)) - starts + counts[owner] // 2) % counts[owner]
    spans = [np.hypot(*(each - each[partner]).T) + 1e-6 for each in (before, after)]
    scale = _medians(spans[1] / spans[0], owner).clip(0.9, 1.1)[:, None]
    implied_middles = after - scale[owner] * (before - middle[owner])
    moved = np.column_stack([_medians(values, owner) for values in implied_middles.T])
    carried[is_followed] = around(moved, size * scale)
    return carried


def _medians(values: Numbers, groups: Pixels) -> Numbers:
    """Returns each group's median. `groups` are sorted, and none is empty."""
    counts = np.bincount(groups)
    ordered, starts = values[np.lexsort((values, groups))], counts.cumsum() - counts
    return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2

"""The pairs of tracks that are worth weighing as one vehicle."""

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.neighbours import Rows, all_neighbours
from keras_vreid.progress import progress_bar

_UNTIMED_CANDIDATES = 24
_BLOCK, _FROM_OTHER_CAMERAS, _FROM_OWN_CAMERA = 256, 6, 2
# Nothing is linked across more tracks than this, which keeps the work in proportion to the data.
MOST_TRACKS_BETWEEN = 40_000


def best_in_other_cameras(units: Vectors, cameras: Rows) -> tuple[Rows, Rows]:
    near = all_neighbours(units, _UNTIMED_CANDIDATES, groups=cameras)
    row, rank = np.nonzero(np.isfinite(near.cosines))
    ends = row, near.rows[row, rank]
    low, high = np.where(cameras[ends[0]] < cameras[ends[1]], ends, ends[::-1])
    return np.divmod(np.unique(low * len(units) + high), len(units))


def best_later(units: Vectors, cameras: Rows) -> tuple[Rows, Rows]:
    """Takes each track's best matches from spans of later tracks, each four times as long.

    A fair match a minute later is then not crowded out by look-alikes from the rest of the week.
    """
    found = []
    with progress_bar(len(units), "Comparing", "track") as bar:
        for top in range(0, len(units), _BLOCK):
            rows = np.arange(top, min(top + _BLOCK, len(units)))
            start, length, stop = top, 2 * _BLOCK, min(len(units), top + MOST_TRACKS_BETWEEN)
            while start < stop:
                end = min(start + length, stop)
                others = units[rows] @ units[start:end].T
                if start == top:
                    others[rows[:, None] >= np.arange(start, end)] = -np.inf
                is_own = cameras[rows, None] == cameras[start:end]
                own = np.where(is_own, others, -np.inf)
                np.putmask(others, is_own, -np.inf)
                for cosines, count in ((others, _FROM_OTHER_CAMERAS), (own, _FROM_OWN_CAMERA)):
                    # For so few, repeated maxima are quicker than a partition.
                    for _ in range(count):
                        best = np.arange(len(rows)), cosines.argmax(axis=1)
                        found.append(np.stack([rows, start + best[1]])[:, cosines[best] > -np.inf])
                        cosines[best] = -np.inf
                start, length = end, 4 * length
            bar.update(len(rows))
    first, second = np.concatenate(found, axis=1)
    return first, second

"""The pairs of tracks that are worth weighing as one vehicle, in shape (2, pairs)."""

from itertools import pairwise

import numpy as np

from keras_vreid.data.sightings import rows_by_code
from keras_vreid.data.vectors import Vectors, leading_components
from keras_vreid.matching.neighbours import Rows, all_neighbours
from keras_vreid.progress import progress_bar

_FROM_OTHER_CAMERAS, _FROM_OWN_CAMERA, _FRAMES = 24, 3, 6
_BLOCK = 256
# Nothing is linked across more tracks than this, which keeps the work in proportion to the data.
MOST_TRACKS_BETWEEN = 40_000
# Tracks that are further apart than this are compared in fewer dimensions.
_NEAR_TRACKS, _FAR_DIMENSIONS = 2000, 96
# The spans' bounds, in tracks from a block's first, and how many candidates each span gives.
_SPANS = (0, 2 * _BLOCK, _NEAR_TRACKS, *range(5000, MOST_TRACKS_BETWEEN + 1, 5000))
_FROM_SPANS = (12, 6, 3, *[1] * (len(_SPANS) - 4))


def best_in_other_cameras(units: Vectors, cameras: Rows) -> Rows:
    """The first of each pair is in the camera with the lower number."""
    pairs = _nearest(units, _FROM_OTHER_CAMERAS, cameras)
    return distinct_pairs(np.where(cameras[pairs[0]] < cameras[pairs[1]], pairs, pairs[::-1]))


def best_in_own_camera(units: Vectors, cameras: Rows) -> Rows:
    """The first of each pair has the lower number."""
    groups = rows_by_code(cameras).values()
    found = [rows[_nearest(units[rows], _FRAMES, rows)] for rows in groups]
    return distinct_pairs(np.sort(np.concatenate(found, axis=1), axis=0))


def best_later(units: Vectors, cameras: Rows) -> Rows:
    """Takes each track's best matches from each of several spans of later tracks.

    A fair match a minute later is then not crowded out by look-alikes from the rest of the week.
    Its own camera, where everything looks more alike, is searched by itself.
    """
    codes = cameras.astype(np.int16)
    reduced = leading_components(units, _FAR_DIMENSIONS) if len(units) > _NEAR_TRACKS else units

    def in_other_cameras(rows: Rows) -> Rows:
        found = []
        for (start, end), count in zip(pairwise(_SPANS), _FROM_SPANS, strict=True):
            span = slice(rows[0] + start, min(rows[0] + end, len(units)))
            if span.start < span.stop:
                source = units if start < _NEAR_TRACKS else reduced
                cosines = source[rows] @ source[span].T
                np.copyto(cosines, -np.inf, where=codes[rows, None] == codes[span])
                found.append(_best(cosines, rows, np.arange(span.start, span.stop), count))
        return np.concatenate(found, axis=1)

    found = []
    with progress_bar(len(units), "Comparing", "track") as bar:
        for rows in _blocks(np.arange(len(units))):
            found.append(in_other_cameras(rows))
            bar.update(len(rows))
    for own in rows_by_code(cameras).values():
        for rows in _blocks(own):
            later = own[slice(*own.searchsorted([rows[0], rows[-1] + MOST_TRACKS_BETWEEN]))]
            source = units if len(later) <= _NEAR_TRACKS else reduced
            found.append(_best(source[rows] @ source[later].T, rows, later, _FROM_OWN_CAMERA))
    return np.concatenate(found, axis=1)


def distinct_pairs(pairs: Rows) -> Rows:
    """Sorts pairs, and leaves out repeats."""
    size = pairs.max(initial=0) + 1
    keys = np.sort(pairs[0] * size + pairs[1])
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], size))


def _nearest(units: Vectors, count: int, groups: Rows) -> Rows:
    near = all_neighbours(units, count, groups=groups)
    row, rank = np.nonzero(np.isfinite(near.cosines))
    return np.stack([row, near.rows[row, rank]])


def _blocks(rows: Rows) -> list[Rows]:
    return np.split(rows, range(_BLOCK, len(rows), _BLOCK))


def _best(cosines: Vectors, rows: Rows, columns: Rows, count: int) -> Rows:
    """Pairs each row with its best later columns. `cosines` is overwritten."""
    shared = int(columns.searchsorted(rows[-1], "right"))
    cosines[:, :shared][rows[:, None] >= columns[:shared]] = -np.inf
    found = []
    # For so few, repeated maxima are quicker than a partition.
    for _ in range(count):
        best = np.arange(len(rows)), cosines.argmax(axis=1)
        found.append(np.stack([rows, columns[best[1]]])[:, cosines[best] > -np.inf])
        cosines[best] = -np.inf
    return np.concatenate(found, axis=1)

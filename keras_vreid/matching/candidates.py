"""The pairs of tracks that are worth weighing as one vehicle, in shape (2, pairs)."""

import numpy as np

from keras_vreid.data.sightings import rows_by_code
from keras_vreid.data.vectors import Vectors, principal_subspace
from keras_vreid.matching.neighbours import Rows, all_neighbours
from keras_vreid.progress import progress_bar

_UNTIMED_CANDIDATES, _FROM_EACH_SPAN, _FROM_OWN_CAMERA = 24, 6, 3
_BLOCK = 256
# Nothing is linked across more tracks than this, which keeps the work in proportion to the data.
MOST_TRACKS_BETWEEN = 40_000
# Tracks that are further apart than this are compared in fewer dimensions.
_NEAR_TRACKS, _FAR_DIMENSIONS = 10 * _BLOCK, 128


def best_in_other_cameras(units: Vectors, cameras: Rows) -> Rows:
    """The first of each pair is in the camera with the lower number."""
    pairs = _nearest(units, _UNTIMED_CANDIDATES, cameras)
    return distinct_pairs(np.where(cameras[pairs[0]] < cameras[pairs[1]], pairs, pairs[::-1]))


def best_in_own_camera(units: Vectors, cameras: Rows) -> Rows:
    """The first of each pair has the lower number."""
    groups = rows_by_code(cameras).values()
    found = [rows[_nearest(units[rows], _FROM_EACH_SPAN, rows)] for rows in groups]
    return distinct_pairs(np.sort(np.concatenate(found, axis=1), axis=0))


def best_later(units: Vectors, cameras: Rows) -> Rows:
    """Takes each track's best matches from spans of later tracks, each four times as long.

    A fair match a minute later is then not crowded out by look-alikes from the rest of the week.
    Its own camera, where everything looks more alike, is searched by itself.
    """
    found, reduced = [], units
    if len(units) > _NEAR_TRACKS and units.shape[1] > _FAR_DIMENSIONS:
        sample = units[:: len(units) // _NEAR_TRACKS]
        reduced = units @ principal_subspace(sample, _FAR_DIMENSIONS)
    with progress_bar(len(units), "Comparing", "track") as bar:
        for rows in _blocks(np.arange(len(units))):
            start, length, count = rows[0], 2 * _BLOCK, 2 * _FROM_EACH_SPAN
            while start < (stop := min(len(units), rows[0] + MOST_TRACKS_BETWEEN)):
                end = min(start + length, stop)
                source = units if start < rows[0] + _NEAR_TRACKS else reduced
                cosines = source[rows] @ source[start:end].T
                _hide_own_camera(cosines, cameras[rows], cameras[start:end])
                found.append(_best(cosines, rows, np.arange(start, end), count))
                start, length, count = end, 4 * length, _FROM_EACH_SPAN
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


def _hide_own_camera(cosines: Vectors, of_rows: Rows, of_columns: Rows) -> None:
    np.putmask(cosines, of_rows.astype(np.int16)[:, None] == of_columns.astype(np.int16), -np.inf)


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

"""Finds frames of one pass by their looks alone, for data that gives no tracks or times."""

import numpy as np

from keras_vreid.data.vectors import Vectors, unit_vectors
from keras_vreid.matching.neighbours import Rows

# Neighbours of these ranks are taken to be other vehicles, and show how close chance comes.
_CHANCE_RANKS = np.arange(8, 25)
# Among fewer rows, those ranks are no longer close neighbours.
_FEWEST_ROWS = 100
_FALSE_SHARE = 0.1


def near_duplicates(vectors: Vectors) -> Rows:
    """Labels each of one camera's rows with the first row of its group of near duplicates.

    The count of other vehicles within a distance grows about as a power of it. That gives each
    close pair a p-value, and Benjamini and Hochberg's rule keeps a tenth of false ones at most.
    """
    groups = np.arange(len(vectors))
    if len(vectors) < _FEWEST_ROWS:
        return groups
    units = unit_vectors(vectors - vectors.mean(axis=0))
    cosines = units @ units.T
    np.fill_diagonal(cosines, -1)
    most = _CHANCE_RANKS[-1]
    nearest = np.sort(np.partition(cosines, -most, axis=1)[:, -most:], axis=1)[:, ::-1]
    by_chance, log_ranks = _log_distance(nearest[:, _CHANCE_RANKS - 1]), np.log(_CHANCE_RANKS - 0.5)
    slopes = np.polyfit(log_ranks, by_chance.T, 1)[0]
    slopes = np.maximum((slopes + slopes.mean()) / 2, 1e-6)

    is_close = cosines > nearest[:, _CHANCE_RANKS[0] - 1, None]
    ends = np.stack(np.nonzero(np.triu(is_close & is_close.T)))
    leads = _log_distance(cosines[ends[0], ends[1]]) - by_chance.mean(axis=1)[ends]
    expected = np.exp((leads / slopes[ends]).max(axis=0) + log_ranks.mean()) * len(units) / 2
    order = np.argsort(expected, kind="stable")
    passing = np.flatnonzero(expected[order] < _FALSE_SHARE * np.arange(1, len(order) + 1))
    ends = ends[:, order[: passing.max(initial=-1) + 1]]
    while (groups[ends[0]] != groups[ends[1]]).any():
        for end in ends:
            np.minimum.at(groups, end, groups[ends].min(axis=0))
    return groups


def _log_distance(cosines: Vectors) -> Vectors:
    return np.log(np.maximum(1 - cosines, 1e-6))

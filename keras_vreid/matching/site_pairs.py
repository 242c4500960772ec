"""The pairs of tracks that site fit learns from: likely matches, and look-alikes that are none."""

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.fusion_fit import TimedPairs, Values
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.pairing import temporal_log_odds

_NEIGHBOURS, _MOST_MATCHES, _LOOK_ALIKES = 10, 8, 4
# With times, a candidate whose looks trail the best by these log-odds can still win.
_LARGEST_DEFICIT = 3.0
_TIMING_ROUNDS, _FEWEST_TIMED_MATCHES, _LEAST_TIME_RATIO = 2, 10, 0.5


def find_pairs(units: Vectors, cameras: Rows, times: Seconds) -> tuple[Rows, Rows]:
    """Returns likely matches, and look-alikes of the matched tracks, each of shape (2, pairs).

    A match is two tracks that are each other's best in the other's camera. Many are false.

    Args:
        units: A unit vector for each track, in order of camera.
        cameras: Numbers from 0, with none left out.
        times: NaN where unknown.
    """
    cosines = units @ units.T
    np.fill_diagonal(cosines, -1)
    starts = cameras.searchsorted(np.arange(cameras[-1] + 1))
    # A track has matches in few of many cameras: those in which its best is most alike.
    best = np.maximum.reduceat(cosines, starts, axis=1)
    best[np.arange(len(units)), cameras] = -np.inf
    limit = np.sort(best, axis=1)[:, -min(_MOST_MATCHES, len(starts) - 1), None]
    is_near = best >= limit

    deficit = 0 if np.isnan(times).all() else _LARGEST_DEFICIT
    pairs, scores = _candidates(cosines, cameras, starts, is_near, deficit)
    is_match = _mutually_best(pairs, scores, cameras)
    if deficit:
        is_match = _with_times(pairs, scores, is_match, cameras, times)
    matches = pairs[:, is_match]

    # The best in a near camera may be the same vehicle, even where it is no match.
    np.putmask(cosines, cosines >= np.where(is_near, best, np.inf)[:, cameras], -1)
    cosines[matches[0], matches[1]] = cosines[matches[1], matches[0]] = -1
    matched = np.unique(matches)
    nearest = np.argpartition(cosines[matched], -_LOOK_ALIKES, axis=1)[:, -_LOOK_ALIKES:]
    return matches, np.stack([np.repeat(matched, _LOOK_ALIKES), nearest.ravel()])


def _candidates(
    cosines: Vectors, cameras: Rows, starts: Rows, is_near: np.ndarray, deficit: float
) -> tuple[Rows, Values]:
    """Returns the pairs within `deficit` of both tracks' best, and their scores as log-odds.

    A score is the cosine less each track's mean over its nearest in the other camera, so that a
    track that resembles many does not take every match.
    """
    crowding, spreads = np.empty(is_near.shape, np.float32), []
    for camera, block in enumerate(np.split(cosines, starts[1:], axis=1)):
        count = min(_NEIGHBOURS, block.shape[1])
        nearest = np.partition(block, -count, axis=1)[:, -count:]
        crowding[:, camera] = nearest.mean(axis=1)
        spreads.append(crowding[:, camera] - nearest[:, 0])
    # In an exponential tail, this is the step of cosine that makes chance e times as rare.
    step = max(float(np.median(spreads)), 1e-6)
    scores = cosines - crowding[:, cameras] / 2
    scores -= crowding.T[cameras] / 2
    lowest = np.maximum.reduceat(scores, starts, axis=1) - deficit * step
    is_high = scores >= np.where(is_near, lowest, np.inf)[:, cameras]
    first, second = np.nonzero(is_high)
    kept = (first < second) & is_high[second, first]
    return np.stack([first[kept], second[kept]]), scores[first[kept], second[kept]] / step


def _mutually_best(pairs: Rows, scores: Values, cameras: Rows) -> np.ndarray:
    """Marks the pairs that are both tracks' best in the other's camera. The first wins a tie."""
    order = np.argsort(-scores, kind="stable")
    slots = (pairs * (cameras[-1] + 1) + cameras[pairs[::-1]])[:, order]
    winners = order[np.unique(slots.T, return_index=True)[1] // 2]
    return np.bincount(winners, minlength=len(scores)) == 2


def _with_times(
    pairs: Rows, scores: Values, is_match: np.ndarray, cameras: Rows, times: Seconds
) -> np.ndarray:
    """Chooses the matches again, by looks and by how usual their travel time is among the rest."""
    is_timed = ~np.isnan(times[pairs]).any(axis=0)
    routes = cameras[pairs[0]] * (cameras[-1] + 1) + cameras[pairs[1]]
    is_timed &= np.bincount(routes, is_match & is_timed)[routes] >= _FEWEST_TIMED_MATCHES
    if not is_timed.any():
        return is_match
    known = np.flatnonzero(~np.isnan(times))
    first, second = known.searchsorted(pairs[:, is_timed])
    timed = TimedPairs(first, second, cameras[known], times[known])
    places, temporal = np.flatnonzero(is_timed)[timed.kept], np.zeros(len(scores))
    for _ in range(_TIMING_ROUNDS):
        temporal[places] = temporal_log_odds(timed, is_match[places].astype(float))
        is_match = _mutually_best(pairs, scores + temporal, cameras)
    return is_match & (temporal > np.log(_LEAST_TIME_RATIO))

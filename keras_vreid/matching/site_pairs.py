"""The pairs of tracks that site fit learns from: likely matches, and look-alikes that are none."""

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.answers import DIFFERENT, Answers, consecutive
from keras_vreid.matching.gap_ratios import FOLDS, TimedPairs, log_ratios
from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows

_NEIGHBOURS, _MOST_MATCHES, _LOOK_ALIKES = 10, 8, 4
# With times, a candidate whose looks trail the best by these log-odds can still win.
_LARGEST_DEFICIT = 3.0
_TIMING_ROUNDS, _FEWEST_TIMED_MATCHES, _LEAST_TIME_RATIO = 2, 10, 0.5


class TrackComparison:
    """Picks pairs of tracks, in shape (2, pairs), from a comparison of each with every other.

    Args:
        cosines: A square matrix of tracks in order of camera, whose diagonal is overwritten.
        cameras: Numbers from 0, with none left out.
        answers: Which tracks are known to be one vehicle, or not to be.
    """

    def __init__(self, cosines: Vectors, cameras: Rows, answers: Answers) -> None:
        self._cosines, self._cameras, self._answers = cosines, cameras, answers
        # Each track is paired with the next of its vehicle, in order of camera.
        known = consecutive(answers.groups)
        self._known = known[:, cameras[known[0]] != cameras[known[1]]]
        np.fill_diagonal(self._cosines, -1)
        self._starts = cameras.searchsorted(np.arange(cameras[-1] + 1))
        best = np.maximum.reduceat(self._cosines, self._starts, axis=1)
        best[np.arange(len(cameras)), cameras] = -np.inf
        # A vehicle passes few of many cameras: most likely those where its best is most alike.
        limit = np.sort(best, axis=1)[:, -min(_MOST_MATCHES, cameras[-1]), None]
        self._best, self._is_likely = best, best >= limit

    def matches(self, times: Seconds) -> Rows:
        """Returns tracks that are each other's best in the other's camera. Many are false."""
        deficit = 0 if np.isnan(times).all() else _LARGEST_DEFICIT
        pairs, scores = self._candidates(deficit)
        # A track whose match in a camera is known needs no other there.
        size = self._cameras[-1] + 1
        slots, filled = (x * size + self._cameras[x[::-1]] for x in (pairs, self._known))
        is_open = (self._answers.of_pairs(*pairs) != DIFFERENT) & ~np.isin(slots, filled).any(
            axis=0
        )
        pairs, scores = pairs[:, is_open], scores[is_open]
        is_match = _mutually_best(pairs, scores, self._cameras)
        if deficit:
            is_match = _with_times(pairs, scores, is_match, self._cameras, times)
        return np.concatenate([self._known, pairs[:, is_match]], axis=1)

    def look_alikes(self, matches: Rows) -> Rows:
        """Pairs each matched track with the nearest of those that cannot well be its vehicle."""
        tracks, places = np.unique(matches, return_inverse=True)
        cosines = self._cosines[tracks]
        # The best in a likely camera may be the same vehicle, even where it is no match.
        best = np.where(self._is_likely, self._best, np.inf)[tracks]
        np.putmask(cosines, cosines >= self._by_track(best), -1)
        cosines[places.reshape(matches.shape), matches[::-1]] = -1
        np.putmask(cosines, self._answers.groups[tracks, None] == self._answers.groups, -1)
        nearest = np.argpartition(cosines, -_LOOK_ALIKES, axis=1)[:, -_LOOK_ALIKES:]
        return np.stack([np.repeat(tracks, _LOOK_ALIKES), nearest.ravel()])

    def _by_track(self, by_camera: Vectors) -> Vectors:
        return np.repeat(by_camera, np.bincount(self._cameras), axis=1)

    def _candidates(self, deficit: float) -> tuple[Rows, Values]:
        """Returns the pairs within `deficit` of both tracks' best, and their scores as log-odds.

        A score is the cosine less each track's mean over its nearest in the other camera, so
        that a track that resembles many does not take every match.
        """
        cosines, cameras, starts = self._cosines, self._cameras, self._starts
        crowding, spreads = np.empty(self._is_likely.shape, np.float32), []
        for camera, block in enumerate(np.split(cosines, starts[1:], axis=1)):
            count = min(_NEIGHBOURS, block.shape[1])
            nearest = np.partition(block, -count, axis=1)[:, -count:]
            crowding[:, camera] = nearest.mean(axis=1)
            spreads.append(crowding[:, camera] - nearest[:, 0])
        # In an exponential tail, this is the step of cosine that makes chance e times as rare.
        step = max(float(np.median(spreads)), 1e-6)
        scores = np.subtract(cosines, self._by_track(crowding * np.float32(0.5)))
        scores -= (crowding.T / 2)[cameras]
        lowest = np.maximum.reduceat(scores, starts, axis=1) - deficit * step
        is_high = scores >= self._by_track(np.where(self._is_likely, lowest, np.inf))
        first, second = np.divmod(np.flatnonzero(is_high), len(cameras))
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
    places, temporal = np.flatnonzero(is_timed), np.zeros(len(scores))
    for _ in range(_TIMING_ROUNDS):
        temporal[places] = log_ratios(timed, is_match[places] * 1.0, (first + second) % FOLDS)
        is_match = _mutually_best(pairs, scores + temporal, cameras)
    return is_match & (temporal > np.log(_LEAST_TIME_RATIO))

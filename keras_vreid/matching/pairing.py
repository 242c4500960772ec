"""How likely two tracks are to be one vehicle's consecutive sightings, learned without labels.

A track has at most one next sighting and one previous or, without times, one match in each other
camera. That rivalry shows which likenesses are chance. Expectation-maximization then alternates
between the matches, and what a match's looks and travel time are like.
"""

from typing import NamedTuple

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.vectors import Vectors, unit_vectors
from keras_vreid.matching.candidates import best_in_other_cameras, best_later
from keras_vreid.matching.fusion_fit import (
    FOLDS,
    TimedPairs,
    Values,
    held_out_ratios,
    logistic_step,
    sigmoid,
)
from keras_vreid.matching.neighbours import Rows, paired_cosines
from keras_vreid.matching.tracks import camera_means

_ROUNDS, _MESSAGE_PASSES, _REFERENCES = 20, 12, 2000
_ROUTE_ROUNDS, _ROUTE_STEPS = (5, 9, 13, 16), 4
_TIMING_ROUNDS, _FEW_CAMERA_PAIRS = (0, 2, 4, 7, 11, 15), 1000
_PULL, _LEAST_LEAD, _IMAGINARY_SLOTS = 1.0, 2.0, 2.0
# The log-odds' weights for the rows of `_Looks.features`, and how sure those are.
_PRIOR = np.array([-1.0, 2.5, -1.5, 0.0, 0.0])
_PRIOR_SPREAD = np.array([3.0, 1.0, 1.0, 1.0, 2.0])
_CAMERA_PAIR_SPREAD = 0.7


class ScoredPairs(NamedTuple):
    """Candidate pairs of tracks. With times, `first` is the earlier."""

    first: Rows
    second: Rows
    probability: Values


def pair_tracks(vectors: Vectors, cameras: Rows, times: Seconds | None) -> ScoredPairs:
    """`vectors` are in time order, if there are times."""
    units = unit_vectors(vectors - camera_means(vectors, cameras)[cameras])
    first, second = (best_in_other_cameras if times is None else best_later)(units, cameras)
    if not len(first):
        return ScoredPairs(first, second, np.zeros(0))
    timed = None if times is None else TimedPairs(first, second, cameras, times)
    if timed:
        first, second = timed.first, timed.second
    looks, slots = (
        _Looks(units, cameras, first, second),
        _Slots(cameras, first, second, bool(timed)),
    )
    temporal: Values = np.zeros(len(first))
    further: Values = np.zeros(len(first))
    for number in range(_ROUNDS):
        probability = slots.compete(looks.log_odds() + temporal)
        if timed:
            # With many cameras, the counts of travel times cost more than all the rest.
            if len(timed.pairs) <= _FEW_CAMERA_PAIRS or number in _TIMING_ROUNDS:
                temporal = temporal_log_odds(timed, probability)
            further = _further_along(first, second, probability, len(units))
            if number in _ROUTE_ROUNDS:
                looks.mark_returns(probability)
        looks.fit(probability, temporal, further)
    return ScoredPairs(first, second, probability)


class _Looks:
    """A logistic model of a match, with an offset for each pair of cameras."""

    def __init__(self, units: Vectors, cameras: Rows, first: Rows, second: Rows) -> None:
        self._first, self._second, self._cameras = first, second, cameras
        references = units[:: -(-len(units) // _REFERENCES)]
        rank = min(len(references), max(5, len(references) // 100))
        blocks = (block @ references.T for block in np.array_split(units, len(units) // 2048 + 1))
        common = np.concatenate([np.partition(block, -rank)[:, -rank].copy() for block in blocks])
        chance = (references[:200] @ references.T)[~np.eye(len(references), dtype=bool)[:200]]
        spread = max(float(chance.std()), 1e-3)
        # On a small site, the best matches may all be chance. To stand out, one must beat this.
        quartiles = np.quantile(chance, [0.25, 0.5, 0.75])
        least = quartiles[1] + _LEAST_LEAD * max(quartiles[2] - quartiles[0], 1 / len(units))
        cosines = paired_cosines(units, first, second)
        best, is_own = np.full(len(units), -1.0), cameras[first] == cameras[second]
        for end in (first, second):
            np.maximum.at(best, end[~is_own], cosines[~is_own])
        likeness = (cosines - max(np.median(best), least)) / spread
        # A likeness means less between two of the many white saloons than between yellow buses.
        crowding = ((common[first] + common[second]) / 2 - np.median(common)) / spread
        returns = np.zeros_like(likeness)
        self.features = np.stack([np.ones_like(likeness), likeness, crowding, is_own, returns])
        keys = cameras[first] * (cameras.max() + 1) + cameras[second]
        self._pair = np.unique(keys, return_inverse=True)[1]
        self._line: Values = _PRIOR
        self._offsets = np.zeros(self._pair.max() + 1)

    def log_odds(self) -> Values:
        return self._line @ self.features + self._offsets[self._pair]

    def mark_returns(self, probability: Values) -> None:
        """Marks the pairs that, with the likely links around them, come back to a camera."""
        first, second, likely = self._first, self._second, probability > 0.5
        own = 1 << (self._cameras % 63)
        passed, ahead = own.copy(), own.copy()
        earlier, later = first[likely], second[likely]
        for _ in range(_ROUTE_STEPS):
            passed[later], ahead[earlier] = (
                own[later] | passed[earlier],
                own[earlier] | ahead[later],
            )
        self.features[4] = ((passed[first] & ahead[second]) != 0) & (self.features[3] == 0)

    def fit(self, probability: Values, temporal: Values, further: Values) -> None:
        """A pair that is one vehicle `further` along its route is no evidence for or against."""
        for _ in range(3):
            truth = np.minimum(probability + further * sigmoid(self.log_odds() + temporal), 1)
            rest = self._offsets[self._pair] + temporal
            self._line = logistic_step(
                self._line, self.features, rest, truth, _PRIOR, _PRIOR_SPREAD
            )
            fitted, pull = sigmoid(self.log_odds() + temporal), _CAMERA_PAIR_SPREAD**-2
            gradient = np.bincount(self._pair, truth - fitted) - pull * self._offsets
            curvature = np.bincount(self._pair, fitted * (1 - fitted)) + pull
            self._offsets += (gradient / curvature).clip(-1, 1)


class _Slots:
    """Each pair needs a slot of each of its tracks, and a slot holds one pair at most."""

    def __init__(self, cameras: Rows, first: Rows, second: Rows, is_timed: bool) -> None:
        ends, kinds = np.stack([first, second]), max(2, int(cameras.max()) + 1)
        # A track has a slot for its next and its previous or, without times, for each camera.
        kind = np.array([[0], [1]]) if is_timed else cameras[ends[::-1]]
        self._slots = np.unique(ends * kinds + kind, return_inverse=True)[1].reshape(ends.shape)
        groups, self._groups = np.unique(cameras[ends] * kinds + kind, return_inverse=True)
        self._groups = self._groups.reshape(ends.shape)
        self._sizes = np.bincount(cameras)[groups // kinds]
        self._empty: Values = np.full(len(groups), 0.5)

    def compete(self, log_odds: Values) -> Values:
        """Returns each pair's probability given its rivals, by belief propagation."""
        # Where a camera's slots are seldom left empty, the best rival is likely even if it is weak.
        odds = np.exp(np.clip(log_odds - np.log(self._empty)[self._groups].sum(axis=0), -40, 25))
        room = np.ones((2, len(odds)))
        for _ in range(_MESSAGE_PASSES):
            claims = odds * room[::-1]
            totals = np.bincount(self._slots.ravel(), claims.ravel())[self._slots]
            room = 1 / (1 + np.maximum(totals - claims, 0))
        probability = (claims / (1 + totals)).min(axis=0)
        taken = np.bincount(self._groups.ravel(), np.tile(probability, 2))
        self._empty = (1 - taken / (self._sizes + _IMAGINARY_SLOTS)).clip(0.05, 1)
        return probability


def _further_along(first: Rows, second: Rows, probability: Values, count: int) -> Values:
    """Returns how likely it is that links lead from `first` to `second` through other tracks."""
    from scipy.sparse import csr_array

    likely = probability > 0.1
    links = csr_array((probability[likely], (first[likely], second[likely])), (count, count))
    paths = links @ links
    for _ in range(_ROUTE_STEPS - 1):
        paths = links @ (links + paths)
        paths.data[paths.data < 0.02] = 0
        paths.eliminate_zeros()
    paths.sort_indices()
    return paths[first, second]


def temporal_log_odds(timed: TimedPairs, probability: Values) -> Values:
    fold, ratios = (timed.first + timed.second) % FOLDS, np.empty(len(probability))
    matches = timed.histogram(probability, fold, FOLDS)
    for span, of_pair, of_gap in held_out_ratios(timed, matches, (_PULL,)):
        own = timed.span_of(span)
        ratios[own] = (of_pair * of_gap)[0, fold[own], timed.pair[own] - span.start, timed.bin[own]]
    return np.log(ratios)

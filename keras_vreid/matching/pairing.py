"""How likely two tracks are to be one vehicle's consecutive sightings, learned without labels.

A pair's odds are the product of three ratios between matches and strangers: for its looks, for its
route and time gap, and for whether it takes a vehicle back to a camera. The candidates of a track
then compete. Expectation-maximization alternates between the pairs' probabilities and the ratios.
"""

from typing import NamedTuple

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.vectors import Vectors, unit_vectors
from keras_vreid.matching import candidates
from keras_vreid.matching.answers import DIFFERENT, OPEN, SAME, Answers, components, consecutive
from keras_vreid.matching.chains import Chains, log_ratio_of_kinds
from keras_vreid.matching.gap_ratios import FOLDS, TimedPairs, log_ratios
from keras_vreid.matching.logistic import Values, sigmoid
from keras_vreid.matching.looks import Looks
from keras_vreid.matching.neighbours import Rows, paired_cosines
from keras_vreid.matching.slots import Slots
from keras_vreid.matching.strangers import Among, Strangers
from keras_vreid.matching.tracks import Tracks, camera_means

_STAGES, _ROUNDS_A_STAGE = 7, 3
# Candidates whose log-odds by themselves are lower than this are dropped, for speed.
_HOPELESS = -9.0
# A known pair's least log-odds. It can lose its slots to a sighting in between.
_CONFIRMED = 5.0
# Pairs above this cosine, such as a parked car's, are never taken as examples of strangers.
_NEARLY_IDENTICAL = 0.95
# Within a camera nothing competes, and a few groups of look-alikes can pass for repeated frames.
# So frames are merged only if this share of the tracks surely has another.
_SURE, _LEAST_REPEATED = 0.9, 0.5


class ScoredPairs(NamedTuple):
    """Candidate pairs of tracks. With times, `first` is the earlier.

    Attributes:
        first: A track.
        second: Another.
        probability: That they are one vehicle's consecutive sightings.
        log_odds: The same as log-odds, if neither track had another candidate.
    """

    first: Rows
    second: Rows
    probability: Values
    log_odds: Values

    def take(self, pairs: np.ndarray) -> "ScoredPairs":
        return ScoredPairs._make(column[pairs] for column in self)


def pair_site(tracks: Tracks, cameras: Rows, answers: Answers) -> ScoredPairs:
    """Scores each track's likely next sightings or, without times, its likely matches.

    Args:
        tracks: Either all have a time, or none does.
        cameras: Each track's camera, as numbers from 0.
        answers: What is known already. Those pairs teach the rest, and are not returned.
    """
    units = _centred(tracks.vectors, cameras)
    if not np.isnan(tracks.starts).any():
        pairs = candidates.best_later(units, cameras)
        return _score(units, cameras, tracks.starts, pairs, "any camera", answers)

    # Frames of one pass would compete with each other for its match, so they are merged first.
    pairs = candidates.best_in_own_camera(units, cameras)
    within = _score(units, cameras, None, pairs, "own camera", answers)
    ends = np.stack(within.take(within.probability > _SURE)[:2])
    if len(np.unique(ends)) < _LEAST_REPEATED * len(units):
        within, ends = within.take(ends[0, :0]), ends[:, :0]
    by_answers = consecutive(answers.groups * (cameras.max() + 1) + cameras)
    passes = components(np.concatenate([ends, by_answers], axis=1), len(units))
    passes = np.where(answers.spoiling(passes), len(units) + np.arange(len(units)), passes)
    _, first, passes = np.unique(passes, return_index=True, return_inverse=True)
    sums = np.zeros_like(units[first])
    np.add.at(sums, passes, units)
    units, cameras = unit_vectors(sums), cameras[first]
    pairs = candidates.best_in_other_cameras(units, cameras)
    across = _score(units, cameras, None, pairs, "other cameras", answers.merged(passes))
    across = across._replace(first=first[across.first], second=first[across.second])
    return ScoredPairs._make(map(np.concatenate, zip(within, across, strict=True)))


def _centred(vectors: Vectors, cameras: Rows) -> Vectors:
    return unit_vectors(vectors - camera_means(vectors, cameras)[cameras])


def _score(
    units: Vectors,
    cameras: Rows,
    times: Seconds | None,
    pairs: Rows,
    among: Among,
    answers: Answers,
) -> ScoredPairs:
    if not pairs.size:
        return ScoredPairs(pairs[0], pairs[1], np.zeros(0), np.zeros(0))
    strangers = Strangers(units, cameras, among)
    cosines = paired_cosines(units, *pairs)
    guess = _first_guess(pairs, cosines, len(units))
    strangers.fit(answers.with_links(*consecutive(guess)))
    if times is not None:
        # Among a parked car's many equal tracks, the next in time is seldom the most alike.
        added = np.concatenate([consecutive(guess), consecutive(answers.groups)], axis=1)
        keys = [each[0] * len(units) + each[1] for each in (added, pairs)]
        added = candidates.distinct_pairs(added[:, ~np.isin(*keys, kind="sort")])
        pairs = np.concatenate([pairs, added], axis=1)
        cosines = np.concatenate([cosines, paired_cosines(units, *added)])
    identical = pairs[:, cosines > _NEARLY_IDENTICAL]
    looks = Looks(strangers, cameras, pairs, cosines)
    estimate = _Estimate(looks, cameras, times, answers, competes=among != "own camera")
    for stage in range(_STAGES):
        if stage == 1:
            estimate.drop_hopeless()
        if stage:
            estimate.learn_from_likely_links(units, identical)
        for _ in range(_ROUNDS_A_STAGE):
            estimate.improve()
    scored = ScoredPairs(looks.pairs[0], looks.pairs[1], estimate.probability, estimate.log_odds)
    return scored.take(estimate.verdicts == OPEN)


def _first_guess(pairs: Rows, cosines: Vectors, count: int) -> Rows:
    """Joins each track to its best candidate, unless that is weak. It errs towards too many."""
    best = np.full(count, -np.inf)
    np.maximum.at(best, pairs[0], cosines)
    is_joined = cosines >= np.maximum(best[pairs[0]], 0.9 * np.median(best[np.isfinite(best)]))
    return components(pairs[:, is_joined], count)


class _Estimate:
    """The candidates' probabilities, and the ratios that they are computed from."""

    probability: Values
    log_odds: Values

    def __init__(
        self, looks: Looks, cameras: Rows, times: Seconds | None, answers: Answers, competes: bool
    ) -> None:
        self._looks, self._cameras, self._answers = looks, cameras, answers
        self._is_timed, (first, second) = times is not None, looks.pairs
        self.verdicts = answers.of_pairs(first, second)
        if self._is_timed:
            # A vehicle's known sighting in between rules a pair out as consecutive.
            following = np.full(len(cameras), -1)
            np.put(following, *consecutive(answers.groups))
            self.verdicts[(self.verdicts == SAME) & (following[first] != second)] = DIFFERENT
        self._timed = TimedPairs(
            first, second, cameras, np.zeros(len(cameras)) if times is None else times
        )
        self._slots = Slots(cameras, first, second, self._is_timed) if competes else None
        self._closes_loop = np.zeros(len(first), int)
        self._is_apart, self._log_twin_share = np.zeros(len(first), bool), -np.log(len(cameras))
        self._weigh(looks.first_log_odds())

    def improve(self) -> None:
        """Takes one step of expectation-maximization."""
        # Answers are chosen by people, so their looks are no fair sample of the matches'.
        looks = self._looks.log_ratios(self.probability * (self.verdicts == OPEN))
        self._weigh(self._log_prior() + (self._given_twins(looks) if self._is_timed else looks))

    def _given_twins(self, looks: Values) -> Values:
        """Caps the evidence of looks, as some strangers are as alike as matches are.

        Such twins show as pairs of different vehicles that look like a match and lost.
        """
        is_twin = self._is_apart * sigmoid(looks + self._log_twin_share)
        twins = is_twin @ (1 - self.probability)
        self._log_twin_share = np.log(2 * (twins + 0.5) / self._timed.sizes.sum())
        return -np.logaddexp(-looks, self._log_twin_share)

    def drop_hopeless(self) -> None:
        """Forgets most candidates, for speed."""
        kept = self.log_odds > _HOPELESS
        self.verdicts, self.probability = self.verdicts[kept], self.probability[kept]
        self._looks.keep(kept)
        self._timed.keep(kept)
        if self._slots:
            self._slots.keep(kept)

    def learn_from_likely_links(self, units: Vectors, identical: Rows) -> None:
        """Takes the likely links out of the strangers, and scores whole chains of sightings."""
        likely = self._looks.pairs[:, self.probability > 0.5]
        chains = Chains(likely, len(units)) if self._is_timed else None
        vehicles = self._answers.with_links(*np.concatenate([likely, identical], axis=1))
        self._looks.refit(vehicles, units, chains)
        self._is_apart = np.ptp(vehicles[self._looks.pairs], axis=0) > 0
        if chains:
            self._closes_loop = chains.closes_loop(self._cameras, *self._looks.pairs).astype(int)

    def _log_prior(self) -> Values:
        """Returns each pair's log-odds before its looks are seen."""
        timed, weights, (first, second) = self._timed, self.probability, self._looks.pairs
        is_across = self._cameras[first] != self._cameras[second]
        if not self._is_timed:
            matches = np.bincount(timed.route, weights, len(timed.routes)) + 0.5 / len(timed.routes)
            # Within a camera, `sizes` counts each pair both ways round.
            return np.log((matches / timed.sizes)[timed.route] * np.where(is_across, 1, 2))
        prior = log_ratios(timed, weights, (first + second) % FOLDS)
        strangers = np.exp(prior) * (1 - weights)
        prior[is_across] += log_ratio_of_kinds(
            self._closes_loop[is_across], weights[is_across], strangers[is_across]
        )
        return prior + np.log((weights.sum() + 0.5) / timed.sizes.sum())

    def _weigh(self, log_odds: Values) -> None:
        log_odds[self.verdicts == SAME] = log_odds[self.verdicts == SAME].clip(_CONFIRMED)
        log_odds[self.verdicts == DIFFERENT] = -np.inf
        self.log_odds = log_odds = (
            self._slots.given_vacancies(log_odds) if self._slots else log_odds
        )
        self.probability = sigmoid(self._slots.compete(log_odds) if self._slots else log_odds)

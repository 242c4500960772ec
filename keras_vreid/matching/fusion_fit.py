"""Estimates P(z | same) / P(z) without labels, where z is a pair's cameras and time gap.

The default treats each track's best visual matches as a mixture of true and false ones. Looks
and times each say something of which are which, and each is used to calibrate the other.
"""

from typing import NamedTuple

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.vectors import Vectors, leading_components
from keras_vreid.matching.gap_ratios import FOLDS, WIDTHS_IN_BINS, TimedPairs, held_out_ratios
from keras_vreid.matching.gaps import Counts
from keras_vreid.matching.logistic import Values, sigmoid
from keras_vreid.matching.neighbours import Rows, all_neighbours, paired_cosines

_CANDIDATES, _PAPERS_CANDIDATES = 30, 10
_MOST_ROUTES = 20_000
# Comparing every pair of tracks is most of the work on a large site.
_MOST_SEARCHED_IN_FULL, _SEARCHED_DIMENSIONS = 20_000, 128
_ROUNDS, _SAMPLED_PAIRS = 3, 8000
# Held-out log-likelihood that times must gain, in standard errors, to be used at all.
_SIGNIFICANCE = 3.0
# Intercept and slope of the visual log-odds, on standardized cosines, and how sure that is.
_PRIOR, _PRIOR_SPREAD = np.array([-1.0, 2.5]), np.array([2.0, 1.0])


class Estimate(NamedTuple):
    """The fitted parts of a `SpatioTemporalModel`."""

    slope: float
    intercept: float
    head_start: float
    pairs: Rows
    trips: Counts
    ratios: Counts


def fold_of(starts: Seconds, period: Seconds) -> Rows:
    """Scatters tracks over the folds by their start, so that a saved model can do so again.

    A couple of minutes share a fold, and with them the pieces of a track that was split.
    """
    window = np.clip((period[1] - period[0]) / 30, 1, 120)
    windows = np.floor(np.nan_to_num(starts - period[0]) / window + 1e-4).astype(np.int64)
    mixed = windows.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)
    return (mixed % FOLDS).astype(np.int64)


class _Candidates:
    """Pairs of rows that are among each other's best in other cameras, on the commonest routes."""

    def __init__(
        self, units: Vectors, cameras: Rows, times: Seconds, count: int, once: bool
    ) -> None:
        is_large = len(units) > _MOST_SEARCHED_IN_FULL
        searched = leading_components(units, _SEARCHED_DIMENSIONS) if is_large else units
        near = all_neighbours(searched, count, groups=cameras)
        row, rank = np.nonzero(np.isfinite(near.cosines))
        other = near.rows[row, rank]
        if is_large:
            near.cosines[row, rank] = paired_cosines(units, row, other)
        cosines = near.cosines[row, rank]
        self.typical_best = float(np.median(near.cosines.max(axis=1)))
        first, second = np.where(cameras[row] < cameras[other], (row, other), (other, row))
        kept = np.arange(len(row))
        if once:
            kept = np.unique(first * len(units) + second, return_index=True)[1]
        routes = (cameras[first] * (cameras.max() + 1) + cameras[second])[kept]
        _, route, frequency = np.unique(routes, return_inverse=True, return_counts=True)
        kept = kept[np.argsort(np.argsort(-frequency, kind="stable"))[route] < _MOST_ROUTES]
        self.first, self.second, self.cosines = first[kept], second[kept], cosines[kept]
        self.timed = TimedPairs(self.first, self.second, cameras, times)


def count_best_matches(units: Vectors, cameras: Rows, times: Seconds) -> Estimate:
    """The paper's mode: each image's ten best matches in other cameras count as the same."""
    timed = _Candidates(units, cameras, times, _PAPERS_CANDIDATES, once=False).timed
    routes, smoothing = np.arange(len(timed.routes)), timed.bins.smoothing(WIDTHS_IN_BINS[-2])
    matches = timed.histogram(routes, np.ones(len(timed.route)), 0, 1)
    expected = matches.sum() * timed.chance(routes) @ smoothing
    ratios = np.divide(
        matches @ smoothing, expected, out=np.zeros_like(matches), where=expected > 0
    )
    return Estimate(1.0, 0.0, 0.0, timed.routes, _beyond_chance(matches, ratios), ratios)


def estimate(units: Vectors, cameras: Rows, times: Seconds, folds: Rows) -> Estimate:
    """The default mode. Each row is a track, so that its frames count once."""
    found = _Candidates(units, cameras, times, _CANDIDATES, once=True)
    rows = np.random.default_rng(0).integers(len(units), size=(2, _SAMPLED_PAIRS))
    spread = max(float(paired_cosines(units, *rows[:, rows[0] != rows[1]]).std()), 1e-3)
    looks, timed = (found.cosines - found.typical_best) / spread, found.timed
    fold = (folds[found.first] + folds[found.second]) % FOLDS

    line = _PRIOR
    weights = prior = sigmoid(line[0] + line[1] * looks)
    for _ in range(_ROUNDS):
        learned = held_out_ratios(timed, weights, fold)
        # Only the gap is tested: look-alike cameras attract false matches whatever the time.
        of_gaps = learned.of_own_gaps(timed, fold)
        gains = np.log1p(prior * (of_gaps - 1))
        line = _fit_line(line, looks, of_gaps)
        prior = sigmoid(line[0] + line[1] * looks)
        weights = sigmoid(line[0] + line[1] * looks + np.log(of_gaps))

    ratios = np.ones((FOLDS, len(timed.routes), len(timed.bins)), np.float32)
    trips = np.zeros_like(ratios[0])
    if gains.sum() > _SIGNIFICANCE * np.sqrt(2 * np.square(gains).sum()):
        ratios[:, learned.busy] = learned.of_gap
        ratios *= learned.of_route[..., None].astype(np.float32)
        trips[learned.busy] = _beyond_chance(learned.matches, learned.of_gap)
    else:
        line = _PRIOR
    slope = line[1] / spread
    intercept = line[0] - slope * found.typical_best
    head_start = slope * _own_camera_advantage(units, cameras)
    return Estimate(float(slope), float(intercept), float(head_start), timed.routes, trips, ratios)


def _own_camera_advantage(units: Vectors, cameras: Rows) -> float:
    """Returns how much more alike look-alikes are within one camera than across two."""
    rng, order = np.random.default_rng(0), np.argsort(cameras, kind="stable")
    first, anywhere = rng.integers(len(units), size=(2, _SAMPLED_PAIRS))
    sizes = np.bincount(cameras)
    beside = order[(np.cumsum(sizes) - sizes)[cameras[first]] + rng.integers(sizes[cameras[first]])]
    sides = ((beside, beside != first), (anywhere, cameras[anywhere] != cameras[first]))
    within, across = (paired_cosines(units, first[kept], second[kept]) for second, kept in sides)
    if not (len(within) and len(across)):
        return 0.0
    return max(0.0, float(np.quantile(within, 0.99) - np.quantile(across, 0.99)))


def _beyond_chance(matches: Counts, ratios: Counts) -> Counts:
    """Sums the folds' matches, less the share that chance alone would put at each gap."""
    return matches.sum(axis=0) * (1 - 1 / np.maximum(ratios.mean(axis=0), 1))


def _fit_line(line: Values, looks: Values, ratios: Values) -> Values:
    """Returns the visual log-odds that best explain which candidates have likely times."""
    features, log_ratios = np.stack([np.ones_like(looks), looks]), np.log(ratios)
    for _ in range(4):
        odds = line @ features
        scores = features * (sigmoid(odds + log_ratios) - sigmoid(odds))
        gradient = scores.sum(axis=1) - (line - _PRIOR) / _PRIOR_SPREAD**2
        step = np.linalg.solve(scores @ scores.T + np.diag(_PRIOR_SPREAD**-2.0), gradient)
        line = np.maximum(line + step.clip(-0.5, 0.5), (-np.inf, 0.3))
    return line

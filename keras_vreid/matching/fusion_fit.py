"""Estimates P(z | same) / P(z) without labels, where z is a pair's cameras and time gap.

The default treats each track's best visual matches as a mixture of true and false ones. Looks
and times each say something of which are which, and each is used to calibrate the other.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.gaps import Counts, GapBins, count_all_pairs
from keras_vreid.matching.neighbours import Rows, all_neighbours, paired_cosines

Values = NDArray[np.floating]

FOLDS = 6
_CANDIDATES, _PAPERS_CANDIDATES = 30, 10
_MOST_CAMERA_PAIRS, _PAIRS_AT_ONCE = 20_000, 64
_ROUNDS, _SAMPLED_PAIRS = 6, 8000
# Each finer estimate is pulled towards the one before it, by this many imaginary matches.
_WIDTHS_IN_BINS = (27, 9, 3, 1)
_PULLS = (1.0, 3.0, 10.0, 30.0)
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


class TimedPairs:
    """Pairs of rows in order of their cameras, with each one's bin and each bin's share of chance.

    Pairs of the rarest cameras may be left out. `kept` gives the places of the others.
    """

    def __init__(self, first: Rows, second: Rows, cameras: Rows, times: Seconds) -> None:
        sizes = np.bincount(cameras)
        keys = cameras[first] * len(sizes) + cameras[second]
        seen, frequency = np.unique(keys, return_counts=True)
        seen = np.sort(seen[np.argsort(-frequency, kind="stable")[:_MOST_CAMERA_PAIRS]])
        kept = np.argsort(keys, kind="stable")
        self.kept = kept = kept[np.isin(keys[kept], seen)]
        self.first, self.second = first[kept], second[kept]
        self.pairs = np.stack(np.divmod(seen, len(sizes)), axis=1)
        self.pair = seen.searchsorted(keys[kept])
        self.bins = GapBins.covering(float(np.ptp(times)))
        self.bin = self.bins.of(times[self.second] - times[self.first])
        everything = count_all_pairs(cameras, times, self.pairs, self.bins)
        self.chance = everything / everything.sum(dtype=np.float64).astype(np.float32)

    def histogram(self, weights: Values | None, fold: Rows | int = 0, folds: int = 1) -> Counts:
        shape = folds, *self.chance.shape
        cells = (fold * shape[1] + self.pair) * shape[2] + self.bin
        return np.bincount(cells, weights, np.prod(shape)).astype(np.float32).reshape(shape)

    def span_of(self, pairs: slice) -> slice:
        """Returns the pairs of rows that belong to a run of camera pairs."""
        return slice(*self.pair.searchsorted([pairs.start, pairs.stop]))


class _Candidates(TimedPairs):
    """Pairs of rows that are among each other's best in other cameras."""

    def __init__(
        self, units: Vectors, cameras: Rows, times: Seconds, count: int, once: bool
    ) -> None:
        near = all_neighbours(units, count, groups=cameras)
        self.typical_best = float(np.median(near.cosines[:, 0]))
        row, rank = np.nonzero(np.isfinite(near.cosines))
        other, cosines = near.rows[row, rank], near.cosines[row, rank]
        first, second = np.where(cameras[row] < cameras[other], (row, other), (other, row))
        kept = np.unique(first * len(units) + second, return_index=True)[1] if once else slice(None)
        super().__init__(first[kept], second[kept], cameras, times)
        self.cosines = cosines[kept][self.kept]


def count_best_matches(units: Vectors, cameras: Rows, times: Seconds) -> Estimate:
    """The paper's mode: each image's ten best matches in other cameras count as the same."""
    found = _Candidates(units, cameras, times, _PAPERS_CANDIDATES, once=False)
    matches, smoothing = found.histogram(None), found.bins.smoothing(_WIDTHS_IN_BINS[-2])
    expected = matches.sum() * found.chance @ smoothing
    ratios = np.divide(
        matches @ smoothing, expected, out=np.zeros_like(matches), where=expected > 0
    )
    return Estimate(1.0, 0.0, 0.0, found.pairs, _beyond_chance(matches, ratios), ratios)


def estimate(units: Vectors, cameras: Rows, times: Seconds, folds: Rows) -> Estimate:
    """The default mode. Each row is a track, so that its frames count once."""
    found = _Candidates(units, cameras, times, _CANDIDATES, once=True)
    rows = np.random.default_rng(0).integers(len(units), size=(2, _SAMPLED_PAIRS))
    spread = max(float(paired_cosines(units, *rows[:, rows[0] != rows[1]]).std()), 1e-3)
    looks = (found.cosines - found.typical_best) / spread
    fold = (folds[found.first] + folds[found.second]) % FOLDS

    line = _PRIOR
    weights = prior = sigmoid(line[0] + line[1] * looks)
    for _ in range(_ROUNDS):
        matches = found.histogram(weights, fold, FOLDS)
        # Only the gap is tested: look-alike cameras attract false matches whatever the time.
        trials = np.empty((len(_PULLS), len(looks)), dtype=np.float32)
        for span, _, of_gap in held_out_ratios(found, matches, _PULLS):
            own = found.span_of(span)
            trials[:, own] = of_gap[:, fold[own], found.pair[own] - span.start, found.bin[own]]
        gains = np.log1p(prior * (trials - 1))
        best = int(gains.sum(axis=1).argmax())
        line = _fit_line(line, looks, trials[best])
        prior = sigmoid(line[0] + line[1] * looks)
        weights = sigmoid(line[0] + line[1] * looks + np.log(trials[best]))

    ratios, trips = np.ones_like(matches), np.zeros_like(matches[0])
    if gains[best].sum() > _SIGNIFICANCE * np.sqrt(2 * np.square(gains[best]).sum()):
        for span, of_pair, of_gap in held_out_ratios(found, matches, _PULLS[best : best + 1]):
            ratios[:, span] = of_pair[0] * of_gap[0]
            trips[span] = _beyond_chance(matches[:, span], of_gap[0])
    else:
        line = _PRIOR
    slope = line[1] / spread
    intercept = line[0] - slope * found.typical_best
    head_start = slope * _own_camera_advantage(units, cameras)
    return Estimate(float(slope), float(intercept), float(head_start), found.pairs, trips, ratios)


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


def held_out_ratios(
    found: TimedPairs, matches: Counts, pulls: tuple[float, ...]
) -> Iterator[tuple[slice, Counts, Counts]]:
    """Yields, for runs of camera pairs, the ratio's two factors: the pair's, and the gap's.

    Both are by pull, fold, pair and gap, and a fold's come from the other folds' matches. Each is
    matches seen over matches due by chance, refined from the coarsest level down. The start is 1,
    so a camera pair with few sightings gives no evidence either way.
    """
    pull = np.array(pulls, dtype=np.float32)[:, None, None, None]
    smoothings = [found.bins.smoothing(width) for width in _WIDTHS_IN_BINS]
    totals = matches.sum(axis=(1, 2), keepdims=True)
    totals = np.maximum(totals.sum() - totals, 0)
    for start in range(0, len(found.pairs), _PAIRS_AT_ONCE):
        span = slice(start, start + _PAIRS_AT_ONCE)
        seen, chance = (
            np.maximum(matches[:, span].sum(axis=0) - matches[:, span], 0),
            found.chance[span],
        )
        of_all_gaps = chance.sum(axis=1, keepdims=True)
        ratio = of_pair = (seen.sum(axis=2, keepdims=True) + pull) / (totals * of_all_gaps + pull)
        for smoothing in smoothings:
            nearby = (seen.reshape(-1, len(smoothing)) @ smoothing).reshape(seen.shape)
            ratio = (nearby + pull) / (totals * (chance @ smoothing) + pull / ratio)
        # Each level counts the same matches again, which alone would lift the mean above 1.
        yield span, of_pair, ratio * (of_all_gaps / (ratio * chance).sum(axis=3, keepdims=True))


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


def sigmoid(x: Values) -> Values:
    return 0.5 + 0.5 * np.tanh(x / 2)


def logistic_step(
    line: Values,
    features: Values,
    offsets: Values | int,
    truth: NDArray[Any],
    prior: Values,
    spread: Values,
) -> Values:
    """Takes a bounded Newton step of logistic regression, under a Gaussian prior on `line`."""
    fitted = sigmoid(line @ features + offsets)
    gradient = features @ (truth - fitted) - (line - prior) / spread**2
    curvature = (features * (fitted * (1 - fitted))) @ features.T + np.diag(spread**-2.0)
    step = np.linalg.solve(curvature, gradient)
    return line + step / max(1, np.abs(step).max())

"""Learns how much likelier a route and a time gap are for one vehicle than for two strangers.

Linking, site fit and fusion all use this estimate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.clocks import Seconds
from keras_vreid.matching.gaps import Counts, GapBins, count_all_pairs
from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows

FOLDS = 6
# Each finer estimate is shrunk towards the one before it, by this many imaginary matches.
WIDTHS_IN_BINS, _PRIOR_MATCHES = (9, 3, 1), 0.3
# Quieter routes than these have too few matches to show a travel time.
_BUSIEST_ROUTES, _ROUTES_AT_ONCE = 3000, 64


class TimedPairs:
    """Pairs of rows, each with its route, which is its two cameras, and the bin of its gap.

    Attributes:
        routes: Shape (routes, 2). The pairs of cameras that occur.
        route, bin: For each pair of rows.
        sizes: How many pairs of rows each route has in all, matches or not.
    """

    def __init__(self, first: Rows, second: Rows, cameras: Rows, times: Seconds) -> None:
        self._cameras, self._times, sizes = cameras, times, np.bincount(cameras)
        keys, self.route = np.unique(
            cameras[first] * len(sizes) + cameras[second], return_inverse=True
        )
        self.routes = np.stack(np.divmod(keys, len(sizes)), axis=1)
        self.sizes = sizes[self.routes].prod(axis=1).astype(float)
        self.bins = GapBins.covering(float(np.ptp(times)))
        self.bin = self.bins.of(times[second] - times[first])
        self._chance = np.zeros((len(keys), len(self.bins)), np.float32)
        self._is_counted = np.zeros(len(keys), bool)

    def keep(self, pairs: NDArray[np.bool_]) -> None:
        """Drops all but these pairs of rows."""
        self.route, self.bin = self.route[pairs], self.bin[pairs]

    def chance(self, routes: Rows) -> Counts:
        """Returns the share of all pairs of rows that is on each of these routes, at each gap."""
        if len(new := routes[~self._is_counted[routes]]):
            counts = count_all_pairs(self._cameras, self._times, self.routes[new], self.bins)
            self._chance[new], self._is_counted[new] = counts / self.sizes.sum(), True
        return self._chance[routes]

    def histogram(self, routes: Rows, weights: Values, fold: Rows | int, folds: int) -> Counts:
        """Sums the pairs' weights by fold, by place in `routes` and by gap."""
        places, shape = self.places_in(routes), (folds, len(routes), len(self.bins))
        cells = (fold * shape[1] + places) * shape[2] + self.bin
        sums = np.bincount(cells[places >= 0], weights[places >= 0], np.prod(shape))
        return sums.astype(np.float32).reshape(shape)

    def places_in(self, routes: Rows) -> Rows:
        """Returns where each pair's route is in `routes`, or -1."""
        places = np.full(len(self.routes), -1)
        places[routes] = np.arange(len(routes))
        return places[self.route]


class GapRatios(NamedTuple):
    """The two factors of P(route, gap | one vehicle) / P(route, gap).

    A fold's factors come from the other folds' matches, so that no pair vouches for itself.

    Attributes:
        of_route: By fold and route.
        busy: The routes whose gaps are modelled. For the others, the gap's factor is 1.
        of_gap: By fold, busy route and gap.
        matches: The matches that were counted, in the same shape.
    """

    of_route: Values
    busy: Rows
    of_gap: Counts
    matches: Counts

    def of_own_gaps(self, timed: TimedPairs, fold: Rows) -> Counts:
        """Returns each pair's factor for its gap."""
        places = timed.places_in(self.busy)
        return np.where(places < 0, 1, self.of_gap[fold, places, timed.bin])


def held_out_ratios(timed: TimedPairs, weights: Values, fold: Rows) -> GapRatios:
    """Divides the matches seen by those due by chance, from the coarsest smoothing to the finest.

    Every estimate starts from 1, so a route with few sightings gives no evidence either way.

    Args:
        timed: The candidate pairs.
        weights: How likely each is to be a match.
        fold: Each one's fold, below `FOLDS`.
    """
    prior, count = _PRIOR_MATCHES, len(timed.routes)
    own = np.bincount(fold * count + timed.route, weights, FOLDS * count).reshape(FOLDS, count)
    seen = np.maximum(own.sum(axis=0) - own, 0)
    totals = seen.sum(axis=1, keepdims=True)
    of_route = (seen + prior) / (totals * timed.sizes / timed.sizes.sum() + prior)

    busy = np.sort(np.argsort(-own.sum(axis=0), kind="stable")[:_BUSIEST_ROUTES])
    matches, chances = timed.histogram(busy, weights, fold, FOLDS), timed.chance(busy)
    smoothings = [timed.bins.smoothing(width) for width in WIDTHS_IN_BINS]
    of_gap, due = np.empty_like(matches), totals.astype(np.float32)[..., None]
    for start in range(0, len(busy), _ROUTES_AT_ONCE):
        span = slice(start, start + _ROUTES_AT_ONCE)
        others = np.maximum(matches[:, span].sum(axis=0) - matches[:, span], 0)
        ratio, chance = of_route[:, busy[span], None].astype(np.float32), chances[span]
        for smoothing in smoothings:
            nearby = (others.reshape(-1, len(smoothing)) @ smoothing).reshape(others.shape)
            ratio = (nearby + prior) / (due * (chance @ smoothing) + prior / ratio)
        # Each level counts the same matches again, which alone would lift the mean above 1.
        mean = (ratio * chance).sum(axis=2, keepdims=True) / chance.sum(axis=1, keepdims=True)
        of_gap[:, span] = ratio / mean
    return GapRatios(of_route, busy, of_gap, matches)


def log_ratios(timed: TimedPairs, weights: Values, fold: Rows) -> Values:
    """Returns the log-odds that each pair's own route and gap add."""
    ratios = held_out_ratios(timed, weights, fold)
    return np.log(ratios.of_route[fold, timed.route] * ratios.of_own_gaps(timed, fold))

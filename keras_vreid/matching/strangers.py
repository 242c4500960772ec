"""How alike different vehicles look at a site: the null distribution of a pair's score."""

from typing import Literal

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows

Among = Literal["any camera", "other cameras", "own camera"]

_REFERENCES, _NEAREST = 1500, 48
# A track's level is the mean cosine of its nearest strangers, between these ranks.
_LEVEL_RANKS = 4, 12
# The tail starts where each track has this many strangers above it, and needs this many pairs.
_STRANGERS_IN_TAIL, _FEWEST_IN_TAIL = 2, 50
# Two cameras' own spread is trusted halfway once it is from this many pairs.
_PAIRS_FOR_HALF_TRUST = 2000


class Strangers:
    """Scores pairs of tracks so that one score is equally rare among any two strangers.

    A cosine is divided by the spread of its two cameras' cosines. Then the two tracks' mean level
    is subtracted, as a cosine means less between white saloons than between yellow buses.

    Args:
        units: The tracks' unit vectors.
        cameras: Each track's camera, from 0.
        among: Which pairs of tracks are to be scored.

    Attributes:
        levels: Each track's level. `fit` sets it.
        step: The rise in score that makes a stranger e times as rare. `fit` sets it.
    """

    def __init__(self, units: Vectors, cameras: Rows, among: Among) -> None:
        self._cameras, self._among = cameras, among
        # At random, as an even stride could fall in step with the cameras.
        sampled = np.sort(np.random.default_rng(0).permutation(len(units))[:_REFERENCES])
        self._references, references = sampled, units[sampled]
        cosines, is_pair = references @ references.T, self._is_pair(sampled)
        self._spreads = _spreads(np.abs(cosines), is_pair, cameras[sampled], cameras.max() + 1)
        places = np.stack(np.nonzero(np.triu(is_pair)))
        self._pairs = sampled[places]
        self._cosines = cosines[tuple(places)] / self.spreads(self._pairs)
        self._nearest, self._nearest_cosines = self._find_nearest(units, references)
        self._tail_size = _STRANGERS_IN_TAIL * len(sampled) ** 2 / len(units)

    def spreads(self, pairs: Rows) -> Vectors:
        """Returns what the cosine of each pair of tracks is to be divided by."""
        return self._spreads[tuple(self._cameras[pairs])]

    def fit(self, vehicles: Rows) -> None:
        """Learns from the pairs of tracks that are of different `vehicles`."""
        is_other = (vehicles[self._nearest] != vehicles[:, None]) & (
            self._nearest_cosines > -np.inf
        )
        ranks = is_other.cumsum(axis=1)
        last = np.minimum(ranks[:, -1:], _LEVEL_RANKS[1])
        used = is_other & (ranks > last * _LEVEL_RANKS[0] // _LEVEL_RANKS[1]) & (ranks <= last)
        counts = used.sum(axis=1)
        self.levels = np.where(used, self._nearest_cosines, 0).sum(axis=1) / np.maximum(counts, 1)
        self.levels[counts == 0] = np.median(self.levels)

        is_apart = vehicles[self._pairs[0]] != vehicles[self._pairs[1]]
        scores = (self._cosines - self.levels[self._pairs].mean(axis=0))[is_apart]
        # Two imaginary strangers keep a tiny site from seeming sure of anything.
        scores = np.sort(np.append(scores, [-1, 1]))[::-1]
        start = min(max(self._tail_size, _FEWEST_IN_TAIL), len(scores) / 8)
        ranks = start * 2.0 ** np.arange(int(np.log2(len(scores) / start)) + 1)
        knots = np.interp(ranks - 0.5, np.arange(len(scores)), scores)
        knots -= 1e-3 * np.arange(len(knots))
        self._origin, self.step = knots[0], (knots[0] - knots[2]) / np.log(4)
        edges, shares = self.surprise(knots), ranks / len(scores)
        self._middles = np.append(0, (edges[:-1] + edges[1:]) / 2)[::-1]
        self._log_densities = np.log(np.append(shares[0], -np.diff(shares) / np.diff(edges)))[::-1]

    def surprise(self, scores: Values) -> Values:
        """Measures scores in steps from the start of the tail."""
        return (scores - self._origin) / self.step

    def log_density(self, surprise: Values) -> Values:
        """Returns how common each surprise is among strangers.

        The tail holds the matches too, so it cannot be counted. It is taken to fall exponentially.
        On real crops it falls that fast or faster.
        """
        return np.interp(surprise, self._middles, self._log_densities) - np.maximum(surprise, 0)

    def _is_pair(self, rows: Rows) -> np.ndarray:
        is_pair = rows[:, None] != self._references
        if self._among != "any camera":
            is_own = self._cameras[rows, None] == self._cameras[self._references]
            is_pair &= is_own == (self._among == "own camera")
        return is_pair

    def _find_nearest(self, units: Vectors, references: Vectors) -> tuple[Rows, Vectors]:
        """Returns each track's nearest references, best first, and their scaled cosines."""
        count, found = min(_NEAREST, len(references)), []
        spreads = self._spreads[:, self._cameras[self._references]]
        for rows in np.array_split(np.arange(len(units)), len(units) // 1024 + 1):
            cosines = units[rows] @ references.T / spreads[self._cameras[rows]]
            np.putmask(cosines, ~self._is_pair(rows), -np.inf)
            nearest = np.argpartition(cosines, -count, axis=1)[:, -count:]
            best = np.take_along_axis(cosines, nearest, axis=1)
            order = np.argsort(-best, axis=1)
            found.append([np.take_along_axis(each, order, axis=1) for each in (nearest, best)])
        nearest, best = map(np.concatenate, zip(*found, strict=True))
        return self._references[nearest], best


def _spreads(sizes: Vectors, is_pair: np.ndarray, cameras: Rows, count: int) -> Vectors:
    """Returns the mean of `sizes` for each two cameras, shrunk towards that of similar pairs."""
    # Matches are among the pairs, and a parked car's are many, so large values are clipped.
    sizes = np.minimum(sizes, 3 * np.median(sizes))
    members = (cameras == np.arange(count)[:, None]).astype(np.float32)
    totals, pairs = (members @ each @ members.T for each in (sizes * is_pair, is_pair))

    def shrunk(total: Vectors, number: Vectors, prior: Vectors | float) -> Vectors:
        return (total + _PAIRS_FOR_HALF_TRUST * prior) / (number + _PAIRS_FOR_HALF_TRUST)

    is_own, overall = np.eye(count, dtype=bool), max(totals.sum() / max(pairs.sum(), 1), 1e-3)
    own, other = (shrunk(totals[x].sum(), pairs[x].sum(), overall) for x in (is_own, ~is_own))
    return shrunk(totals, pairs, np.where(is_own, own, other)).astype(np.float32)

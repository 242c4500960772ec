"""How much likelier a pair's looks are for one vehicle than for two strangers."""

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.chains import Chains
from keras_vreid.matching.logistic import Values, logistic_log_density
from keras_vreid.matching.neighbours import Rows, paired_cosines
from keras_vreid.matching.strangers import Strangers

# The prior for the matches' surprise: its mean and deviation, and its weight in matches.
_MEAN, _DEVIATION, _PRIOR_MATCHES = 5.0, 3.0, 2
# This share of matches has a blurred or badly cut crop, and varies this many times as much.
_ODD_CROPS, _ODD_WIDTH = 0.03, 3


class Looks:
    """The scores of candidate pairs, and a model of the matches among them.

    Args:
        strangers: The site's null distribution, already fitted.
        cameras: Each track's camera.
        pairs: Shape (2, pairs).
        cosines: The pairs' own.
    """

    def __init__(self, strangers: Strangers, cameras: Rows, pairs: Rows, cosines: Vectors) -> None:
        self._strangers, self.pairs = strangers, pairs
        self._scaled = cosines / strangers.spreads(pairs)
        self._levels = strangers.levels[pairs].mean(axis=0)
        self._expected: Values = np.full(len(cosines), np.nan)
        self._is_own = cameras[pairs[0]] == cameras[pairs[1]]

    def keep(self, pairs: np.ndarray) -> None:
        """Drops all but these pairs."""
        self.pairs, self._is_own = self.pairs[:, pairs], self._is_own[pairs]
        self._scaled, self._levels = self._scaled[pairs], self._levels[pairs]
        self._expected = self._expected[pairs]

    def refit(self, vehicles: Rows, units: Vectors, chains: Chains | None) -> None:
        """Fits the strangers again. With `chains`, a score is a mean over both sides' sightings."""
        self._strangers.fit(vehicles)
        levels = self._strangers.levels
        past, future = chains.means(levels) if chains else (levels, levels)
        # Half steps, as a false link weakens its neighbours, and they would all flip at once.
        self._levels = (self._levels + (past[self.pairs[0]] + future[self.pairs[1]]) / 2) / 2
        if chains:
            past, future = chains.means(units)
            means = paired_cosines(past, self.pairs[0], self.pairs[1], future)
            spreads = self._strangers.spreads(self.pairs)
            self._scaled = (self._scaled + means / spreads) / 2
            # A twin is very like a vehicle, and yet less so than that vehicle's own sightings are.
            self._expected = chains.own_cosines(past, future, self.pairs) / spreads

    def first_log_odds(self) -> Values:
        """Starts hopefully, with a typical track's best candidate about an even bet."""
        surprise = self._strangers.surprise(self._scaled - self._levels)
        best = np.full(self.pairs.max() + 1, -np.inf)
        for end in self.pairs:
            np.maximum.at(best, end, surprise)
        return 2 * (surprise - np.median(best[np.isfinite(best)])) - 1

    def log_ratios(self, weights: Values) -> Values:
        """Returns the log-odds that each pair's looks add, given how likely each is to match."""
        surprise = self._strangers.surprise(self._scaled - self._levels)
        clues = np.stack([-self._levels, np.nan_to_num(self._expected)]) / self._strangers.step
        kinds = 2 * self._is_own + np.isnan(self._expected)
        ratios = -self._strangers.log_density(surprise)
        for kind in (kinds == number for number in range(4)):
            ratios[kind] += _log_density_of_matches(surprise[kind], clues[:, kind], weights[kind])
        return ratios


def _log_density_of_matches(surprise: Values, clues: Values, weights: Values) -> Values:
    """Fits a distribution whose mean rises with each row of `clues`, and evaluates it."""
    total = weights.sum() + _PRIOR_MATCHES
    errors = surprise - (weights @ surprise + _PRIOR_MATCHES * _MEAN) / total
    clues = clues - (clues @ weights)[:, None] / max(weights.sum(), 1e-12)
    weighted = clues * weights
    slopes = np.linalg.solve(weighted @ clues.T + _PRIOR_MATCHES * np.eye(2), weighted @ errors)
    errors -= slopes.clip(0, 1) @ clues
    variance = (weights @ errors**2 + _PRIOR_MATCHES * _DEVIATION**2) / total
    # Above the mean the density is held, so that more alike is never less likely.
    errors, scale = np.minimum(errors, 0), np.sqrt(3 * variance) / np.pi
    usual, odd = (logistic_log_density(errors, width * scale) for width in (1, _ODD_WIDTH))
    return np.logaddexp(usual, odd + np.log(_ODD_CROPS))

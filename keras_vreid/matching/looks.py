"""How much likelier a pair's looks are for one vehicle than for two strangers."""

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.chains import Chains
from keras_vreid.matching.logistic import Values, logistic_log_density
from keras_vreid.matching.neighbours import Rows, paired_cosines
from keras_vreid.matching.strangers import Strangers

# The prior for the matches' surprise: its mean and deviation, and its weight in matches.
_MEAN, _DEVIATION, _PRIOR_MATCHES = 5.0, 3.0, 2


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
        self._is_own = cameras[pairs[0]] == cameras[pairs[1]]

    def keep(self, pairs: np.ndarray) -> None:
        """Drops all but these pairs."""
        self.pairs, self._is_own = self.pairs[:, pairs], self._is_own[pairs]
        self._scaled, self._levels = self._scaled[pairs], self._levels[pairs]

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
            self._scaled = (self._scaled + means / self._strangers.spreads(self.pairs)) / 2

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
        levels = self._levels / self._strangers.step
        ratios = -self._strangers.log_density(surprise)
        for kind in (self._is_own, ~self._is_own):
            ratios[kind] += _log_density_of_matches(surprise[kind], levels[kind], weights[kind])
        return ratios


def _log_density_of_matches(surprise: Values, levels: Values, weights: Values) -> Values:
    """Fits a distribution whose mean depends on the pair's level, and evaluates it."""
    total = weights.sum() + _PRIOR_MATCHES
    errors = surprise - (weights @ surprise + _PRIOR_MATCHES * _MEAN) / total
    # Where a match's cosine owes nothing to the level, its surprise falls one for one with it.
    levels = levels - weights @ levels / max(weights.sum(), 1e-12)
    slope = (weights * levels) @ errors / (weights @ levels**2 + _PRIOR_MATCHES)
    errors -= np.clip(slope, -1, 0) * levels
    variance = (weights @ errors**2 + _PRIOR_MATCHES * _DEVIATION**2) / total
    # Above the mean the density is held, so that more alike is never less likely.
    return logistic_log_density(np.minimum(errors, 0), np.sqrt(3 * variance) / np.pi)

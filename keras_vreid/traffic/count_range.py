"""The fewest and the most vehicles that a site's evidence allows.

The links found are the upper part of a distribution of log-odds, cut off at zero. Its shape says
how many true links fell below the cut. Where it does not settle that, cameras cannot be compared,
and the vehicles of one group may all be among another's.
"""

from typing import NamedTuple

import numpy as np

from keras_vreid.matching.answers import Answers, components
from keras_vreid.matching.logistic import Values, log_sigmoid, logistic_log_density, sigmoid
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.pairing import ScoredPairs
from keras_vreid.traffic.joining import DOUBT_FACTOR, Links

# Each end of the range is wrong this often, by the model.
_RISK, _DRAWS = 0.05, 2000
# The least match rate of a route that joins two cameras, and the least doubt about any link.
_LEAST_RATE, _LEAST_DOUBT = 0.1, 0.002
# The logistic distributions that are tried, and the bins of log-odds that they are fitted to.
_MEANS, _SCALES = (
    grid.ravel() for grid in np.meshgrid(np.arange(-6, 24, 0.25), np.geomspace(0.5, 6, 16))
)
_BINS = np.arange(0.125, 25, 0.25)
_LOG_RECALLS = log_sigmoid(_MEANS / _SCALES)
_LOG_DENSITIES = logistic_log_density(_BINS[:, None] - _MEANS, _SCALES) - _LOG_RECALLS
# About even in the recall, as most of the grid has a recall near 1.
_LOG_PRIORS = logistic_log_density(np.minimum(_MEANS / _SCALES, 4), 1) - np.log(_SCALES)


class CountRange(NamedTuple):
    """`groups` numbers each camera. Cameras whose matches are mostly found share a number."""

    fewest: int
    most: int
    groups: Rows


def count_range(
    pairs: ScoredPairs, chosen: Links, count: int, cameras: Rows, answers: Answers
) -> CountRange:
    """Returns a range that holds `count`, the number of vehicles as they were linked.

    Args:
        pairs: The candidate pairs of tracks.
        chosen: The links among them.
        count: The number of vehicles, with the links that were made.
        cameras: Each track's camera.
        answers: What is known of the tracks.
    """
    links, rng = pairs.take(chosen.likely), np.random.default_rng(0)
    vehicles = answers.with_links(links.first, links.second)
    ends = np.sort(cameras[np.stack(links[:2])], axis=0)
    routes, route = np.unique(ends, axis=1, return_inverse=True)
    posteriors = _posteriors(links, route.ravel(), routes.shape[1])
    is_mostly_found = posteriors @ (np.log(0.5) > _LOG_RECALLS) < 2 * _RISK
    # A few striking vehicles can be matched anywhere, and say nothing of the ordinary ones.
    quieter = np.bincount(cameras)[routes].min(axis=0)
    is_mostly_found &= np.bincount(route.ravel(), minlength=len(quieter)) >= _LEAST_RATE * quieter
    groups = components(routes[:, is_mostly_found], cameras.max() + 1)

    fewest = len(np.unique(answers.groups[answers.is_named]))
    seen = np.bincount(np.unique(np.stack([groups[cameras], vehicles]), axis=1)[0])
    of_link = np.where(groups[ends[0]] == groups[ends[1]], groups[ends[0]], -1)
    for group in np.argsort(-seen):
        if seen[group] > fewest:
            own = links.take(of_link == group)
            fewest = max(fewest, int(seen[group] - _most_missed(own, rng)))

    false = rng.poisson(_errors(pairs.probability[chosen.made]), _DRAWS)
    most = count + min(int(np.quantile(false, 1 - _RISK)), len(chosen.made))
    return CountRange(int(np.clip(fewest, 1, count)), most, groups)


def _errors(probability: Values) -> float:
    return float(DOUBT_FACTOR * (1 - probability).clip(_LEAST_DOUBT).sum())


def _posteriors(links: ScoredPairs, sets: Rows, count: int) -> Values:
    """Weighs each of the distributions that are tried, for each set of links."""
    bins = np.minimum(links.log_odds / (2 * _BINS[0]), len(_BINS) - 1).astype(int)
    counts = np.bincount(sets * len(_BINS) + bins, links.probability, count * len(_BINS))
    log_weights = counts.reshape(count, len(_BINS)) @ _LOG_DENSITIES + _LOG_PRIORS
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _most_missed(links: ScoredPairs, rng: np.random.Generator) -> float:
    """Bounds how many more true links there are than were found."""
    if not len(probability := links.probability):
        return 0
    posterior = _posteriors(links, np.zeros(len(probability), int), 1)[0]
    recalls = sigmoid(_MEANS / _SCALES)[rng.choice(len(posterior), _DRAWS, p=posterior)]
    # A match with a very poor crop is never a candidate, and leaves no trace in the distribution.
    # Such matches are commoner where the links that were found are doubtful.
    unseen = _errors(probability)
    missed = rng.negative_binomial(probability.sum(), recalls) + rng.poisson(unseen, _DRAWS)
    return float(np.quantile(missed, 1 - _RISK))

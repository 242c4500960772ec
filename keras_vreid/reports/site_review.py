"""Chooses what the site page offers for review: the pairs, their order and the audit's sample."""

from typing import NamedTuple

import numpy as np

from keras_vreid.matching.neighbours import Rows, ranks_in_groups
from keras_vreid.traffic.linking import Linking
from keras_vreid.traffic.review import review_order

# Far more than a person will answer, and light enough for a browser. Every link is kept.
MAX_DOUBTFUL, MAX_OTHER_PAIRS, MAX_AUDITED = 20_000, 150_000, 1000
# A track's likeliest partners in each direction: the one on show, and four others.
_CANDIDATES = 5
# The audit's first links and the first doubtful pairs are the ones that surely get looked at.
_AUDITED_FIRST, _DOUBTFUL_FIRST = 200, 500


class Offer(NamedTuple):
    """The pairs that a page holds.

    Attributes:
        pairs: Places in `linking.pairs`. The doubtful ones come first, in `review_order`.
        doubtful: How many those are.
        audit: A uniform random sample of the links made, in random order, as places in `pairs`.
        tracks: Every track, those that most need a picture first.
    """

    pairs: Rows
    doubtful: int
    audit: Rows
    tracks: Rows


def offer_for_review(linking: Linking, seed: int) -> Offer:
    """`seed` draws the audit's sample, which depends on nothing but which links were made."""
    first, second, probability = linking.pairs[:3]
    doubtful, links = review_order(linking)[:MAX_DOUBTFUL], np.flatnonzero(linking.is_linked)
    sample = np.random.default_rng(seed).permutation(links)[:MAX_AUDITED]
    early = np.concatenate([sample[:_AUDITED_FIRST], doubtful[:_DOUBTFUL_FIRST]])

    def candidates(among: Rows, *ends: Rows) -> Rows:
        among = among[np.argsort(-probability[among], kind="stable")]
        return among[np.min([ranks_in_groups(end[among]) for end in ends], axis=0) < _CANDIDATES]

    beside_early = np.concatenate(
        [candidates(np.flatnonzero(np.isin(end, end[early])), end) for end in (first, second)]
    )
    likeliest = np.arange(len(first))
    if len(first) > MAX_OTHER_PAIRS:
        likeliest = np.argpartition(-probability, MAX_OTHER_PAIRS)[:MAX_OTHER_PAIRS]
    pairs = _distinct(doubtful, links, beside_early, candidates(likeliest, first, second))
    place = np.zeros(len(first), int)
    place[pairs] = np.arange(len(pairs))

    pictured = np.concatenate([early, sample, beside_early])
    ends = np.column_stack([first[pictured], second[pictured]]).ravel()
    by_vehicle = np.argsort(linking.of_track, kind="stable")
    return Offer(pairs, len(doubtful), place[sample], _distinct(ends, by_vehicle))


def _distinct(*parts: Rows) -> Rows:
    joined = np.concatenate(parts)
    return joined[np.sort(np.unique(joined, return_index=True)[1])]

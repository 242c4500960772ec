"""Which pairs of tracks a person should check first."""

import numpy as np

from keras_vreid.matching.neighbours import Rows
from keras_vreid.traffic.linking import Linking


def review_order(linking: Linking) -> Rows:
    """Returns places in `linking.pairs`, first those whose answer should remove the most errors.

    They include pairs that were not linked, and none that a person has decided.
    """
    first, second, probability = linking.pairs
    sizes = np.bincount(linking.of_track)[linking.of_track]
    is_open = linking.is_linked | (linking.of_track[first] != linking.of_track[second])
    wrong = np.where(linking.is_linked, 1 - probability, probability)
    places = np.flatnonzero(is_open & (wrong > 0))
    gains = wrong * np.where(linking.is_linked, sizes[first] ** 2 / 4, sizes[first] * sizes[second])
    return places[np.argsort(-gains[places], kind="stable")]

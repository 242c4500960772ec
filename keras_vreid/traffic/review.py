"""Which pairs of tracks a person should check first."""

import numpy as np

from keras_vreid.matching.neighbours import Rows, ranks_in_groups
from keras_vreid.traffic.linking import Linking


def review_order(linking: Linking) -> Rows:
    """Returns places in `linking.pairs`, first those whose answer should remove the most errors.

    An error is two tracks that are wrongly together or wrongly apart. The pairs are the links that
    were made, and the likeliest pair between each two vehicles. None has been decided already.
    """
    (first, second, probability, _), vehicles = linking.pairs, linking.of_track
    sizes = np.bincount(vehicles)[vehicles]
    is_offered = linking.is_linked.copy()
    order = np.argsort(-probability, kind="stable")
    low, high = np.sort(vehicles[np.stack([first, second])[:, order]], axis=0)
    is_offered[order[np.unique(low * len(vehicles) + high, return_index=True)[1]]] = True
    is_offered &= linking.is_linked | (vehicles[first] != vehicles[second])
    # Cutting a link parts a vehicle's tracks up to there from its later ones.
    up_to = ranks_in_groups(vehicles)[np.minimum(first, second)] + 1
    of_cut = (1 - probability) * up_to * (sizes[first] - up_to)
    gains = np.where(linking.is_linked, of_cut, probability * sizes[first] * sizes[second])
    places = np.flatnonzero(is_offered)
    return places[np.argsort(-gains[places], kind="stable")]

"""Finds tracks that repeat an earlier one's pictures exactly, as when a feed repeats a clip."""

import numpy as np

from keras_vreid.matching.neighbours import Rows, paired_cosines
from keras_vreid.matching.tracks import Tracks

# Two embeddings of one image differ by rounding alone. A parked car's frames differ far more.
_SAME_IMAGE = 1 - 1e-5


def originals(tracks: Tracks) -> Rows:
    """Returns, for each track, the first of its copies on its camera. For most, that is itself."""
    direction = np.random.default_rng(0).standard_normal(tracks.vectors.shape[1], np.float32)
    order = np.argsort(tracks.vectors @ direction, kind="stable")
    is_new = np.r_[True, paired_cosines(tracks.vectors, order[:-1], order[1:]) < _SAME_IMAGE]
    starts, runs = np.flatnonzero(is_new), np.cumsum(is_new) - 1
    first = np.empty_like(order)
    first[order] = np.minimum.reduceat(order, starts)[runs]
    # Equal embeddings on several cameras are not from one image, so none of them is a copy.
    is_copy = ~np.isin(first, first[tracks.cameras != tracks.cameras[first]])
    # Nor does a feed repeat a vehicle while it is still in view.
    is_copy &= ~((tracks.starts > tracks.starts[first]) & (tracks.starts <= tracks.ends[first]))
    return np.where(is_copy, first, np.arange(len(first)))

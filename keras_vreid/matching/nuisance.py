"""The directions in which one vehicle's embeddings differ from camera to camera."""

from typing import NamedTuple

import numpy as np

from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.similarity import Vectors

_MOST_DIRECTIONS = 256
# A camera's offset is trusted halfway after this many matches.
_MATCHES_FOR_HALF_TRUST = 2.0
# What is left after the cameras' offsets is partly noise, so it counts this many times less.
_RESIDUAL_DISCOUNT = 3.0


class Nuisance(NamedTuple):
    """Orthonormal `directions` as rows, and the share of each that is to be removed."""

    directions: Vectors
    shares: Vectors

    def remove_from(self, vectors: Vectors) -> Vectors:
        return np.asarray(vectors - (vectors @ self.directions.T * self.shares) @ self.directions)


def find_nuisance(units: Vectors, cameras: Rows, first: Rows, second: Rows) -> Nuisance:
    """Learns from matched pairs, not from the cameras' means.

    A mean also holds what a camera sees: where it sees only trucks, that is being a truck.
    """
    differences, places = units[first] - units[second], np.arange(len(first))
    sides = np.zeros((len(first), cameras.max() + 1), np.float32)
    sides[places, cameras[first]], sides[places, cameras[second]] = 1, -1
    pull = _MATCHES_FOR_HALF_TRUST * np.eye(sides.shape[1], dtype=np.float32)
    offsets = sides @ np.linalg.solve(sides.T @ sides + pull, sides.T @ differences)
    residuals = differences - offsets
    rows = np.concatenate([offsets, residuals / np.float32(np.sqrt(_RESIDUAL_DISCOUNT))])
    # In these units, a direction's variance is a multiple of an average direction's noise.
    rows /= np.sqrt(len(first) * np.square(residuals).mean() + 1e-12)
    if len(rows) < rows.shape[1]:
        variances, mixes = np.linalg.eigh(rows @ rows.T)
        directions = mixes.T @ rows / np.sqrt(variances.clip(1e-6))[:, None]
    else:
        variances, columns = np.linalg.eigh(rows.T @ rows)
        directions = columns.T
    kept = np.flatnonzero(variances > 0.1)[-_MOST_DIRECTIONS:]
    return Nuisance(directions[kept], 1 - 1 / np.sqrt(1 + variances[kept]))

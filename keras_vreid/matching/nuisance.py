"""The directions in which one vehicle's embeddings differ from camera to camera."""

from typing import NamedTuple

import numpy as np

from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.similarity import Vectors

_MOST_DIRECTIONS = 256
# A camera's offset is trusted halfway after this many matches.
_MATCHES_FOR_HALF_TRUST = 2.0
# What is left after the cameras' offsets is partly noise, so its variance gets a smaller weight.
# That is least where the offsets are small: the model then knows such cameras already.
_RESIDUAL_WEIGHTS, _WEIGHT_PER_OFFSET = (0.1, 1 / 3), 1.5
# In a few matches, what is left is mostly those vehicles' own marks.
_MATCHES_FOR_HALF_WEIGHT = 100


class Projection(NamedTuple):
    """Orthonormal `directions` as rows, and the share of each that is to be removed."""

    directions: Vectors
    shares: Vectors

    def remove_from(self, vectors: Vectors) -> Vectors:
        return np.asarray(vectors - (vectors @ self.directions.T * self.shares) @ self.directions)


class Nuisance(NamedTuple):
    """Two projections, to be removed in this order.

    Attributes:
        offsets: The few directions that tell the cameras apart. Other cameras need them little.
        residual: The many in which matches still differ, such as colour at night. Under other
            cameras, those may be what tells vehicles apart.
    """

    offsets: Projection
    residual: Projection

    def remove_from(self, vectors: Vectors) -> Vectors:
        return self.residual.remove_from(self.offsets.remove_from(vectors))


def find_nuisance(units: Vectors, cameras: Rows, first: Rows, second: Rows) -> Nuisance:
    """Learns from matched pairs, not from the cameras' means.

    A mean also holds what a camera sees: where it sees only trucks, that is being a truck.
    """
    differences, places = units[first] - units[second], np.arange(len(first))
    sides = np.zeros((len(first), cameras.max() + 1), np.float32)
    sides[places, cameras[first]], sides[places, cameras[second]] = 1, -1
    pull = _MATCHES_FOR_HALF_TRUST * np.eye(sides.shape[1], dtype=np.float32)
    of_camera = np.linalg.solve(sides.T @ sides + pull, sides.T @ differences)
    residuals = differences - sides @ of_camera
    # In these units, a direction's variance is a multiple of an average direction's noise.
    noise = np.sqrt(len(first) * np.square(residuals).mean() + 1e-12)
    # A row for each camera has the same variances as a row for each match.
    rows = np.linalg.qr(sides, mode="r") @ of_camera / noise
    offsets, offset_per_residual = _whitening(rows), np.square(rows).sum() / rows.shape[1]
    weight = float(np.clip(_WEIGHT_PER_OFFSET * offset_per_residual, *_RESIDUAL_WEIGHTS))
    weight *= len(first) / (len(first) + _MATCHES_FOR_HALF_WEIGHT)
    return Nuisance(offsets, _whitening(offsets.remove_from(residuals) * (weight**0.5 / noise)))


def _whitening(rows: Vectors) -> Projection:
    """Shrinks each direction by as much as the rows vary along it."""
    if len(rows) < rows.shape[1]:
        variances, mixes = np.linalg.eigh(rows @ rows.T)
        directions = mixes.T @ rows / np.sqrt(variances.clip(1e-6))[:, None]
    else:
        variances, columns = np.linalg.eigh(rows.T @ rows)
        directions = columns.T
    kept = np.flatnonzero(variances > 0.1)[-_MOST_DIRECTIONS:]
    return Projection(directions[kept], 1 - 1 / np.sqrt(1 + variances[kept]))

"""Estimates how much to scale each direction of an embedding, so that one vehicle's views agree.

Each estimate is a square matrix that works on coordinates in a subspace of the embedding. What lies
outside the subspace is left as it is.
"""

from typing import NamedTuple

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.neighbours import Rows

_FOLDS = 5
# The shares of an estimate that held-out pairs must confirm for their own measurements to be used
# in full, and for the finer estimate from all pairs to be used instead.
_CONFIRMED_SHARES = (0.0, 0.35, 0.5)


class Differences(NamedTuple):
    """The differences within pairs of embeddings.

    Attributes:
        coordinates: Each difference, scaled to length 1, in the subspace.
        tracks: Shape (2, pairs). The tracks that each pair is from, which decide its fold.
        size: The embedding size.
    """

    coordinates: Vectors
    tracks: Rows
    size: int

    def log_covariance(self, kept: np.ndarray | slice, ridge: float) -> Vectors:
        rows = self.coordinates[kept]
        variances, axes = np.linalg.eigh(rows.T @ rows / max(1, len(rows)))
        return np.asarray((axes * self.log_variances(variances, ridge)) @ axes.T)

    def log_variances(self, variances: Vectors, ridge: float) -> Vectors:
        """Compares each variance with that outside the subspace. `ridge` is in mean variances."""
        outside = max(0, 1 - float(variances.sum())) / max(1, self.size - len(variances))
        return np.log((variances.clip(0) + ridge / self.size) / (outside + ridge / self.size))


def offset_removal(coordinates: Vectors, cameras: Rows, typical_variance: float) -> Vectors:
    """Shrinks the directions in which cameras' means differ. It takes centred rows, by camera.

    Subtracting the means instead would part a truck's two views where one camera sees only trucks.
    Shrinking treats both views alike, and costs only a few of many directions.
    """
    counts = np.bincount(cameras)
    sums = np.add.reduceat(coordinates, np.cumsum(counts) - counts)
    variances, axes = np.linalg.eigh((sums.T / counts) @ sums / counts.sum())
    return ((axes / (1 + variances / typical_variance)) @ axes.T).astype(np.float32)


def held_out_scaling(
    same: Differences, other: Differences | None, ridge: float, power: float
) -> Vectors:
    """Shrinks directions in which `same` varies more than `other`, and stretches the opposite.

    Pairs vary much along directions that were chosen from those very pairs. So each direction's
    variances are measured again, on pairs that were held out when it was chosen. False matches
    then differ no less than other look-alikes do, and change nothing.

    Args:
        same: Pairs that are taken to show one vehicle.
        other: Pairs of look-alikes. None stands for pairs that vary alike in every direction.
        ridge: Added to every variance, as a multiple of the mean variance.
        power: A direction is scaled by its ratio of variances to this power.
    """
    sides = [(1, same)] if other is None else [(1, same), (-1, other)]

    def directions(fold: int) -> tuple[Vectors, Vectors]:
        logs = [s * d.log_covariance((d.tracks % _FOLDS != fold).all(0), ridge) for s, d in sides]
        return np.linalg.eigh(np.sum(logs, axis=0))

    squares = np.zeros((len(sides), same.coordinates.shape[1]), np.float32)
    for fold in range(_FOLDS):
        axes = directions(fold)[1]
        for total, (_, pairs) in zip(squares, sides, strict=True):
            tested = pairs.coordinates[pairs.tracks[0] % _FOLDS == fold]
            total += np.square(tested @ axes).sum(axis=0) / len(pairs.coordinates)
    logs = [s * d.log_variances(total, ridge) for total, (s, d) in zip(squares, sides, strict=True)]
    held_out = rising_fit(np.sum(logs, axis=0))
    from_all, axes = directions(fold=-1)
    spread = from_all - from_all.mean()
    confirmed = held_out @ spread / (spread @ spread + 1e-12)
    log_ratios = np.interp(confirmed, _CONFIRMED_SHARES, (0, 1, 0)) * held_out
    log_ratios += np.interp(confirmed, _CONFIRMED_SHARES, (0, 0, 1)) * from_all
    return ((axes * np.exp(-power * log_ratios)) @ axes.T).astype(np.float32)


def rising_fit(values: Vectors) -> Vectors:
    """Returns the nearest sequence that never falls: isotonic regression, by its min-max form."""
    sums, places = np.r_[0, np.cumsum(values, dtype=np.float64)], np.arange(len(values))
    lengths = places - places[:, None] + 1
    means = (sums[1:] - sums[:-1, None]) / np.maximum(lengths, 1)
    lowest = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.where(lengths > 0, lowest, -np.inf).max(axis=0).astype(np.float32)

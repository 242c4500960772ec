"""Estimates how much to scale each direction of an embedding, so that one vehicle's views agree.

Each estimate is a square matrix that works on coordinates in a subspace of the embedding. What lies
outside the subspace is left as it is.
"""

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.site_sample import SiteSample
from keras_vreid.threads import in_order

_FOLDS = 5
# An offset is kept if matches show under the first share of it, and removed from the second up.
_SHARED_OFFSET = (0.75, 0.9)
# The shares of an estimate that held-out pairs must confirm for their own measurements to be used
# in full, and for the finer estimate from all pairs to be used instead.
_CONFIRMED_SHARES = (0.0, 0.42, 0.5)


class Differences:
    """The differences within pairs of embeddings.

    Args:
        coordinates: Each difference, scaled to length 1, in the subspace.
        tracks: Shape (2, pairs). The tracks that each pair is from, which decide its fold.
        size: The embedding size.
        ridge: Added to every variance, as a multiple of the mean variance.

    Attributes:
        log_covariance: The matrix logarithm of their covariance.
    """

    def __init__(self, coordinates: Vectors, tracks: Rows, size: int, ridge: float) -> None:
        self._coordinates, self._folds = coordinates, tracks % _FOLDS
        self._size, self._ridge = size, ridge / size
        self.log_covariance = self._log_covariance(coordinates)

    def log_covariance_without(self, fold: int) -> Vectors:
        return self._log_covariance(self._coordinates[(self._folds != fold).all(axis=0)])

    def held_out_log_variances(self, axes: list[Vectors]) -> Vectors:
        """Measures each fold's pairs along that fold's axes, and pools them by the axes' rank."""

        def squares(fold: int) -> Vectors:
            return np.square(self._coordinates[self._folds[0] == fold] @ axes[fold]).sum(axis=0)

        totals = np.sum(list(in_order(squares, range(_FOLDS))), axis=0)
        return self._log_variances(totals / len(self._coordinates))

    def _log_covariance(self, rows: Vectors) -> Vectors:
        variances, axes = np.linalg.eigh(rows.T @ rows / max(1, len(rows)))
        return np.asarray((axes * self._log_variances(variances)) @ axes.T)

    def _log_variances(self, variances: Vectors) -> Vectors:
        """Compares each variance with the mean variance outside the subspace."""
        outside = max(0, 1 - float(variances.sum())) / max(1, self._size - len(variances))
        return np.log((variances.clip(0) + self._ridge) / (outside + self._ridge))


def offset_removal(site: SiteSample, basis: Vectors, matches: Rows | None = None) -> Vectors:
    """Shrinks the directions in which cameras' means differ by more than chance.

    Means also differ where cameras see different traffic, such as trucks alone. Matched tracks do
    not share such a difference, so `matches`, of shape (2, pairs), spare its direction.
    """
    offsets = site.offsets @ basis
    variances, axes = np.linalg.eigh((offsets.T * site.counts) @ offsets / site.counts.sum())
    directions = basis @ axes.astype(np.float32)
    of_tracks, of_cameras = site.vectors @ directions, (site.offsets @ directions)[site.cameras]
    by_chance = (of_tracks - of_cameras).var(axis=0) * len(site.counts) / site.counts.sum()
    variances = (variances - by_chance).clip(0)
    removed = variances / (variances + site.vectors.var())
    if matches is not None:
        expected, found = np.subtract(*of_cameras[matches]), np.subtract(*of_tracks[matches])
        shared = (expected * found).sum(axis=0) / (np.square(expected).sum(axis=0) + 1e-12)
        removed *= np.interp(shared, _SHARED_OFFSET, (0, 1))
    return ((axes * (1 - removed)) @ axes.T).astype(np.float32)


class Contrast:
    """Shrinks directions in which `same` varies more than `other`, and stretches the opposite.

    Pairs vary much along directions that were chosen from those very pairs. So each direction's
    variances are measured again, on pairs that were held out when it was chosen. The less of the
    estimate those confirm, the weaker the scaling. False matches differ no less than other
    look-alikes do, and so change little.

    Args:
        same: Pairs that are taken to show one vehicle.
        other: Pairs of look-alikes. None stands for pairs that vary alike in every direction.
    """

    def __init__(self, same: Differences, other: Differences | None = None) -> None:
        def axes_without(fold: int) -> Vectors:
            of_other = other.log_covariance_without(fold) if other else 0
            return np.linalg.eigh(same.log_covariance_without(fold) - of_other)[1]

        axes = list(in_order(axes_without, range(_FOLDS)))
        measured = same.held_out_log_variances(axes)
        held_out = rising_fit(measured - (other.held_out_log_variances(axes) if other else 0))
        self._of_other = other.log_covariance if other else 0
        spread = np.linalg.eigvalsh(same.log_covariance - self._of_other)
        spread -= spread.mean()
        confirmed = held_out @ spread / (spread @ spread + 1e-12)
        self._held_out_part = np.interp(confirmed, _CONFIRMED_SHARES, (0, 1, 0)) * held_out
        self._weight_of_all = np.interp(confirmed, _CONFIRMED_SHARES, (0, 0, 1))

    def scaling(self, same: Differences, power: float = 1.0) -> Vectors:
        """Scales each direction by its ratio of variances to this power.

        `same` may be better pairs than the first. They were found with the help of a scaling, so
        they are no independent evidence, and the strength stays as it was measured.
        """
        from_all, axes = np.linalg.eigh(same.log_covariance - self._of_other)
        log_ratios = self._held_out_part + self._weight_of_all * from_all
        return ((axes * np.exp(-power * log_ratios)) @ axes.T).astype(np.float32)


def rising_fit(values: Vectors) -> Vectors:
    """Returns the nearest sequence that never falls: isotonic regression, by its min-max form."""
    sums, places = np.r_[0, np.cumsum(values, dtype=np.float64)], np.arange(len(values))
    lengths = places - places[:, None] + 1
    means = (sums[1:] - sums[:-1, None]) / np.maximum(lengths, 1)
    lowest = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.where(lengths > 0, lowest, -np.inf).max(axis=0).astype(np.float32)

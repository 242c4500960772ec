"""Site fit: removes from embeddings what differs between a site's cameras, without labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.numpy import load, save
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, as_vectors, principal_subspace, unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.formats import require_readable
from keras_vreid.matching.answers import Answers
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.nuisance import Contrast, Differences, offset_removal
from keras_vreid.matching.site_pairs import TrackComparison
from keras_vreid.matching.site_sample import SiteSample, sample_site
from keras_vreid.matching.tracks import cameras_and_times

SITE_FIT_FORMAT = 1
# Any fewer leave too little to hold out.
FEWEST_MATCHES = 20

# The fewest and most directions that are fitted. Fewer tracks support fewer.
_RANKS, _ROWS_PER_DIRECTION = (64, 384), 4
_LEAST_CHANGE, _ROUNDING, _FURTHER_ROUNDS = 0.02, 1e-4, 2
# Fewer matches get a larger ridge, so that none of them has much effect by itself.
_LEAST_RIDGE, _RIDGE_TIMES_MATCHES = 0.4, 200
_FRAME_RIDGE, _FRAME_POWER = 3.0, 0.5


@dataclass(frozen=True, eq=False)
class SiteFit:
    """A linear correction of unit embeddings, which needs no camera once it is fitted.

    Attributes:
        mean: Subtracted from every embedding.
        directions: Orthonormal rows, along which embeddings are then scaled.
        scales: The factor for each direction. All other directions keep their length.
        cameras: How many cameras it was fitted on.
        matches: How many pairs of tracks it learned from.
    """

    mean: Vectors
    directions: Vectors
    scales: Vectors
    cameras: int = 0
    matches: int = 0

    @classmethod
    def identity(cls, size: int, cameras: int = 0) -> "SiteFit":
        """Returns the fit that changes nothing, for embeddings of this size."""
        empty = np.zeros((0, size), np.float32)
        return cls(np.zeros(size, np.float32), empty, np.zeros(0, np.float32), cameras)

    @property
    def is_identity(self) -> bool:
        """Whether `apply` only normalizes."""
        return not (len(self.scales) or self.mean.any())

    def apply(self, vectors: ArrayLike) -> Vectors:
        """Returns fitted unit vectors of the same shape, (n, size). Zero rows stay zero."""
        units = unit_vectors(vectors)
        if units.shape[1] != len(self.mean):
            raise InputError(
                f"The site fit is for embeddings of size {len(self.mean)}. "
                f"Received size {units.shape[1]}. Use the model that it was fitted with."
            )
        if self.is_identity:
            return units
        np.subtract(units, self.mean, out=units, where=units.any(axis=1, keepdims=True))
        units += (units @ self.directions.T * (self.scales - 1)) @ self.directions
        return unit_vectors(units)

    def summary(self) -> str:
        """Says in one sentence what the fit does."""
        if self.is_identity:
            return (
                f"Site fit changed nothing, as it needs {FEWEST_MATCHES} pairs of vehicles "
                "that look alike on different cameras."
            )
        return (
            f"Site fit reduced the differences between {self.cameras} cameras, "
            f"learning from {self.matches:,} pairs of vehicles that look alike."
        )

    def to_bytes(self) -> bytes:
        """Returns the fit as a safetensors file, for `from_bytes`."""
        fields = {"format": SITE_FIT_FORMAT, **vars(self)}
        return save({name: np.array(value, order="C") for name, value in fields.items()})

    @classmethod
    def from_bytes(cls, stored: bytes) -> "SiteFit":
        try:
            fields = load(bytes(stored))
            require_readable("The site fit", int(fields["format"]), SITE_FIT_FORMAT)
            mean, scales = fields["mean"], fields["scales"]
            directions = fields["directions"].reshape(len(scales), len(mean))
            return cls(mean, directions, scales, int(fields["cameras"]), int(fields["matches"]))
        except InputError:
            raise
        except (SafetensorError, KeyError, ValueError, TypeError) as error:
            raise InputError(f"The stored site fit is damaged ({error}).") from error


def fit_site(
    embeddings: ArrayLike, sightings: Sightings, answers: Answers | None = None
) -> SiteFit:
    """Learns what differs between one vehicle's views at a site, from embeddings and cameras.

    It never reads `vehicle`, uses times and tracks where there are any, and leaves out rows that
    have no camera. With one camera, or too few likely matches, the fit changes nothing.

    Args:
        embeddings: A row for each sighting.
        sightings: Their order and their paths make no difference.
        answers: Which rows are known to be one vehicle, or not to be. `link` passes these on.

    Returns:
        The correction, to `apply` to any embeddings of the same model.
    """
    units = unit_vectors(as_vectors(embeddings, len(sightings)))
    names = cameras_and_times(sightings)[0]
    usable = (names != "") & units.any(axis=1)
    cameras, fitted = len(set(names[usable])), None
    if cameras > 1 and usable.sum() >= 2 * FEWEST_MATCHES:
        # On a busy machine, the threads of BLAS wait for each other in every small decomposition,
        # and take a hundred times as long as one does. Ours share out whole decompositions.
        with threadpool_limits(1, "blas"):
            site = sample_site(
                units if usable.all() else units[usable],
                sightings[usable],
                (answers or Answers.none(len(units)))[usable],
            )
            fitted = _fit_sample(site, cameras)
    return fitted or SiteFit.identity(units.shape[1], cameras)


def _fit_sample(site: SiteSample, cameras: int) -> SiteFit | None:
    if site.cameras[-1] == 0 or len(site.cameras) < 2 * FEWEST_MATCHES:
        return None
    if np.abs(site.vectors).max() < _ROUNDING:
        return None
    rows = np.concatenate([site.vectors, site.frame_offsets])
    basis = principal_subspace(rows, int(np.clip(len(rows) // _ROWS_PER_DIRECTION, *_RANKS)))
    if (fitted := _fit_transform(site, basis)) is None:
        return None
    transform, matches = fitted
    # A rotation changes no cosine, so only the left singular vectors are needed.
    axes, scales, _ = np.linalg.svd(transform)
    kept = np.abs(scales - 1) > _LEAST_CHANGE
    return SiteFit(site.mean, axes.T[kept] @ basis.T, scales[kept], cameras, matches)


def _fit_transform(site: SiteSample, basis: Vectors) -> tuple[Vectors, int] | None:
    """Returns a matrix for coordinates in `basis` and its number of matches, if there are enough.

    It shrinks the cameras' offsets, then what differs between a track's frames. Then it alternates
    between finding matches, and scaling by what tells them from look-alikes.
    """
    coordinates, size = site.vectors @ basis, len(basis)
    # The fit leaves all outside the subspace alone, so those parts are multiplied only once.
    outside = site.vectors - coordinates @ basis.T
    products = outside @ outside.T

    def compare(transform: Vectors) -> TrackComparison:
        inside = coordinates @ transform
        cosines = inside @ inside.T + products
        lengths = np.sqrt(cosines.diagonal().clip(1e-12))
        cosines /= lengths
        cosines /= lengths[:, None]
        return TrackComparison(cosines, site.cameras, site.answers)

    def differences(pairs: Rows, transform: Vectors) -> Differences:
        inside = np.subtract(*(coordinates @ transform)[pairs])
        squares = products.diagonal()[pairs].sum(axis=0) - 2 * products[pairs[0], pairs[1]]
        squares = squares.clip(1e-12) + np.square(inside).sum(axis=1)
        return Differences(inside / np.sqrt(squares)[:, None], pairs, size, ridge)

    of_frames = _frame_scaling(site, basis)
    first = compare(offset_removal(site, basis) @ of_frames)
    matches = first.matches(site.times)
    if matches.shape[1] < FEWEST_MATCHES:
        return None
    start = offset_removal(site, basis, matches) @ of_frames
    ridge = _LEAST_RIDGE + _RIDGE_TIMES_MATCHES / matches.shape[1]
    # Look-alikes are chosen once. Chosen again, they would undo the last round's scaling.
    look_alikes, same = differences(first.look_alikes(matches), start), differences(matches, start)
    contrast = Contrast(same, look_alikes)
    for _ in range(_FURTHER_ROUNDS):
        matches = compare(start @ contrast.scaling(same)).matches(site.times)
        same = differences(matches, start)
    return start @ contrast.scaling(same), matches.shape[1]


def _frame_scaling(site: SiteSample, basis: Vectors) -> Vectors:
    """Shrinks what differs between the frames of one track, such as distance and blur."""
    if len(np.unique(site.frame_tracks)) < FEWEST_MATCHES:
        return np.eye(basis.shape[1], dtype=np.float32)
    offsets, tracks = unit_vectors(site.frame_offsets) @ basis, np.stack([site.frame_tracks] * 2)
    frames = Differences(offsets, tracks, len(basis), _FRAME_RIDGE)
    return Contrast(frames).scaling(frames, _FRAME_POWER)

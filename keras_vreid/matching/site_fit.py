"""Site fit: removes from embeddings what differs between a site's cameras, without labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.numpy import load, save

from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.formats import require_readable
from keras_vreid.matching.similarity import Vectors, as_vectors, unit_vectors

SITE_FIT_FORMAT = 1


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
            return "Site fit changed nothing: it found no difference between cameras to remove."
        return f"Site fit removed what differs between {self.cameras} cameras."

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


def fit_site(embeddings: ArrayLike, sightings: Sightings) -> SiteFit:
    """Learns what differs between cameras. It never reads `vehicle`."""
    units = unit_vectors(as_vectors(embeddings, len(sightings)))
    names = [] if sightings.camera is None else sorted(set(sightings.camera) - {""})
    groups = [units[sightings.camera == name] for name in names]
    means = np.array([g.mean(axis=0, dtype=np.float64) for g in groups if len(g) >= 20], np.float32)
    if len(means) < 2:
        return SiteFit.identity(units.shape[1], len(names))
    mean = means.mean(axis=0)
    directions = np.linalg.svd(means - mean, full_matrices=False)[2][: min(len(means) - 1, 16)]
    return SiteFit(mean, directions, np.zeros(len(directions), np.float32), len(names))

"""`Embedded`: sightings with a unit vector for each row."""

from __future__ import annotations

import logging
import os
import posixpath
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from keras_vreid.data import embeddings_file, shards
from keras_vreid.data.labels import Labels
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.stamps import Stamps, changed_rows, stamp_images
from keras_vreid.data.vectors import Vectors, as_vectors, unit_vectors
from keras_vreid.errors import InputError

logger = logging.getLogger(__name__)


class Embedded:
    """Sightings, a unit vector for each, and the fingerprint of the model that made those.

    `load_embedded` makes one from whatever holds them.

    Args:
        embeddings: A row for each sighting. They are normalized.
        sightings: The rows, or only their paths.
        fingerprint: The model's, or None if it is not known.
        stamps: For stored embeddings, which images they were made from.

    Example:
        >>> Embedded([[3, 4], [0, 2]], ["a.jpg", "b.jpg"])[1:].embeddings
        array([[0., 1.]], dtype=float32)
    """

    def __init__(
        self,
        embeddings: ArrayLike,
        sightings: Sightings | Iterable[str],
        fingerprint: str | None = None,
        stamps: Stamps | None = None,
    ) -> None:
        self.sightings = sightings if isinstance(sightings, Sightings) else Sightings(sightings)
        vectors = as_vectors(embeddings, len(self.sightings))
        # Most come normalized, and a copy would double the memory.
        is_unit = (np.abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < 1e-5).all()
        self.embeddings: Vectors = vectors if is_unit else unit_vectors(vectors)
        self.fingerprint, self.stamps = fingerprint or None, stamps

    def __len__(self) -> int:
        return len(self.sightings)

    def __repr__(self) -> str:
        return f"<Embedded: {len(self)} rows of size {self.features}, model {self.fingerprint}>"

    def __getitem__(self, rows: slice | ArrayLike) -> Embedded:
        """Returns the rows picked by a slice, by indices or by a boolean mask."""
        picked = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        stamps = None if self.stamps is None else self.stamps[picked]
        return Embedded(self.embeddings[picked], self.sightings[picked], self.fingerprint, stamps)

    @property
    def paths(self) -> Labels:
        """Each row's image, as the data spells it."""
        return self.sightings.path

    @property
    def features(self) -> int:
        """The embedding size."""
        return self.embeddings.shape[1]

    @classmethod
    def read(cls, file: str | os.PathLike[str]) -> Embedded:
        """Reads an .npz file with `embeddings` and `paths`, a folder of shards, or one shard."""
        path = Path(file).expanduser()
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        is_shard = path.is_dir() or path.suffix == ".parquet"
        return cls(*(shards.read_shards if is_shard else embeddings_file.read)(path))

    def write(self, file: str | os.PathLike[str]) -> None:
        """Writes an .npz file. It replaces an earlier embeddings file, and no other."""
        with embeddings_file.output(file) as staging:
            self.write_to(staging)

    def write_to(self, staging: Path) -> None:
        stamps = stamp_images(self.sightings) if self.stamps is None else self.stamps
        embeddings_file.write(staging, self.embeddings, self.sightings, self.fingerprint, stamps)

    def require_model(self, fingerprint: str | None) -> None:
        """Refuses to be mixed with another model's embeddings."""
        if fingerprint and self.fingerprint not in (None, fingerprint):
            raise InputError(
                f"The embeddings are from model {self.fingerprint}, but the model given is "
                f"{fingerprint}. Use the same model, or embed the images again."
            )

    def for_rows(self, sightings: Sightings, *, skip_missing: bool = False) -> Embedded:
        """Returns these rows with their embeddings, found by path and checked by content."""
        is_same = np.array_equal(sightings.path, self.paths)
        rows = np.arange(len(self)) if is_same else self._rows_of(sightings)
        found = rows >= 0
        if not found.all():
            if not (skip_missing and found.any()):
                index = int(found.argmin())
                raise InputError(
                    f"{sightings.place(index)}: {sightings.path[index]} is not in the embeddings "
                    f"({np.sum(~found)} such row(s)). Their paths look like {list(self.paths[:1])}."
                )
            for path in sightings.path[~found]:
                logger.warning(f"Skipped: {path} is not in the embeddings.")
            sightings, rows = sightings[found], rows[found]
        stamps = None if self.stamps is None else self.stamps[rows]
        is_same_place = sightings.root.resolve() == self.sightings.root.resolve()
        if stamps is not None and (changed := changed_rows(sightings, stamps, is_same_place)):
            raise another_image(sightings, changed[0])
        is_whole = np.array_equal(rows, np.arange(len(self)))
        vectors = self.embeddings if is_whole else self.embeddings[rows]
        return Embedded(vectors, sightings, self.fingerprint, stamps)

    def _rows_of(self, sightings: Sightings) -> np.ndarray:
        """Matches paths as they are spelled or, failing that, as the files that they open."""
        row_of: dict[str, int] = {}
        for row, path in enumerate(self.paths):
            first = row_of.setdefault(_comparable(path), row)
            if first != row and not np.allclose(
                self.embeddings[first], self.embeddings[row], atol=1e-3
            ):
                raise InputError(f"The embeddings hold two different rows for {path}.")
        rows = np.array([row_of.get(_comparable(path), -1) for path in sightings.path], np.int64)
        if (rows < 0).any():
            row_of = {_comparable(self.sightings.file(row)): row for row in range(len(self))}
            for index in np.flatnonzero(rows < 0).tolist():
                rows[index] = row_of.get(_comparable(sightings.file(index)), -1)
        return rows


def another_image(sightings: Sightings, row: int) -> InputError:
    return InputError(
        f"{sightings.file(row)} is not the image that the embeddings were made from under that "
        "name. Give the embeddings of these images, or embed them again."
    )


def _comparable(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))

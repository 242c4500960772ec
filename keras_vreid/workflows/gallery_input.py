"""Brings files, arrays and embeddings to one form, for a gallery to add or to search with."""

import copy
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import Sightings, as_labels
from keras_vreid.data.times import TimeColumn
from keras_vreid.errors import InputError
from keras_vreid.gallery import crops
from keras_vreid.gallery.store import Crop
from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.embeddings_file import Embeddings
from keras_vreid.inference.streaming import as_several
from keras_vreid.matching.searching import as_shown
from keras_vreid.matching.similarity import Vectors, as_vectors, unit_vectors


@dataclass
class Given:
    """Sightings, with the images that have no file, and with embeddings if any came."""

    sightings: Sightings
    images: dict[int, Any]
    vectors: Vectors | None = None
    fingerprint: str | None = None

    def file(self, row: int) -> str:
        return str(Path(self.sightings.file(row)).resolve()) if self.sightings.path[row] else ""

    def crop(self, row: int) -> Crop:
        if row in self.images:
            return crops.from_image(self.sightings, row, self.images[row])
        if self.vectors is None:
            return crops.from_file(self.sightings, row)
        return crops.from_embedding(self.sightings, row, self.vectors[row])

    def embed(
        self, rows: list[int], embedder: Callable[[], Embedder], skip_bad: bool
    ) -> tuple[list[int], Vectors]:
        """Returns those of the rows that can be embedded, and their unit vectors."""
        if self.vectors is not None:
            return rows, unit_vectors(self.vectors[rows])
        images: Any = self.sightings[rows]
        if self.images:
            images = [self.images[row] if row in self.images else self.file(row) for row in rows]
        readable, vectors = embedder().embed_readable(images, skip_bad=skip_bad)
        return [rows[place] for place in readable], vectors


def gather(images: Any, embeddings: Any, facts: dict[str, Any], skip_bad: bool) -> Given:
    if isinstance(embeddings, str | os.PathLike):
        embeddings = Embeddings.read(Path(embeddings))
    if images is None and embeddings is None:
        raise InputError("Give `images`, `embeddings`, or both.")
    if isinstance(images, Sightings | str | os.PathLike):
        given = Given(
            as_shown(read_sightings(images, complete=not skip_bad and embeddings is None)), {}
        )
    elif images is not None:
        # Copied, because a generator may fill one frame buffer again.
        items = [copy.copy(each) for each in as_several(images)]
        held = {n: each for n, each in enumerate(items) if not isinstance(each, str | os.PathLike)}
        given = Given(Sightings("" if n in held else each for n, each in enumerate(items)), held)
    elif isinstance(embeddings, Embeddings):
        given = Given(Sightings(embeddings.paths), {})
    else:
        given = Given(Sightings([""] * len(np.atleast_2d(embeddings))), {})
    for name, values in facts.items():
        if values is not None:
            _set_column(given.sightings, name, values)
    if isinstance(embeddings, Embeddings):
        given.sightings, given.vectors = embeddings.join(given.sightings, skip_missing=skip_bad)
        given.fingerprint = embeddings.fingerprint
    elif embeddings is not None:
        given.vectors = as_vectors(np.atleast_2d(embeddings), len(given.sightings))
    return given


def _set_column(sightings: Sightings, name: str, values: Any) -> None:
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    column: Any = list(values) if is_several else [values] * len(sightings)
    if len(column) != len(sightings):
        raise InputError(
            f"`{name}` must be one value, or one for each of the {len(sightings)} sightings. "
            f"Received {len(column)}."
        )
    if name != "time":
        setattr(sightings, name, as_labels(column))
    elif (numbers := np.asarray(column)).dtype.kind in "fiu":
        sightings.time, sightings.clock = numbers.astype(np.float64), "seconds"
    else:
        rows = list(range(len(column)))
        sightings.time, sightings.clock = TimeColumn(
            list(as_labels(column)), rows, "`time`"
        ).parse()

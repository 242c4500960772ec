"""`vreid embed`: from sightings to an embeddings file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from keras_vreid.atomic import atomic_file, require_suffix
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.embeddings_file import Embeddings
from keras_vreid.matching.similarity import Vectors
from keras_vreid.zoo.presets import ModelName, preset_with

if TYPE_CHECKING:
    import keras

AnyModel: TypeAlias = "Embedder | ModelName | keras.Model"


def as_embedder(model: AnyModel) -> Embedder:
    return model if isinstance(model, Embedder) else Embedder(model)


def preset_for(file: str | os.PathLike[str] | None) -> str:
    """Returns the preset that made stored embeddings, which outlive a move of `default`."""
    return (file and preset_with(Embeddings.fingerprint_of(Path(file)))) or "default"


def embeddings_for(
    sightings: Sightings,
    model: AnyModel | None,
    file: str | os.PathLike[str] | None,
    skip_bad: bool,
) -> tuple[Sightings, Vectors, str | None]:
    """Returns rows, their embeddings from `file` or else the model, and the fingerprint."""
    if file is None:
        embedder = as_embedder("default" if model is None else model)
        return *embedder.embed_sightings(sightings, skip_bad=skip_bad), embedder.fingerprint
    stored = Embeddings.read(Path(file))
    if model is not None:
        stored.require_model(as_embedder(model).fingerprint)
    return *stored.join(sightings, skip_missing=skip_bad), stored.fingerprint


def embed(
    data: Data, out: str | os.PathLike[str], model: AnyModel = "default", *, skip_bad: bool = False
) -> Embeddings:
    """Embeds every image of `data`, and writes `out`, an .npz file.

    With `skip_bad`, unreadable images are logged, and get neither a path nor a row.
    """
    sightings = read_sightings(data, complete=not skip_bad)
    with atomic_file(require_suffix(Path(out), ".npz")) as staging:
        embedder = as_embedder(model)
        sightings, vectors = embedder.embed_sightings(sightings, skip_bad=skip_bad)
        result = Embeddings(vectors, sightings.path, embedder.fingerprint)
        result.write(staging)
    return result

"""Sightings with their embeddings, from data and a model, or from a gallery."""

from __future__ import annotations

import os
from collections.abc import Callable

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.gallery.opening import is_gallery
from keras_vreid.matching.similarity import Vectors
from keras_vreid.workflows.embedding import AnyModel, embeddings_for
from keras_vreid.workflows.gallery import Gallery


def as_gallery(
    source: Data | Gallery, model: AnyModel | None, embeddings: object
) -> Gallery | None:
    """Opens the gallery that `source` names, if it names one."""
    if not (isinstance(source, Gallery) or is_gallery(source)):
        return None
    if embeddings is not None:
        raise InputError("A gallery has its own embeddings. Leave `embeddings` out.")
    if not isinstance(source, Gallery):
        return Gallery(source, model, create=False)  # type: ignore[arg-type]
    if model is not None:
        source.use(model)
    return source


def embedded(
    source: Data | Gallery,
    model: AnyModel | None,
    embeddings: str | os.PathLike[str] | None,
    skip_bad: bool,
    check: Callable[[Sightings], object] = lambda _: None,
) -> tuple[Sightings, Vectors, str | None]:
    """Returns rows, embeddings and the fingerprint. `check` may refuse the rows before the work."""
    if (gallery := as_gallery(source, model, embeddings)) is not None:
        sightings, vectors = gallery.read()
        if not len(sightings):
            raise InputError(f"{sightings.source} is empty.")
        check(sightings)
        return sightings, vectors, gallery.fingerprint
    sightings = read_sightings(source, complete=not (embeddings or skip_bad))  # type: ignore[arg-type]
    check(sightings)
    return embeddings_for(sightings, model, embeddings, skip_bad)

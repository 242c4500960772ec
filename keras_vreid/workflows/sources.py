"""Sightings with their embeddings, from data and a model, or from a gallery."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.gallery.opening import is_gallery
from keras_vreid.matching.similarity import Vectors
from keras_vreid.workflows.embedding import AnyModel, embeddings_for
from keras_vreid.workflows.gallery import Gallery


@contextmanager
def opened(
    source: Data | Gallery, model: AnyModel | None, embeddings: object, skip_bad: bool
) -> Iterator[Sightings | Gallery]:
    """Reads the data or opens the gallery that `source` names. The caller's gallery stays open."""
    if not (isinstance(source, Gallery) or is_gallery(source)):
        yield read_sightings(source, complete=not (embeddings or skip_bad))
    elif embeddings is not None:
        raise InputError("A gallery has its own embeddings. Leave `embeddings` out.")
    elif isinstance(source, Gallery):
        if model is not None:
            source.use(model)
        yield source
    else:
        with Gallery(source, model, create=False) as gallery:  # type: ignore[arg-type]
            yield gallery


def embedded(
    source: Data | Gallery,
    model: AnyModel | None,
    embeddings: str | os.PathLike[str] | None,
    skip_bad: bool,
    check: Callable[[Sightings], object] = lambda _: None,
) -> tuple[Sightings, Vectors, str | None]:
    """Returns rows, embeddings and the fingerprint. `check` may refuse the rows before the work."""
    with opened(source, model, embeddings, skip_bad) as found:
        if isinstance(found, Sightings):
            check(found)
            return embeddings_for(found, model, embeddings, skip_bad)
        sightings, vectors = found.read()
        if not len(sightings):
            raise InputError(f"{sightings.source} is empty.")
        check(sightings)
        return sightings, vectors, found.fingerprint

"""`load_embedded`: the one way from whatever a user names to sightings with their embeddings."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from typing import TypeAlias

from keras_vreid.data import loading
from keras_vreid.data.embedded import Embedded
from keras_vreid.data.reading import Data, in_time_zone
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.gallery import Gallery
from keras_vreid.gallery.opening import is_gallery
from keras_vreid.matching.site_fit import SiteFit, fit_site
from keras_vreid.model_choice import AnyModel, ModelChoice

Source: TypeAlias = Data | Embedded | Gallery
StoredEmbeddings: TypeAlias = Embedded | str | os.PathLike[str] | None

logger = logging.getLogger(__name__)


def load_embedded(
    data: Source,
    model: AnyModel | None = None,
    *,
    embeddings: StoredEmbeddings = None,
    skip_bad: bool = False,
    time_zone: str | tzinfo | None = None,
    check: loading.Check | None = None,
) -> Embedded:
    """Returns sightings with a unit vector for each. Every workflow takes the result as its data.

    Args:
        data: Whatever `read_sightings` reads, an embeddings file, a folder of shards, or a
            gallery, its folder or its URL.
        model: What embeds the images, by default `default`. Stored embeddings must be its own.
        embeddings: An .npz file or shards to use in place of the model. They are matched to the
            rows by path, and refused if an image is not the one that they were made from.
        skip_bad: Logs and leaves out rows whose image is unreadable, or is not in `embeddings`.
        time_zone: As for `read_sightings`.
        check: Sees the rows before any work. It may refuse them, or return those that are needed.

    Returns:
        The rows, their embeddings and the model's fingerprint.
    """

    def prepare(sightings: Sightings) -> Sightings:
        sightings = in_time_zone(sightings, time_zone)
        needed = check(sightings) if check else None
        return sightings if needed is None else needed

    with open_gallery(data, model, embeddings) as gallery:
        if gallery is None:
            return loading.load(data, ModelChoice.of(model), embeddings, skip_bad, prepare)
        sightings, vectors = gallery.read()
        if not len(sightings):
            raise InputError(f"{gallery.name} is empty.")
        return Embedded(vectors, sightings, gallery.fingerprint).for_rows(prepare(sightings))


def site_fit_of(embedded: Embedded, stored: SiteFit | None = None) -> SiteFit | None:
    """Fits data that has several cameras, and says so. None means that nothing changes."""
    if len(set(embedded.sightings.columns().get("camera", ())) - {""}) < 2:
        return None
    fit = stored or fit_site(embedded.embeddings, embedded.sightings)
    announce_fit(fit)
    return None if fit.is_identity else fit


def announce_fit(fit: SiteFit) -> None:
    logger.info(fit.summary() + ("" if fit.is_identity else " --no-site-fit turns that off."))


@contextmanager
def open_gallery(
    data: Source, model: AnyModel | None, embeddings: object
) -> Iterator[Gallery | None]:
    """Yields None unless `data` is a gallery or names one. The caller's own gallery stays open."""
    if not (isinstance(data, Gallery) or is_gallery(data)):
        yield None
    elif embeddings is not None:
        raise InputError("A gallery has its own embeddings. Leave `embeddings` out.")
    elif isinstance(data, Gallery):
        if ModelChoice.of(model).model is not None:
            data.use(model)
        yield data
    else:
        with Gallery(data, model, create=False) as gallery:  # type: ignore[arg-type]
            yield gallery

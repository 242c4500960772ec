"""Makes `Embedded` from images and a model, or from stored embeddings."""

import copy
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.embedded import Embedded, another_image
from keras_vreid.data.reading import read_input
from keras_vreid.data.shards import JOB_FILE
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.table import is_frame
from keras_vreid.errors import InputError
from keras_vreid.model_choice import ModelChoice

# Sees the rows before any is embedded. It may refuse them, or return those that are needed.
Check = Callable[[Sightings], Sightings | None]

_IMAGES_SPOT_CHECKED = 8
# Engines and precisions agree far better than this on one image.
_SAME_IMAGE_COSINE = 0.9


def holds_embeddings(data: object) -> bool:
    """Says whether `data` is `Embedded`, an embeddings file or a folder of shards."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        folder = path.parent if path.suffix == ".parquet" and path.stem[:5] == "part-" else path
        return path.suffix.lower() == ".npz" or (folder / JOB_FILE).is_file()
    return isinstance(data, Embedded)


def is_table_or_path(images: object) -> bool:
    """Tells what `read_sightings` takes from one image in memory, or a list of images."""
    return isinstance(images, Sightings | str | os.PathLike) or is_frame(images)


def as_several(images: Any) -> Iterable[Any]:
    """Wraps a single image in a list."""
    is_one = isinstance(images, bytes) or not isinstance(images, Iterable) or _is_one_array(images)
    return [images] if is_one else images


def _is_one_array(images: Any) -> bool:
    if not isinstance(images, np.ndarray) or images.dtype.kind not in "uif":
        return False
    return images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4)


def read_images(images: Any, *, skip_bad: bool, embeddings: object = None) -> Sightings:
    """Takes whatever `read_sightings` does, or any iterable of paths, encoded files and arrays."""
    if is_table_or_path(images):
        return read_input(images, skip_bad=skip_bad, embeddings=embeddings)
    # Copied, because a generator may fill one frame buffer again.
    items = [copy.copy(each) for each in as_several(images)]
    held = {row: each for row, each in enumerate(items) if not isinstance(each, str | os.PathLike)}
    return Sightings(["" if row in held else each for row, each in enumerate(items)], held=held)


def embed_rows(sightings: Sightings, embedder: Any, skip_bad: bool) -> tuple[Any, Embedded]:
    """Returns the positions of the rows that can be read, and those rows embedded."""
    images: Any = sightings
    if sightings.held is not None:
        held = enumerate(sightings.held)
        images = [sightings.file(row) if image is None else image for row, image in held]
    readable, vectors = embedder.embed_readable(images, skip_bad=skip_bad)
    return readable, Embedded(vectors, sightings[readable], embedder.fingerprint)


def load(
    data: Any,
    model: ModelChoice,
    embeddings: Any = None,
    skip_bad: bool = False,
    check: Check | None = None,
) -> Embedded:
    """Does the work of `load_embedded`, for everything but a gallery."""
    if holds_embeddings(data):
        if embeddings is not None:
            raise InputError("The data has its own embeddings. Leave `embeddings` out.")
        data, embeddings = None, data
    if data is None and embeddings is None:
        raise InputError("Give `images`, `embeddings`, or both.")
    sightings = None
    if data is not None:
        sightings = read_images(data, skip_bad=skip_bad, embeddings=embeddings)

    def checked(rows: Sightings) -> Sightings:
        needed = check(rows) if check else None
        return rows if needed is None else needed

    if sightings is not None and embeddings is None:
        sightings = checked(sightings)
        embedded = embed_rows(sightings, model.load(), skip_bad)[1]
        if len(sightings) and not len(embedded):
            raise InputError(f"No image of {sightings.source} can be read.")
        return embedded
    if is_file := isinstance(embeddings, str | os.PathLike):
        sightings = None if sightings is None else checked(sightings)
        stored = Embedded.read(embeddings)
    elif isinstance(embeddings, Embedded):
        stored, sightings = embeddings, None if sightings is None else checked(sightings)
    else:
        vectors = np.atleast_2d(embeddings)
        rows = Sightings([""] * len(vectors), held={}) if sightings is None else sightings
        stored, sightings = Embedded(vectors, rows), None
    if model.model is not None and stored.fingerprint:
        stored.require_model(model.load().fingerprint)
    rows = checked(stored.sightings) if sightings is None else sightings
    embedded = stored.for_rows(rows, skip_missing=skip_bad)
    if is_file and embedded.stamps is None and embedded.fingerprint and sightings is not None:
        _spot_check(embedded, model)
    return embedded


def _spot_check(embedded: Embedded, model: ModelChoice) -> None:
    """Embeds a few images again, as a file of format 1 does not record which it was made from."""
    spread = np.unique(np.linspace(0, len(embedded) - 1, _IMAGES_SPOT_CHECKED).astype(int))
    sample = embedded[spread]
    sample = sample[[Path(sample.sightings.file(row)).is_file() for row in range(len(sample))]]
    if len(sample) and model.has(embedded.fingerprint):
        readable, fresh = embed_rows(sample.sightings, model.load(embedded.fingerprint), True)
        cosines = np.einsum("ij,ij->i", fresh.embeddings, sample.embeddings[readable])
        if (cosines < _SAME_IMAGE_COSINE).any():
            raise another_image(fresh.sightings, int(cosines.argmin()))

"""Streams images through an engine, in bounded memory."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import partial
from typing import Any

import numpy as np

from keras_vreid.data.images import (
    Decoder,
    Pixels,
    as_rgb,
    read_image,
    read_row,
)
from keras_vreid.data.loading import as_several, is_table_or_path
from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import unit_vectors
from keras_vreid.errors import ImageError, InputError
from keras_vreid.inference.engine import Batch, Engine, LocalEngine
from keras_vreid.progress import progress_bar
from keras_vreid.threads import in_order

Images = Sightings | str | os.PathLike[str] | Iterable[Any]
Reader = Callable[[], Pixels]
Failures = dict[int, ImageError]


def embed_images(
    engine: Engine, images: Images, *, normalize: bool = True, failures: Failures | None = None
) -> Batch:
    """Returns a row for each image, in order.

    Each thread decodes a batch and then runs it, so decoding overlaps the other threads'
    inference. With `failures`, a bad image is recorded there by position, and gets no row.
    """
    readers, count = _readers(images, engine.decode)
    output = np.empty((count or 0, engine.features), dtype=np.float32)
    numbered = enumerate(readers)
    batches = iter(lambda: list(itertools.islice(numbered, engine.batch_size)), [])
    filled = 0
    with progress_bar(count, "Embedding") as bar:
        for embeddings, failed in in_order(partial(_embed_batch, engine), batches):
            if failed and failures is None:
                raise next(iter(failed.values()))
            if failures is not None:
                failures.update(failed)
            if filled + len(embeddings) > len(output):
                output.resize((2 * filled + len(embeddings), engine.features), refcheck=False)
            rows = unit_vectors(embeddings) if normalize else embeddings
            output[filled : filled + len(rows)] = rows
            filled += len(rows)
            bar.update(len(rows) + len(failed))
    return output[:filled]


def embed_crops(engine: Engine, crops: Iterator[Pixels]) -> Batch:
    """Returns a unit row for each of a few crops, as soon as it can."""
    prepared = map(engine.prepare, crops)
    if isinstance(engine, LocalEngine) and engine.takes_iterators:
        parts = [engine.run(prepared)]  # type: ignore[arg-type]
    else:
        batches = iter(lambda: list(itertools.islice(prepared, engine.batch_size)), [])
        parts = [engine.run(batch) for batch in batches]
    embeddings = np.concatenate([np.empty((0, engine.features), np.float32), *parts])
    _require_finite(embeddings, range(len(embeddings)))
    return unit_vectors(embeddings)


def _require_finite(embeddings: Batch, positions: Sequence[int]) -> None:
    if not (finite := np.isfinite(embeddings).all(axis=1)).all():
        position = positions[int(finite.argmin())]
        raise InputError(f"The model gives NaN or infinity for image {position}.")


def _embed_batch(engine: Engine, batch: list[tuple[int, Reader]]) -> tuple[Batch, Failures]:
    images: list[Any] = []
    positions: list[int] = []
    failed = {}
    for position, read in batch:
        try:
            images.append(engine.prepare(read()))
            positions.append(position)
        except ImageError as error:
            # A fresh error has no traceback, which would keep this batch's pixels alive.
            failed[position] = ImageError(str(error))
    if not positions:
        return np.empty((0, engine.features), dtype=np.float32), failed
    embeddings = engine.run(images)
    _require_finite(embeddings, positions)
    return embeddings, failed


def _readers(images: Images, decode: Decoder) -> tuple[Iterator[Reader], int | None]:
    """Returns a function that reads each image, and their number where it is known."""
    if is_table_or_path(images):
        sightings = read_sightings(images)
        rows = range(len(sightings))
        return (partial(read_row, sightings, row, decode) for row in rows), len(rows)
    images = as_several(images)
    count = len(images) if isinstance(images, Sized) else None
    return (_reader(position, image, decode) for position, image in enumerate(images)), count


def _reader(position: int, image: Any, decode: Decoder) -> Reader:
    if isinstance(image, str | os.PathLike):
        return partial(read_image, image, decode)
    if isinstance(image, bytes):
        return partial(decode, image, f"Image {position}")
    # Copied, because a generator may fill one frame buffer again before this one is read.
    held = image.copy() if isinstance(image, np.ndarray) else image
    return partial(as_rgb, held, f"Image {position}")

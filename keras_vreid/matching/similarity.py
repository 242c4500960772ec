"""Visual scores between embeddings, in blocks of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.errors import InputError
from keras_vreid.progress import progress_bar

Vectors = NDArray[np.float32]

_BLOCK_VALUES, _BLOCK_ROWS = 12_000_000, 256


def as_vectors(embeddings: ArrayLike, rows: int | None = None) -> Vectors:
    """Returns embeddings as a float32 matrix, or says what is wrong with them."""
    array = np.asarray(embeddings)
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.shape[1]:
        raise InputError(
            "`embeddings` must be numbers of shape (images, values). "
            f"Received {array.dtype} of shape {array.shape}."
        )
    if rows not in (None, len(array)):
        raise InputError(
            f"`embeddings` must have a row for each of the {rows} sightings. Received {len(array)}."
        )
    vectors = array.astype(np.float32, copy=False)
    if not (finite := np.isfinite(vectors.sum(axis=1, dtype=np.float64))).all():
        raise InputError(f"Embedding {np.argmin(finite)} holds NaN or infinity.")
    return vectors


def unit_vectors(embeddings: ArrayLike) -> Vectors:
    """Scales each row to length 1. A row of zeros stays zero, and so matches nothing."""
    vectors = as_vectors(embeddings)
    # Squares of very small or large values leave float32's range.
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return vectors / np.where(lengths > 0, lengths, 1).astype(np.float32)[:, None]


def require_same_size(queries: Vectors, gallery: Vectors) -> None:
    if queries.shape[1] != gallery.shape[1]:
        raise InputError(
            f"The queries have {queries.shape[1]} values and the gallery has {gallery.shape[1]}. "
            "Embed both with one model."
        )


def distance_blocks(
    vectors: Vectors, queries: NDArray[Any], gallery: NDArray[Any], euclidean: bool = False
) -> Iterator[Vectors]:
    """Yields, for blocks of query rows, values that order the gallery rows: lower is closer.

    They are negated dot products, or else they order by Euclidean distance.
    """
    is_run = len(gallery) and (np.diff(gallery) == 1).all()
    targets = vectors[gallery[0] : gallery[-1] + 1] if is_run else vectors[gallery]
    # Of |q|^2 - 2 q.g + |g|^2, the first term is the same along a row.
    offsets = np.einsum("ij,ij->i", targets, targets) / 2 if euclidean else None
    step = int(np.clip(_BLOCK_VALUES // max(1, len(gallery)), 1, _BLOCK_ROWS))
    with progress_bar(len(queries), "Ranking", "query") as bar:
        for start in range(0, len(queries), step):
            block = -vectors[queries[start : start + step]] @ targets.T
            if offsets is not None:
                block += offsets
            yield block
            bar.update(len(block))


def best_columns(distances: Vectors, count: int) -> NDArray[np.intp]:
    """Returns where a row is lowest, in order, leaving out infinity. Ties go to the earlier."""
    limit = np.partition(distances, count - 1)[count - 1] if count < len(distances) else np.inf
    close = np.flatnonzero(distances <= min(limit, np.finfo(np.float32).max))
    return close[np.argsort(distances[close], kind="stable")[:count]]

"""Visual scores between embeddings, in blocks of bounded size."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.errors import InputError

Vectors = NDArray[np.float32]
Metric = Literal["cosine", "euclidean"]

_BLOCK_VALUES = 32_000_000


def as_vectors(embeddings: ArrayLike) -> Vectors:
    """Returns embeddings as a float32 matrix, or says what is wrong with them."""
    array = np.asarray(embeddings)
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.shape[1]:
        raise InputError(
            "`embeddings` must be numbers of shape (images, values). "
            f"Received {array.dtype} of shape {array.shape}."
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


def distance_rows(queries: Vectors, gallery: Vectors, metric: Metric) -> Iterator[Vectors]:
    """Yields, for each query, values that order the gallery by distance: lower is closer.

    For "cosine", they are the negated cosines.
    """
    if queries.shape[1] != gallery.shape[1]:
        raise InputError(
            f"The queries have {queries.shape[1]} values and the gallery has {gallery.shape[1]}. "
            "Embed both with one model."
        )
    offsets = None
    if metric == "cosine":
        queries, gallery = unit_vectors(queries), unit_vectors(gallery)
    elif metric == "euclidean":
        # Of |q|^2 - 2 q.g + |g|^2, the first term is the same along a row.
        offsets = np.einsum("ij,ij->i", gallery, gallery) / 2
    else:
        raise InputError(f'`metric` must be "cosine" or "euclidean". Received {metric!r}.')
    step = max(1, _BLOCK_VALUES // max(1, len(gallery)))
    for start in range(0, len(queries), step):
        block = -queries[start : start + step] @ gallery.T
        if offsets is not None:
            block += offsets
        yield from block


def nearest(
    queries: ArrayLike,
    gallery: ArrayLike,
    top: int,
    exclude: Sequence[Sequence[int]] | None = None,
) -> Iterator[tuple[NDArray[np.intp], Vectors]]:
    """Yields, for each query, the indices and cosines of its `top` best gallery rows.

    `exclude` lists the gallery rows that each query must not get. Ties go in gallery order.
    """
    for query, row in enumerate(distance_rows(as_vectors(queries), as_vectors(gallery), "cosine")):
        if exclude is not None:
            row[list(exclude[query])] = np.inf
        # No negated cosine is above 1, so this limit also drops the excluded rows.
        limit = min(np.partition(row, top - 1)[top - 1], 2) if top < len(row) else 2
        close = np.flatnonzero(row <= limit)
        best = close[np.argsort(row[close], kind="stable")[:top]]
        yield best, np.clip(-row[best], -1, 1)

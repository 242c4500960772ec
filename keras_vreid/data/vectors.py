"""Checks and normalizes embeddings."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.errors import InputError

Vectors = NDArray[np.float32]


def as_vectors(embeddings: ArrayLike, rows: int | None = None) -> Vectors:
    """Returns embeddings as a float32 matrix, or says what is wrong with them."""
    array = np.asarray(embeddings)
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.shape[1]:
        raise InputError(
            "`embeddings` must be numbers of shape (images, embedding size). "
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
    """Scales each row to length 1, so that dot products are cosines.

    Args:
        embeddings: A row for each image. A row of zeros stays zero, and so matches nothing.

    Returns:
        A new float32 array of the same shape.
    """
    vectors = as_vectors(embeddings)
    # Squares of very small or large values leave float32's range.
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    return vectors / np.where(lengths > 0, lengths, 1).astype(np.float32)[:, None]


def principal_subspace(rows: Vectors, rank: int) -> Vectors:
    """Returns orthonormal columns that hold most of the rows' variance, by subspace iteration."""
    shape = rows.shape[1], min(rank, *rows.shape)
    basis = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    for _ in range(2):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return basis


def leading_components(rows: Vectors, count: int) -> Vectors:
    """Returns the rows in fewer dimensions, in which their dot products are roughly the same."""
    if rows.shape[1] <= count:
        return rows
    return rows @ principal_subspace(rows[:: len(rows) // (20 * count) + 1], count)

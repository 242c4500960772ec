"""Visual scores between embeddings, in blocks of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError
from keras_vreid.progress import progress_bar

# A matrix product slows down with fewer rows, as it reads the whole gallery for each block.
_BLOCK_VALUES, _BLOCK_ROWS = 60_000_000, 512


def require_same_size(queries: Vectors, gallery: Vectors) -> None:
    if queries.shape[1] != gallery.shape[1]:
        raise InputError(
            f"The queries' embedding size is {queries.shape[1]}, and the gallery's is "
            f"{gallery.shape[1]}. Embed both with one model."
        )


def distance_blocks(
    vectors: Vectors,
    queries: NDArray[Any],
    gallery: NDArray[Any],
    euclidean: bool = False,
    copies: int = 1,
) -> Iterator[Vectors]:
    """Yields, for blocks of query rows, values that order the gallery rows: lower is closer.

    They are negated dot products, or else they order by Euclidean distance. Each block overwrites
    the last. Blocks are smaller for a caller that makes several `copies` of each.
    """
    is_run = len(gallery) and (np.diff(gallery) == 1).all()
    targets = vectors[gallery[0] : gallery[-1] + 1] if is_run else vectors[gallery]
    # Of |q|^2 - 2 q.g + |g|^2, the first term is the same along a row.
    offsets = np.einsum("ij,ij->i", targets, targets) / 2 if euclidean else None
    step = int(np.clip(_BLOCK_VALUES // copies // max(1, len(gallery)), 1, _BLOCK_ROWS))
    buffer = np.empty((min(step, len(queries)), len(gallery)), vectors.dtype)
    with progress_bar(len(queries), "Ranking", "query") as bar:
        for start in range(0, len(queries), step):
            negated = -vectors[queries[start : start + step]]
            block = np.matmul(negated, targets.T, out=buffer[: len(negated)])
            if offsets is not None:
                block += offsets
            yield block
            bar.update(len(block))


def best_columns(distances: Vectors, count: int) -> NDArray[np.intp]:
    """Returns where a row is lowest, in order, leaving out infinity. Ties go to the earlier."""
    limit = np.partition(distances, count - 1)[count - 1] if count < len(distances) else np.inf
    close = np.flatnonzero(distances <= min(limit, np.finfo(np.float32).max))
    return close[np.argsort(distances[close], kind="stable")[:count]]

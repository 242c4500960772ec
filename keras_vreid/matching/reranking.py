"""k-reciprocal re-ranking (Zhong et al., 2017) on sparse neighbours, and query expansion."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keras_vreid.data.vectors import Vectors, as_vectors, unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.matching.neighbours import Neighbours, Rows, all_neighbours, paired_cosines, ranges
from keras_vreid.matching.similarity import best_columns, distance_blocks, require_same_size


def rerank(
    query_embeddings: ArrayLike,
    gallery_embeddings: ArrayLike,
    *,
    k1: int = 20,
    k2: int = 6,
    weight: float = 0.3,
) -> Vectors:
    """Returns (queries, gallery) distances that also reflect shared neighbours.

    It can hurt where each vehicle has a single gallery image.

    Args:
        query_embeddings: A row for each query. They are normalized first.
        gallery_embeddings: A row for each gallery image.
        k1: The size of a neighbourhood.
        k2: How many neighbours' neighbourhoods are averaged.
        weight: The paper's lambda: the share of the original distance in the result.

    Returns:
        Distances from 0 to 1, in which lower is closer, for `evaluate`.

    Example:
        >>> rerank(np.eye(4)[:1], np.eye(4) + 0.1).argmin(axis=1)
        array([0])
    """
    sides = as_vectors(query_embeddings), as_vectors(gallery_embeddings)
    require_same_size(*sides)
    units, count = unit_vectors(np.concatenate(sides)), len(sides[0])
    distances = np.empty((count, len(sides[1])), dtype=np.float32)
    if distances.size:
        rows, start = np.arange(len(units)), 0
        for block in reranked_blocks(units, rows[:count], rows[count:], k1, k2, weight):
            distances[start : start + len(block)] = block
            start += len(block)
    return distances


def reranked_blocks(
    units: Vectors, queries: Rows, gallery: Rows, k1: int = 20, k2: int = 6, weight: float = 0.3
) -> Iterator[Vectors]:
    """Yields `rerank`'s distances in blocks of queries. Both are rows of `units`."""
    if not (1 <= k1 <= 500 and 1 <= k2 <= 500 and 0 <= weight <= 1):
        raise InputError(
            "`k1` and `k2` must be from 1 to 500, and `weight` from 0 to 1. "
            f"Received k1={k1}, k2={k2}, weight={weight}."
        )
    near = all_neighbours(units, min(max(k1 + 1, k2), len(units)))
    # Each row's squared distances are scaled by its largest.
    scales = np.maximum(1 - near.lowest, 1e-6)
    codes = _encode(units, near, scales, k1, k2)
    holders = codes[gallery].tocsc()
    remaining = iter(queries)
    for block in distance_blocks(units, queries, gallery):
        for distances, query in zip(block, remaining, strict=False):
            own = slice(*codes.indptr[query : query + 2])
            starts = holders.indptr[codes.indices[own]]
            lengths = holders.indptr[codes.indices[own] + 1] - starts
            entries = ranges(starts, lengths)
            smaller = np.minimum(holders.data[entries], np.repeat(codes.data[own], lengths))
            sharers, which = np.unique(holders.indices[entries], return_inverse=True)
            shared = np.bincount(which, smaller)
            distances *= weight / scales[query]
            distances += weight / scales[query] + 1 - weight
            distances[sharers] -= (1 - weight) * shared / (2 - shared)
        yield block


def _encode(units: Vectors, near: Neighbours, scales: Vectors, k1: int, k2: int) -> Any:
    """Returns each row's weighted k-reciprocal neighbourhood, as a sparse matrix."""
    from scipy import sparse

    def nearest(count: int, values: Vectors | None = None) -> Any:
        columns = near.rows[:, :count]
        data = np.ones(columns.size, np.float32) if values is None else values[:, :count].flatten()
        starts = np.arange(0, columns.size + 1, columns.shape[1])
        return sparse.csr_array((data, columns.flatten(), starts), shape=(len(units),) * 2)

    wide, narrow = (each.multiply(each.T) for each in map(nearest, (k1 + 1, round(k1 / 2) + 1)))
    # A neighbour brings its own close neighbours if over two thirds of them are already in.
    overlaps = (wide @ narrow).multiply(wide).tocsr()
    overlaps.data = (3 * overlaps.data > 2 * narrow.sum(axis=1)[overlaps.indices]).astype(
        np.float32
    )
    overlaps.eliminate_zeros()
    members = ((wide + overlaps @ narrow) > 0).astype(np.float32)

    # Cosines are held as 3 + cosine, so that a 1 marks a member that the search did not reach.
    codes = (members + members.multiply(nearest(near.rows.shape[1], near.cosines + 2))).tocoo()
    cosines, unknown = codes.data - 3, codes.data < 1.5
    cosines[unknown] = paired_cosines(units, codes.row[unknown], codes.col[unknown])
    weights = np.exp((cosines - 1) / scales[codes.row])
    codes.data = (weights / np.bincount(codes.row, weights)[codes.row]).astype(np.float32)
    return (nearest(k2) @ codes.tocsr() / np.float32(min(k2, len(units)))).tocsr()


def expand_queries(
    query_embeddings: ArrayLike, gallery_embeddings: ArrayLike, count: int = 5, power: float = 3.0
) -> Vectors:
    """Averages each query with its best matches, which helps where a vehicle has many images.

    Args:
        query_embeddings: A row for each query.
        gallery_embeddings: A row for each gallery image.
        count: How many matches are added to each query.
        power: A match is weighted by its cosine to this power.

    Returns:
        A new unit vector for each query.
    """
    sides = unit_vectors(query_embeddings), unit_vectors(gallery_embeddings)
    require_same_size(*sides)
    queries, gallery = np.split(np.arange(len(sides[0]) + len(sides[1])), [len(sides[0])])
    return expanded(np.concatenate(sides), queries, gallery, count, power)


def expanded(
    units: Vectors, queries: Rows, gallery: Rows, count: int, power: float = 3.0
) -> Vectors:
    """Runs `expand_queries` on rows of `units`. A query is never expanded by its own row."""
    if count < 1:
        raise InputError(f"Query expansion needs 1 match or more. Received {count}.")
    result = units[queries]
    rows = (row for block in distance_blocks(units, queries, gallery) for row in block)
    for vector, query, distances in zip(result, queries, rows, strict=True):
        distances[gallery == query] = np.inf
        best = best_columns(distances, count)
        vector += np.maximum(-distances[best], 0) ** power @ units[gallery[best]]
    return unit_vectors(result)

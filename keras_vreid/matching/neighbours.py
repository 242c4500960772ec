"""Every row's nearest neighbours within one set of vectors, exactly and in bounded memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.vectors import Vectors
from keras_vreid.progress import progress_bar

Rows = NDArray[np.int64]

_TILE = 1024


class Neighbours(NamedTuple):
    """For each row: its neighbours and their cosines, best first, and its lowest cosine.

    A row with too few neighbours is padded with row 0 at a cosine of minus infinity.
    """

    rows: Rows
    cosines: Vectors
    lowest: Vectors


def all_neighbours(units: Vectors, count: int, groups: Rows | None = None) -> Neighbours:
    """Finds `count` neighbours of each unit vector: itself included, or outside its group.

    Cosines are symmetric, so each tile of them is computed once and serves both of its sides.
    """
    best = _Best(len(units), count)
    lowest = np.ones(len(units), dtype=np.float32)
    spans = [slice(start, start + _TILE) for start in range(0, len(units), _TILE)]
    with progress_bar(len(spans) * (len(spans) + 1) // 2, "Comparing", "tile") as bar:
        # The diagonal goes first, and gives each row a threshold that later cosines must beat.
        for offset in range(len(spans)):
            for down, across in zip(spans, spans[offset:], strict=False):
                tile = units[down] @ units[across].T
                np.minimum(lowest[down], tile.min(axis=1), out=lowest[down])
                np.minimum(lowest[across], tile.min(axis=0), out=lowest[across])
                if groups is not None:
                    np.putmask(tile, groups[down, None] == groups[across], -np.inf)
                if offset:
                    best.offer(tile, down, across)
                else:
                    best.start(tile, down)
                bar.update()
    best.merge()
    return Neighbours(best.rows, best.cosines, lowest)


class _Best:
    """Each row's best neighbours so far, and the offers that have not been merged in yet."""

    def __init__(self, size: int, count: int) -> None:
        self.rows = np.zeros((size, count), dtype=np.int64)
        self.cosines = np.full((size, count), -np.inf, dtype=np.float32)
        self._threshold = np.full(size, -np.inf, dtype=np.float32)
        self._offers: list[tuple[Rows, Rows, Vectors]] = []
        self._offered = 0

    def start(self, tile: Vectors, span: slice) -> None:
        count = min(self.rows.shape[1], len(tile))
        columns = np.argpartition(tile, -count, axis=1)[:, -count:]
        self.rows[span, :count] = columns + span.start
        self.cosines[span, :count] = np.take_along_axis(tile, columns, axis=1)
        self._threshold[span] = self.cosines[span].min(axis=1)

    def offer(self, tile: Vectors, down: slice, across: slice) -> None:
        for side, threshold in enumerate((self._threshold[down, None], self._threshold[across])):
            hits = np.flatnonzero(tile > threshold)
            row, column = np.divmod(hits, tile.shape[1])
            ends = row + down.start, column + across.start
            self._offers.append((ends[side], ends[1 - side], tile.ravel()[hits]))
            self._offered += len(hits)
        if self._offered > self.rows.size:
            self.merge()

    def merge(self) -> None:
        size, count = self.rows.shape
        held = np.repeat(np.arange(size), count), self.rows.ravel(), self.cosines.ravel()
        owners, others, cosines = map(np.concatenate, zip(held, *self._offers, strict=True))
        # One sort orders by owner and then by falling cosine, as cosines span less than 4.
        order = np.argsort(owners * 4.0 - np.maximum(cosines, -2))
        totals = np.bincount(owners)
        kept = order[(np.cumsum(totals) - totals)[:, None] + np.arange(count)]
        self.rows, self.cosines = others[kept], cosines[kept]
        self._threshold, self._offers, self._offered = self.cosines[:, -1].copy(), [], 0


def paired_cosines(
    units: Vectors, first: Rows, second: Rows, others: Vectors | None = None
) -> Vectors:
    """Returns the cosine of each listed pair of rows. With `others`, the second is from those."""
    others = units if others is None else others
    cosines = np.empty(len(first), dtype=np.float32)
    for start in range(0, len(first), _TILE // 4):
        span = slice(start, start + _TILE // 4)
        cosines[span] = np.einsum("ij,ij->i", units[first[span]], others[second[span]])
    return cosines


def ranges(starts: Rows, lengths: Rows) -> Rows:
    """Returns the ranges from each start, of each length, one after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def ranks_in_groups(groups: Rows) -> Rows:
    """Returns, for each entry, how many earlier entries hold the same number."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return ranks

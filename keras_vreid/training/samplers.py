"""Which rows make up each batch. A seed and an epoch decide them, so runs can resume."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import rows_by_code
from keras_vreid.errors import InputError

Rows = NDArray[np.int64]


class Sampler(Protocol):
    """Yields `steps` batches an epoch, which together hold about as many rows as the data."""

    steps: int

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[Rows]: ...


class ImageSampler:
    """Every row once an epoch, shuffled. The last batch is filled up from the first rows."""

    def __init__(self, vehicles: Rows, size: int) -> None:
        self._count, self._size = len(vehicles), min(size, len(vehicles))
        self.steps = math.ceil(self._count / self._size)

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[Rows]:
        yield from np.resize(rng.permutation(self._count), (self.steps, self._size))


class IdentitySampler:
    """P vehicles with K views each, from different cameras where there are any.

    A vehicle with too few images repeats them, and too few vehicles make a smaller batch.
    """

    def __init__(self, vehicles: Rows, cameras: Rows, per_batch: int, views: int) -> None:
        self._groups = list(rows_by_code(vehicles).values())
        self._cameras, self._views = cameras, views
        self._per_batch = min(per_batch, len(self._groups))
        self.steps = math.ceil(len(vehicles) / (self._per_batch * views))

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[Rows]:
        queue = np.zeros(0, dtype=np.int64)
        for _ in range(self.steps):
            if len(queue) < self._per_batch:
                fresh = rng.permutation(len(self._groups))
                queue = np.concatenate([queue, fresh[~np.isin(fresh, queue)]])
            chosen, queue = queue[: self._per_batch], queue[self._per_batch :]
            yield np.concatenate([self._pick_views(self._groups[v], rng) for v in chosen])

    def _pick_views(self, rows: Rows, rng: np.random.Generator) -> Rows:
        rows = rng.permutation(rows)
        is_repeat = np.ones(len(rows), dtype=bool)
        is_repeat[np.unique(self._cameras[rows], return_index=True)[1]] = False
        return np.resize(rows[np.argsort(is_repeat, kind="stable")], self._views)


class PairSampler:
    """Pairs of one vehicle and of two. A batch lists all first sides, then all second sides.

    `negatives` gives an epoch's number of different-vehicle pairs for each same-vehicle pair.
    """

    def __init__(self, vehicles: Rows, pairs: int, negatives: Callable[[int], float]) -> None:
        self._vehicles, self._groups = vehicles, rows_by_code(vehicles)
        self._matchable = np.flatnonzero(np.bincount(vehicles)[vehicles] > 1)
        if len(self._groups) < 2 or not len(self._matchable):
            raise InputError("Pairs need two vehicles or more, and one with two images or more.")
        self._pairs, self._negatives = pairs, negatives
        self._by_vehicle = np.argsort(vehicles, kind="stable")
        self.steps = math.ceil(len(vehicles) / (2 * pairs))

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[Rows]:
        same = max(1, round(self._pairs / (1 + self._negatives(number))))
        anchors = np.resize(rng.permutation(self._matchable), (self.steps, same))
        others = np.resize(rng.permutation(len(self._vehicles)), (self.steps, self._pairs - same))
        for positive, negative in zip(anchors, others, strict=True):
            matches = [self._match(row, rng) for row in positive]
            yield np.concatenate([positive, negative, matches, self._strangers(negative, rng)])

    def _match(self, row: int, rng: np.random.Generator) -> int:
        rows = self._groups[self._vehicles[row]]
        return rng.choice(rows[rows != row])

    def _strangers(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Draws for each row any row of another vehicle, by stepping over its own vehicle's."""
        ordered = self._vehicles[self._by_vehicle]
        start, end = (ordered.searchsorted(self._vehicles[rows], s) for s in ("left", "right"))
        picks = rng.integers(len(ordered) - (end - start))
        return self._by_vehicle[np.where(picks < start, picks, picks + end - start)]

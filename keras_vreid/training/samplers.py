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
    `similar` lists, for each vehicle, those that look like it. A batch is then made of groups of
    `group` such vehicles, which only their details tell apart.
    """

    def __init__(
        self,
        vehicles: Rows,
        cameras: Rows,
        per_batch: int,
        views: int,
        similar: Rows | None = None,
        group: int = 1,
    ) -> None:
        self._similar, self._group = similar, group
        self._groups = list(rows_by_code(vehicles).values())
        self._cameras, self._views = cameras, views
        self._per_batch = min(per_batch, len(self._groups))
        self.size = self._per_batch * views
        self.steps = math.ceil(len(vehicles) / self.size)

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[Rows]:
        queue = np.zeros(0, dtype=np.int64)
        for _ in range(self.steps):
            if len(queue) < self._per_batch:
                fresh = rng.permutation(len(self._groups))
                queue = np.concatenate([queue, fresh[~np.isin(fresh, queue)]])
            chosen, queue = queue[: self._per_batch], queue[self._per_batch :]
            if self._similar is not None:
                chosen = self._with_look_alikes(chosen, self._similar[chosen], rng)
            yield np.concatenate([self._pick_views(self._groups[v], rng) for v in chosen])

    def _with_look_alikes(self, anchors: Rows, similar: Rows, rng: np.random.Generator) -> Rows:
        groups = np.column_stack([anchors, rng.permuted(similar, axis=1)[:, : self._group - 1]])
        return np.array([*dict.fromkeys(groups.ravel())][: self._per_batch])

    def _pick_views(self, rows: Rows, rng: np.random.Generator) -> Rows:
        rows = rng.permutation(rows)
        is_repeat = np.ones(len(rows), dtype=bool)
        is_repeat[np.unique(self._cameras[rows], return_index=True)[1]] = False
        return np.resize(rows[np.argsort(is_repeat, kind="stable")], self._views)


class MixedSampler:
    """Batches of real rows followed by simulated ones, which start at row `first_simulated`.

    An epoch lasts until both kinds have been seen about once.
    """

    def __init__(self, real: Sampler, simulated: Sampler, first_simulated: int) -> None:
        self._samplers, self._first_simulated = (real, simulated), first_simulated
        self.steps = max(real.steps, simulated.steps)

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[Rows]:
        def repeated(sampler: Sampler) -> Iterator[Rows]:
            while True:
                yield from sampler.epoch(number, rng)

        real, simulated = map(repeated, self._samplers)
        for _ in range(self.steps):
            yield np.concatenate([next(real), self._first_simulated + next(simulated)])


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
            yield np.concatenate([positive, negative, matches, self._negatives_for(negative, rng)])

    def _match(self, row: int, rng: np.random.Generator) -> int:
        rows = self._groups[self._vehicles[row]]
        return rng.choice(rows[rows != row])

    def _negatives_for(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Draws for each row any row of another vehicle, by stepping over its own vehicle's."""
        ordered = self._vehicles[self._by_vehicle]
        start, end = (ordered.searchsorted(self._vehicles[rows], s) for s in ("left", "right"))
        picks = rng.integers(len(ordered) - (end - start))
        return self._by_vehicle[np.where(picks < start, picks, picks + end - start)]

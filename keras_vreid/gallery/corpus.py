"""A gallery's store as a corpus. Use it inside one transaction."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from keras_vreid.data.embedded import Embedded
from keras_vreid.data.vectors import Vectors
from keras_vreid.gallery.store import Store
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.searching import Candidates, Ranking
from keras_vreid.matching.selection import Selection


class StoreCorpus:
    """Implements `Corpus`, by cosines alone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.fingerprint, self.clock = store.setting("fingerprint") or None, store.clock

    def has_camera(self, name: str) -> bool:
        return self._store.has_camera(name)

    def cameras(self) -> list[str]:
        return self._store.cameras()

    def size(self, selection: Selection) -> int:
        return len(self._store.ids(selection)) if selection else self._store.count

    def rank(self, queries: list[Embedded], selection: Selection, count: int) -> Iterator[Ranking]:
        for group in queries:
            table, vectors = (
                group.sightings.without_guesses(),
                self._store.as_searched(group.embeddings),
            )
            for row, first in enumerate(self._nearest(vectors, count, selection)):
                best = partial(self._best, vectors[row], selection, {count: first})
                yield Ranking(table.facts(row), best)

    def _nearest(
        self, queries: Vectors, count: int, selection: Selection
    ) -> list[tuple[Rows, Vectors]]:
        if not self._store.count:
            return [(np.zeros(0, np.int64), np.zeros(0, np.float32))] * len(queries)
        return self._store.nearest(queries, count, selection)

    def _best(
        self,
        query: Vectors,
        selection: Selection,
        found: dict[int, tuple[Rows, Vectors]],
        count: int,
    ) -> Candidates:
        ids, cosines = found.get(count) or self._nearest(query[None], count, selection)[0]
        return Candidates(self._store.sightings(ids), np.minimum(cosines, 1), {})

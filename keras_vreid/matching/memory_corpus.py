"""Rows in memory as a corpus. They can be ranked by any method, as all of them are at hand."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from keras_vreid.data.embedded import Embedded
from keras_vreid.data.joining import join_sightings, require_one_clock
from keras_vreid.data.sightings import Facts, Sightings
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError
from keras_vreid.matching.calibration import MatchCalibration
from keras_vreid.matching.comparison import Block, Method, compare
from keras_vreid.matching.searching import Candidates, Ranking, file_identity
from keras_vreid.matching.selection import Selection
from keras_vreid.matching.similarity import best_columns
from keras_vreid.matching.site_fit import SiteFit


class MemoryCorpus:
    """Implements `Corpus`. With a `site_fit`, its rows and every query go through that first."""

    def __init__(
        self, embedded: Embedded, method: Method | None = None, site_fit: SiteFit | None = None
    ) -> None:
        self._sightings, self._method = embedded.sightings.without_guesses(), method or Method()
        self._fitted = (lambda vectors: vectors) if site_fit is None else site_fit.apply
        self._embeddings = self._fitted(embedded.embeddings)
        self.fingerprint = embedded.fingerprint
        self.clock = None if self._sightings.time is None else self._sightings.clock
        self._rows_of_file = defaultdict(list)
        for row in np.flatnonzero(self._sightings.path != "").tolist():
            self._rows_of_file[file_identity(self._sightings.file(row))].append(row)

    def has_camera(self, name: str) -> bool:
        return name in self.cameras()

    def cameras(self) -> set[str]:
        return set() if self._sightings.camera is None else set(self._sightings.camera)

    def size(self, selection: Selection) -> int:
        return int(selection.of(self._sightings).sum())

    def calibration(self) -> MatchCalibration:
        return MatchCalibration.fit(self._embeddings, self._sightings)

    def own_rows(self, queries: Sightings) -> list[int | None]:
        """Returns, for each query, a row that is the same file."""
        files = (file_identity(queries.file(row)) for row in range(len(queries)))
        return [self._rows_of_file.get(file, [None])[0] for file in files]

    def rank(self, queries: list[Embedded], selection: Selection, count: int) -> Iterator[Ranking]:
        tables, vectors, total = [self._sightings], [self._embeddings], len(self._sightings)
        rows: list[int] = []
        facts: list[Facts] = []
        for group in queries:
            table, fresh = group.sightings.without_guesses(), list[int]()
            for index, own in enumerate(self.own_rows(table)):
                given, known = table.facts(index), {} if own is None else tables[0].facts(own)
                # A query that is in the corpus, and says nothing new, is that row.
                if own is not None and given.items() <= known.items():
                    rows.append(own)
                    facts.append(known)
                else:
                    rows.append(total + len(fresh))
                    facts.append(given)
                    fresh.append(index)
            if fresh:
                tables.append(table[fresh])
                vectors.append(self._fitted(group.embeddings[fresh]))
                total += len(fresh)
        everything = tables[0]
        if self._method.fuse:
            require_one_clock(*tables)
            if not any({"camera", "time"} <= each.keys() for each in facts):
                raise InputError(
                    "Fusion needs the query's camera and time. Pick an image that the gallery "
                    "lists with them, or give the queries as a manifest."
                )
            everything = join_sightings(tables) if tables[1:] else everything
        stacked = np.concatenate(vectors) if vectors[1:] else vectors[0]
        columns, is_left_out = np.arange(len(tables[0])), ~selection.of(tables[0])
        blocks = compare(stacked, everything, np.array(rows, np.int64), columns, self._method)
        scored = (each for block in blocks for each in self._scores(block))
        for known, (scores, evidence) in zip(facts, scored, strict=True):
            distances = np.where(is_left_out, np.float32(np.inf), -scores)
            yield Ranking(known, partial(self._best, distances, evidence))

    def _scores(self, block: Block) -> Iterator[tuple[Vectors, dict[str, Vectors]]]:
        """Yields each query's scores, in which higher is more alike, and what they are made of."""
        for row, distances in enumerate(block.distances):
            if block.evidence is None:
                yield (1 - distances if self._method.rerank else np.clip(-distances, -1, 1)), {}
            else:
                visual, temporal, score = (part[row] for part in block.evidence)
                yield score, {"visual": visual, "temporal": temporal, "cosine": -distances}

    def _best(self, distances: Vectors, evidence: dict[str, Vectors], count: int) -> Candidates:
        table = self._sightings[rows := best_columns(distances, count)]
        parts = {name: values[rows] for name, values in evidence.items()}
        return Candidates(table, -distances[rows], parts)

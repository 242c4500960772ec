"""Ranks a gallery for each query, with the evidence for each match."""

import copy
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import Sightings, join_sightings, label_codes, require_one_clock
from keras_vreid.errors import InputError, require_choice
from keras_vreid.matching.comparison import Block, Method, compare
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.results import Match, SearchResult
from keras_vreid.matching.similarity import Vectors, best_columns

OnePer = Literal["vehicle", "track"]


class Searcher:
    """Holds an embedded gallery. A query never gets its own file as a match."""

    def __init__(self, gallery: Sightings, vectors: Vectors) -> None:
        self._gallery, self._vectors = as_shown(gallery), vectors
        self._rows_of_file = defaultdict(list)
        for row in range(len(gallery)):
            self._rows_of_file[_file_identity(gallery.file(row))].append(row)

    def own_rows(self, queries: Sightings) -> list[list[int]]:
        """Returns, for each query, the gallery rows that are the same file."""
        files = (_file_identity(queries.file(row)) for row in range(len(queries)))
        return [self._rows_of_file.get(file, []) for file in files]

    def search(
        self,
        groups: list[tuple[Sightings, Vectors]],
        top: int,
        method: Method,
        allowed: NDArray[np.bool_] | None = None,
        one_per: OnePer | None = None,
    ) -> list[SearchResult]:
        """Returns the `top` matches of every query in each table, given its embeddings.

        Only `allowed` rows of the gallery match, and with `one_per`, only the best of each.
        """
        tables, vectors, total = [self._gallery], [self._vectors], len(self._gallery)
        results, rows, excluded = [], [], []
        for table, embeddings in groups:
            queries = as_shown(table)
            fresh: list[int] = []
            for index, own in enumerate(self.own_rows(queries)):
                facts = queries.facts(index)
                # A query that is in the gallery, and says nothing new, takes that row's facts.
                if own and facts.items() <= (known := self._gallery.facts(own[0])).items():
                    rows.append(own[0])
                    facts = known
                else:
                    rows.append(total + len(fresh))
                    fresh.append(index)
                excluded.append(own)
                results.append(SearchResult(queries.path[index], [], queries.file(index), facts))
            if fresh:
                tables.append(queries[fresh])
                vectors.append(embeddings[fresh])
                total += len(fresh)

        if method.fuse:
            require_one_clock(*tables)
            if not any({"camera", "time"} <= result.facts.keys() for result in results):
                raise InputError(
                    "Fusion needs the query's camera and time. Pick an image that the gallery "
                    "lists with them, or give the queries as a manifest."
                )
        everything = join_sightings(tables) if tables[1:] else tables[0]
        stacked = np.concatenate(vectors) if vectors[1:] else vectors[0]
        blocks = compare(stacked, everything, np.array(rows), np.arange(len(self._gallery)), method)
        ranked = (each for block in blocks for each in _scores(block, method))
        for result, own, (scores, evidence) in zip(results, excluded, ranked, strict=True):
            distances = -scores
            distances[own] = np.inf
            if allowed is not None:
                distances[~allowed] = np.inf
            ranking = best_columns(distances, len(distances) if one_per else top)
            for row in first_of_each(self._gallery, ranking, one_per)[:top].tolist():
                parts = {name: round(float(values[row]), 6) for name, values in evidence.items()}
                where = self._gallery.file(row), self._gallery.facts(row)
                score = round(float(scores[row]), 6)
                result.matches.append(Match(self._gallery.path[row], score, *where, parts))
        return results


def first_of_each(sightings: Sightings, ranking: Rows, one_per: OnePer | None) -> Rows:
    """Keeps the first row of each vehicle or track. A row without a vehicle goes by its track."""
    if one_per is None:
        return ranking
    require_choice("one_per", one_per, get_args(OnePer))
    ranked = sightings[ranking]
    codes, count = ranked.track_codes(), len(ranking)
    codes = np.where(codes < 0, count + np.arange(count), codes)
    if one_per == "vehicle" and ranked.vehicle is not None:
        codes = np.where(ranked.vehicle == "", codes, 2 * count + label_codes(ranked.vehicle))
    return ranking[np.sort(np.unique(codes, return_index=True)[1])]


def _scores(block: Block, method: Method) -> Iterator[tuple[Vectors, dict[str, Vectors]]]:
    """Yields each query's scores, in which higher is more alike, and what they are made of."""
    for row, distances in enumerate(block.distances):
        if block.evidence is None:
            yield (1 - distances if method.rerank else np.clip(-distances, -1, 1)), {}
        else:
            visual, temporal, score = (part[row] for part in block.evidence)
            yield score, {"visual": visual, "temporal": temporal, "cosine": -distances}


def as_shown(sightings: Sightings) -> Sightings:
    """A subfolder's name stands for a vehicle only where labels are needed, and here none are."""
    shown = copy.copy(sightings)
    # A folder has cameras only if its files are named as VeRi's are, with the vehicle too.
    if sightings.camera is None and sightings.root == Path(sightings.source).absolute():
        shown.vehicle = None
    return shown


def _file_identity(file: str) -> Hashable:
    """Is equal for two spellings of one file, through links and case-blind file systems too."""
    try:
        status = os.stat(file)  # noqa: PTH116 - called for every image of the gallery
    except OSError:
        return file
    # Some network and removable drives report no inode.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file)

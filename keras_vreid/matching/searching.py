"""The one search. It works on any `Corpus`: rows in memory, or a gallery's store."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple, Protocol, get_args

import numpy as np

from keras_vreid.data.clocks import Clock
from keras_vreid.data.embedded import Embedded
from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Facts, Sightings
from keras_vreid.data.times import Moment
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError, require_choice
from keras_vreid.matching.calibration import MatchCalibration
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.results import Match, SearchResult
from keras_vreid.matching.selection import Names, Selection, as_names, as_seconds, spelled_as

OnePer = Literal["vehicle", "track"]


class Candidates(NamedTuple):
    """A query's best rows, best first."""

    sightings: Sightings
    scores: Vectors
    evidence: dict[str, Vectors]


class Ranking(NamedTuple):
    """What is known of a query, and a function that gives its best so many candidates."""

    facts: Facts
    best: Callable[[int], Candidates]


class Corpus(Protocol):
    """What is searched."""

    @property
    def fingerprint(self) -> str | None: ...

    @property
    def clock(self) -> Clock | None: ...

    def has_camera(self, name: str) -> bool: ...

    def cameras(self) -> Iterable[str]: ...

    def size(self, selection: Selection) -> int: ...

    def rank(self, queries: list[Embedded], selection: Selection, count: int) -> Iterator[Ranking]:
        """Yields a ranking for each query in order. `count` is how many are asked for first."""


def select(corpus: Corpus, camera: Names, since: Moment, until: Moment) -> Selection:
    """Reads a user's filters. A camera's name may be in another case, unless that is taken too."""
    names, cameras = as_names(camera), list[str]()
    for name in names or ():
        known = [name] if corpus.has_camera(name) else list(corpus.cameras())
        cameras += spelled_as(name, known) or spelled_as(name, known, any_case=True)
    bounds = as_seconds(since, "since", corpus.clock), as_seconds(until, "until", corpus.clock)
    return Selection(None if names is None else tuple(cameras), *bounds)


def search_corpus(
    corpus: Corpus,
    queries: list[Embedded],
    selection: Selection,
    *,
    top: int = 10,
    one_per: OnePer | None = None,
    false_match_rate: float | None = None,
    calibration: MatchCalibration | None = None,
) -> list[SearchResult]:
    """Returns each query's best matches, leaving out its own file. See `Gallery.search`."""
    if top < 1:
        raise InputError(f"`top` must be 1 or more. Received {top}.")
    if one_per is not None:
        require_choice("one_per", one_per, get_args(OnePer))
    asked = [(group.sightings, row) for group in queries for row in range(len(group))]
    identity, results = cache(file_identity), []
    for (table, row), ranking in zip(asked, corpus.rank(queries, selection, top + 1), strict=True):
        file = table.file(row)
        matches = _matches(ranking, top, one_per, file, identity)
        results.append(
            SearchResult(table.path[row] or f"query {row}", matches, file, ranking.facts)
        )
    if calibration is None:
        return results
    return calibration.judge(results, corpus.size(selection), false_match_rate, corpus.fingerprint)


def _matches(
    ranking: Ranking,
    top: int,
    one_per: OnePer | None,
    own_file: str,
    identity: Callable[[str], Hashable],
) -> list[Match]:
    """Asks for more and more candidates, until enough are left of them."""
    count = top + 1
    while True:
        table, scores, evidence = ranking.best(count)
        others = np.arange(len(table))
        if own_file:
            others = others[
                [identity(table.file(row)) != identity(own_file) for row in range(len(table))]
            ]
        kept = _first_of_each(table, others, one_per)[:top]
        if len(kept) == top or len(table) < count:
            break
        count *= 4
    return [
        Match(
            table.spelled_paths[row],
            round(float(scores[row]), 6),
            table.file(row),
            table.facts(row),
            {name: round(float(values[row]), 6) for name, values in evidence.items()},
        )
        for row in kept.tolist()
    ]


def _first_of_each(sightings: Sightings, ranking: Rows, one_per: OnePer | None) -> Rows:
    """Keeps the first row of each vehicle or track. A row without a vehicle goes by its track."""
    if one_per is None:
        return ranking
    ranked = sightings[ranking]
    codes, count = ranked.track_codes(), len(ranking)
    codes = np.where(codes < 0, count + np.arange(count), codes)
    if one_per == "vehicle" and ranked.vehicle is not None:
        codes = np.where(ranked.vehicle == "", codes, 2 * count + label_codes(ranked.vehicle))
    return ranking[np.sort(np.unique(codes, return_index=True)[1])]


def file_identity(file: str) -> Hashable:
    """Is equal for two spellings of one file, through links and case-blind file systems too."""
    try:
        status = os.stat(file)  # noqa: PTH116 - called for every image of a corpus
    except (OSError, ValueError):
        return file
    # Some network and removable drives report no inode.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file)

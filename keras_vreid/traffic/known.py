"""Turns a column of known values and a person's decisions into answers about rows."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.labels import Labels, label_codes, map_labels, tidy_label
from keras_vreid.data.manifest import HEADERS
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.table import plain_header
from keras_vreid.errors import InputError, suggest
from keras_vreid.matching.answers import Answers, components
from keras_vreid.matching.neighbours import Rows
from keras_vreid.traffic.decisions import Decision

# What plate readers and people write where they could not tell, as `plain_header` spells it.
_UNREAD = frozenset(
    ["na", "nan", "none", "null", "unknown", "unreadable", "noread", "noplate", "notread"]
)
_MOST_STEPS_SHOWN = 8

# Two rows that are one vehicle, and who says so: a decision, a known value, or a track.
_Reason = tuple[int, int, str]


def known_column(sightings: Sightings, name: str) -> str:
    """Returns the column that a user means by this name."""
    columns = [column for column in sightings.columns() if column != "time"]
    plain = plain_header(name)
    ours = [column for column, others in HEADERS.items() if plain in others.split()]
    for column in (name, *(c for c in columns if plain_header(c) == plain), *ours):
        if column in columns:
            return column
    if ours:
        raise InputError(f'{sightings.source} has no value in a column "{name}".')
    raise InputError(
        f'{sightings.source} has no column "{name}". Its columns are: {", ".join(columns)}. '
        f"{suggest(name, columns)}"
    )


def known_values(sightings: Sightings, column: str) -> Labels:
    """Returns the values without case or spaces, and "" for those that say "not read"."""

    def comparable(text: str) -> str:
        text = "".join(tidy_label(text).casefold().split())
        return "" if text == "-1" or plain_header(text) in {"", *_UNREAD} else text

    return map_labels(sightings.columns()[column], comparable)


def read_answers(
    sightings: Sightings, tracks: Rows, known: str | None, decisions: Sequence[Decision]
) -> tuple[Answers, Rows, NDArray[np.bool_]]:
    """Checks what the user knows, and raises an error that names any contradiction.

    Args:
        sightings: The rows.
        tracks: Each row's track: the data's own, or inferred.
        known: The column whose values name vehicles, if there is one.
        decisions: Answers about single pairs.

    Returns:
        The answers by row; the tracks, with inferred ones taken apart where the answers say that
        they hold two vehicles; and whether each row is to be ignored.
    """
    count = len(sightings)
    if known is None and not decisions:
        return Answers.none(count), tracks, np.zeros(count, bool)
    values = np.full(count, -1) if known is None else label_codes(known_values(sightings, known))
    is_inferred, row_of = sightings.track_codes() < 0, _row_finder(sightings, decisions)
    ends = {
        verdict: [(row_of[d.a], row_of[d.b or d.a], d.place) for d in decisions if d[2] == verdict]
        for verdict in ("same", "different", "ignore")
    }
    reasons = [(a, b, f"{place} says the same") for a, b, place in ends["same"]]
    reasons += _neighbours(values, f"they share a `{known}`")
    reasons += _neighbours(np.where(is_inferred, -1, tracks), "they share a `track`")
    groups = components(_pairs(reasons), count)

    value_of: dict[int, int] = {}
    for row in np.flatnonzero(values >= 0).tolist():
        if values[first := value_of.setdefault(groups[row], row)] != values[row]:
            raise _contradiction(sightings, reasons, first, row, f"their `{known}` differs")
    for a, b, place in ends["different"]:
        if groups[a] == groups[b]:
            raise _contradiction(sightings, reasons, a, b, f"{place} says that they differ")
    answers = Answers(groups, np.isin(groups, list(value_of)), groups[_pairs(ends["different"])])

    tracks = np.unique(tracks, return_inverse=True)[1]
    tracks = np.where(answers.spoiling(tracks) & is_inferred, count + np.arange(count), tracks)
    ignored_at = {tracks[row]: place for row, _, place in ends["ignore"]}
    for a, b, place in ends["same"]:
        for row in (row for row in (a, b) if tracks[row] in ignored_at):
            raise InputError(
                f"{place} matches {_row_name(sightings, row)} with another crop, but "
                f"{ignored_at[tracks[row]]} says to ignore its track. Remove one of the two."
            )
    return answers, tracks, np.isin(tracks, list(ignored_at))


def _row_finder(sightings: Sightings, decisions: Sequence[Decision]) -> dict[str, int]:
    """Finds each decided path, as the data spells it or as it was first listed."""
    row_of: dict[str, int] = {}
    for paths in (sightings.spelled_paths, sightings.path, sightings.extra.get("listed_as", ())):
        for row, path in enumerate(paths if decisions else ()):
            row_of.setdefault(_comparable(path), row)
    found = {}
    for decision in decisions:
        for path in filter(None, (decision.a, decision.b)):
            if (row := row_of.get(_comparable(path), -1)) < 0:
                raise InputError(
                    f"{decision.place}: {path} is not in {sightings.source}, whose paths look "
                    f"like {sightings.spelled_paths[0]}."
                )
            found[path] = row
    return found


def _comparable(path: str) -> str:
    return tidy_label(path).replace("\\", "/").removeprefix("./")


def _neighbours(codes: Rows, why: str) -> list[_Reason]:
    """Joins each row to the first that has its code."""
    first: dict[int, int] = {}
    return [
        (first[code], row, why)
        for row, code in enumerate(codes.tolist())
        if code >= 0 and first.setdefault(code, row) != row
    ]


def _pairs(reasons: list[_Reason]) -> Rows:
    return np.array([reason[:2] for reason in reasons], int).reshape(-1, 2).T


def _row_name(sightings: Sightings, row: int) -> str:
    number = row + 1 if sightings.row is None else sightings.row[row]
    return f"row {number} ({sightings.spelled_paths[row]})"


def _contradiction(
    sightings: Sightings, reasons: list[_Reason], start: int, end: int, denial: str
) -> InputError:
    """Spells out the shortest chain of reasons that makes two rows one vehicle."""
    edges = defaultdict(list)
    for a, b, why in reasons:
        edges[a].append((b, why))
        edges[b].append((a, why))
    steps: dict[int, list[str]] = {start: []}
    queue = [start]
    for row in queue:
        for other, why in edges[row]:
            if other not in steps:
                names = f"{_row_name(sightings, row)} and {_row_name(sightings, other)}"
                steps[other] = [*steps[row], f"  {names}: {why}"][:_MOST_STEPS_SHOWN]
                queue.append(other)
    return InputError(
        f"{sightings.source}: {_row_name(sightings, start)} and {_row_name(sightings, end)} cannot "
        f"be one vehicle, as {denial}. Yet these make them one:\n"
        + "\n".join(steps[end] or ["  they are the same row"])
        + "\nCorrect one of them."
    )

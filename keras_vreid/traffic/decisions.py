"""A person's decisions on pairs of crops, as the site page saves them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from keras_vreid.data.labels import as_labels
from keras_vreid.data.table import is_frame, load_table, table_of_frame
from keras_vreid.errors import InputError

Verdict = Literal["same", "different", "ignore"]

_HEADERS = {"a": "a patha", "b": "b pathb", "decision": "decision verdict answer"}


class Decision(NamedTuple):
    """What a person says of two crops, or of one. It holds for each crop's whole track.

    Attributes:
        a, b: Paths, as the data spells them. For "ignore", `b` is empty.
        decision: "same" vehicle, "different" vehicles, or "ignore" if `a` is not a vehicle.
        place: Where it was read, for messages.
    """

    a: str
    b: str
    decision: Verdict
    place: str = ""


Decisions: TypeAlias = str | os.PathLike[str] | Iterable[Sequence[str]] | Any


def read_decisions(source: Decisions) -> list[Decision]:
    """Reads a file or a DataFrame of `a`, `b` and `decision`, or a list of such rows."""
    if isinstance(source, str | os.PathLike):
        table = load_table(Path(source), _HEADERS, allow_empty=True)
    elif is_frame(source):
        table = table_of_frame(source, "the decisions")
    else:
        rows = list(source)
        if any(isinstance(row, str) or len(row) < len(_HEADERS) for row in rows):
            raise InputError('Each decision must be like ("a.jpg", "b.jpg", "same").')
        cells = {name: [row[number] for row in rows] for number, name in enumerate(_HEADERS)}
        table = table_of_frame(cells, "the decisions")
    columns = []
    for name, others in _HEADERS.items():
        if not (header := table.find(name, others)):
            raise table.missing(name, "Decisions are a table of a, b and decision.")
        columns.append(as_labels(table.columns[header]))
    return [
        _checked(a, b, text, table.place(index))
        for index, (a, b, text) in enumerate(zip(*columns, strict=True))
    ]


def _checked(a: str, b: str, text: str, place: str) -> Decision:
    verdict: Any = text.strip().lower()
    if verdict not in get_args(Verdict):
        raise InputError(f'{place}: the decision "{text}" is not same, different or ignore.')
    if not a or not (b or verdict == "ignore"):
        raise InputError(f"{place}: `{'b' if a else 'a'}` is empty.")
    return Decision(a, "" if verdict == "ignore" else b, verdict, place)

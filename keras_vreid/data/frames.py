"""`Sightings` as the typed columns that a DataFrame is made from."""

from __future__ import annotations

import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keras_vreid.data.sightings import Sightings

# Not 007, nor more digits than a float holds: those are names.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d\d)?|")


def typed_columns(sightings: Sightings) -> dict[str, list[Any]]:
    """An unknown value is None, a date is a `datetime`, and an own column may be numbers."""
    columns = {name: [c or None for c in cells] for name, cells in sightings.columns().items()}
    for name, cells in sightings.extra.items():
        if all(map(_NUMBER.fullmatch, distinct := set(cells))):
            kind = int if all(re.fullmatch(r"-?\d*", text) for text in distinct) else float
            columns[name] = [kind(cell) if cell else None for cell in cells]
    if sightings.time is not None:
        spelled = (sightings.spelled_time(row) for row in range(len(sightings)))
        is_date = sightings.clock in ("local", "utc")
        columns["time"] = [
            None if time == "" else datetime.fromisoformat(str(time)) if is_date else time
            for time in spelled
        ]
    return columns

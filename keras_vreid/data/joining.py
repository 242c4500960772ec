"""Puts several tables together, if their times can be compared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.clocks import Clock, Times, require_comparable
from keras_vreid.data.sightings import Sightings, clocks_of


def join_sightings(tables: list[Sightings]) -> Sightings:
    """Stacks tables, with each path as the file that it opens."""

    def stacked(name: str) -> NDArray[Any]:
        return np.concatenate([t.columns().get(name, np.full(len(t), "", object)) for t in tables])

    def files(column: str) -> list[str]:
        has = [(t, getattr(t, column) is not None) for t in tables]
        return [t.file(row, column) if there else "" for t, there in has for row in range(len(t))]

    offsets = [np.zeros(len(t)) if t.utc_offset is None else t.utc_offset for t in tables]
    clock: Clock = next((clock for clock, _ in clocks_of(*tables)), "seconds")
    seconds = np.concatenate([table.times.seconds for table in tables])
    return Sightings(
        files("path"),
        mask=files("mask"),
        **{name: stacked(name) for name in ("vehicle", "camera", "track")},  # type: ignore[arg-type]
        time=Times(seconds, clock, np.concatenate(offsets) if clock == "utc" else None),
        extra={name: stacked(name) for table in tables for name in table.extra},
        source=tables[0].source,
        held={},
    )


def require_one_clock(*tables: Sightings) -> None:
    """Refuses tables whose times cannot be subtracted from each other."""
    require_comparable(*clocks_of(*tables))

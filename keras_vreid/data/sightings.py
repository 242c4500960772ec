"""The one table that every part takes: a row per crop."""

from __future__ import annotations

import copy
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.errors import InputError

Labels = NDArray[np.object_]
Protocol = Literal["standard", "one-per-vehicle", "within-camera"]
Clock = Literal["seconds", "local", "utc"]

COLUMNS = ("path", "vehicle", "camera", "time", "track", "split", "mask")
SPLITS = ("train", "val", "query", "gallery")
SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "probe": "query",
    "test": "gallery",
}
# Trackers reuse ids, so an id that returns after this long starts a new track.
TRACK_GAP_SECONDS = 300
_ACCENT_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")
EPOCH = datetime(1970, 1, 1)


def as_labels(values: Iterable[Any]) -> Labels:
    """Returns the values as text, with "" for a missing one (None or NaN)."""
    return np.array(["" if v is None or v != v else str(v) for v in values], dtype=object)


def label_codes(labels: Iterable[Any]) -> NDArray[np.int64]:
    """Numbers the labels from 0 in order of appearance. An unknown label gets -1."""
    codes = {"": -1}
    return np.array(
        [codes.setdefault(label, len(codes) - 1) for label in as_labels(labels)], dtype=np.int64
    )


class Sightings:
    """A row per crop, with `path` and, where known, labels and a time.

    A column that the data lacks is None. Within a column, "" (or NaN for `time`) is unknown.

    Attributes:
        path: Image paths as the source spells them: absolute, or relative to `root`.
        vehicle, camera, track, split, mask: Text columns.
        time: Seconds. With a `clock` of "local" or "utc", they count from 1970-01-01.
        root: The folder that relative paths start from.
        protocol: How the data is scored. "one-per-vehicle" is VehicleID's, and "within-camera"
            counts matches in the query's own camera, as BoxCars needs.
        source: The manifest or folder that was read, for messages.
        row: Each row's number in its manifest, for messages.

    Example:
        >>> sightings = Sightings(["a.jpg", "b.jpg"], vehicle=["007", "7"])
        >>> list(sightings[sightings.vehicle == "007"].path)
        ['a.jpg']
    """

    def __init__(
        self,
        path: Iterable[str | os.PathLike[str]],
        *,
        vehicle: Iterable[Any] | None = None,
        camera: Iterable[Any] | None = None,
        track: Iterable[Any] | None = None,
        split: Iterable[str] | None = None,
        mask: Iterable[str | os.PathLike[str]] | None = None,
        time: ArrayLike | None = None,
        clock: Clock = "seconds",
        root: str | os.PathLike[str] = ".",
        protocol: Protocol = "standard",
        source: str = "the data",
        row: ArrayLike | None = None,
    ) -> None:
        self.path = as_labels(path)
        self.vehicle = _known(vehicle)
        self.camera = _known(camera)
        self.track = _known(track)
        self.split = _known(split)
        self.mask = _known(mask)
        self.time = None if time is None else np.asarray(time, dtype=np.float64)
        self.clock = clock
        self.root = Path(root).absolute()
        self.protocol = protocol
        self.source = source
        self.row = None if row is None else np.asarray(row, dtype=np.int64)
        for name, column in self.columns().items():
            if len(column) != len(self):
                raise InputError(
                    f"`{name}` must have one value for each of the {len(self)} paths. "
                    f"Received {len(column)}."
                )

    def __len__(self) -> int:
        return len(self.path)

    def __repr__(self) -> str:
        return f"<Sightings: {len(self)} rows of {', '.join(self.columns())}>"

    def __getitem__(self, rows: slice | ArrayLike) -> Sightings:
        """Returns the rows picked by a slice, by indices or by a boolean mask."""
        picked = np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        subset = copy.copy(self)
        for name in (*COLUMNS, "row"):
            if (column := getattr(self, name)) is not None:
                setattr(subset, name, column[picked])
        return subset

    def columns(self) -> dict[str, NDArray[Any]]:
        """Returns the columns that are present, ready for `pandas.DataFrame`."""
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    def file(self, index: int, column: str = "path") -> str:
        """Returns the path that opens a row's image or, for the column "mask", its mask."""
        spelled = getattr(self, column)[index]
        file = os.path.join(self.root, spelled)  # noqa: PTH118 - many times faster than Path
        if ("\\" in spelled or not spelled.isascii()) and not os.path.lexists(file):
            # A manifest from another system has its separators, and its spelling of accents.
            for form in _ACCENT_FORMS:
                other = self.root / unicodedata.normalize(form, spelled.replace("\\", "/"))
                if other.exists():
                    return str(other)
        return file

    def has_mask(self, index: int) -> bool:
        """Says whether a row came with a mask."""
        return self.mask is not None and bool(self.mask[index])

    def place(self, index: int) -> str:
        """Returns where a row came from, as the start of a message."""
        return self.source if self.row is None else f"{self.source}, row {self.row[index]}"

    def facts(self, index: int) -> dict[str, str | float]:
        """Returns a row's known labels and time, as JSON can hold them."""
        known: dict[str, str | float] = {
            name: column[index]
            for name in ("vehicle", "camera", "track")
            if (column := getattr(self, name)) is not None and column[index]
        }
        if self.time is not None and not np.isnan(seconds := float(self.time[index])):
            known["time"] = spell_time(seconds, self.clock)
        return known

    def track_codes(self) -> NDArray[np.int64]:
        """Numbers the tracks across all cameras. A row without a track gets -1."""
        if self.track is None:
            return np.full(len(self), -1)
        cameras = label_codes([""] * len(self) if self.camera is None else self.camera)
        ids = label_codes(self.track)
        times = np.zeros(len(self)) if self.time is None else self.time
        order = np.lexsort((times, ids, cameras))
        starts = (np.diff(cameras[order]) != 0) | (np.diff(ids[order]) != 0)
        starts |= np.diff(times[order]) > TRACK_GAP_SECONDS
        codes = np.zeros(len(self), dtype=np.int64)
        codes[order[1:]] = np.cumsum(starts)
        return np.where(ids < 0, -1, codes)

    def require_vehicles(self, purpose: str) -> Labels:
        """Returns the `vehicle` column, or explains how to give one."""
        if self.vehicle is None:
            raise InputError(
                f"{self.source} has no vehicle labels, which {purpose} needs. Use a manifest with "
                "a `vehicle` column, a folder per vehicle, or names like 0002_c002_00030600_0.jpg."
            )
        return self.vehicle


def spell_time(seconds: float, clock: Clock) -> str | float:
    if clock == "seconds":
        return seconds
    return (EPOCH + timedelta(seconds=seconds)).isoformat() + ("Z" if clock == "utc" else "")


def join_sightings(tables: list[Sightings]) -> Sightings:
    """Stacks tables' labels and times, with each path as the file that it opens."""
    columns: dict[str, Any] = {}
    for name, blank in (("vehicle", ""), ("camera", ""), ("track", ""), ("time", np.nan)):
        parts = [table.columns().get(name, [blank] * len(table)) for table in tables]
        columns[name] = np.concatenate(parts)
    files = (table.file(row) for table in tables for row in range(len(table)))
    return Sightings(files, **columns, clock=tables[0].clock, source=tables[0].source)


def require_one_clock(*tables: Sightings) -> None:
    """Refuses tables whose times cannot be subtracted from each other."""
    require_comparable(*clocks_of(*tables))


def clocks_of(*tables: Sightings) -> list[tuple[Clock, str]]:
    """Returns the clock and the source of each table that has any time."""
    return [
        (t.clock, t.source) for t in tables if t.time is not None and not np.isnan(t.time).all()
    ]


def require_comparable(*clocks: tuple[Clock, str]) -> None:
    """Refuses different clocks. Each comes with the name of what uses it."""
    kinds = {
        "seconds": "plain seconds",
        "local": "dates without a zone",
        "utc": "dates with a zone",
    }
    if len(sources := dict(clocks)) > 1:
        uses = " and ".join(f"{source} has {kinds[clock]}" for clock, source in sources.items())
        raise InputError(f"The times cannot be compared: {uses}. Write them in one way.")


def rows_by_code(codes: NDArray[np.int64]) -> dict[int, NDArray[np.int64]]:
    """Groups row numbers by label code, leaving out the unknown."""
    groups = defaultdict(list)
    for row, code in enumerate(codes.tolist()):
        if code >= 0:
            groups[code].append(row)
    return {code: np.array(rows) for code, rows in groups.items()}


def _known(values: Iterable[Any] | None) -> Labels | None:
    """Returns a text column, or None where it has no value at all."""
    if values is None:
        return None
    labels = as_labels(values)
    return labels if any(labels) else None

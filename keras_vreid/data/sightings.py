"""The one table that every part takes: a row per crop."""

from __future__ import annotations

import copy
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sized
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.data.clocks import (
    Clock,
    Seconds,
    Times,
    require_durations,
    spell_time,
)
from keras_vreid.data.frames import typed_columns
from keras_vreid.data.labels import Labels, as_labels, beside, label_codes, map_labels, tidy_label
from keras_vreid.data.manifest import SPLIT_NAMES, SPLITS, Names, find_roles
from keras_vreid.data.table import Table, is_frame, table_of_frame
from keras_vreid.data.times import TimeSettings, read_times
from keras_vreid.errors import InputError, require_choice

if TYPE_CHECKING:
    import pandas
    import polars

Protocol = Literal["standard", "one-per-vehicle", "within-camera"]
Facts = dict[str, str | float]

COLUMNS = ("path", "vehicle", "camera", "time", "track", "split", "mask")
# Trackers reuse ids, so an id that returns after this long starts a new track.
TRACK_GAP_SECONDS = 300

# What trackers and labellers write for "not known". A vehicle may well be called NA or NULL.
_UNKNOWN_VEHICLE = {"-1", "-1.0", "-", "?", "unknown", "#n/a"}
_PLACEHOLDERS = {
    "vehicle": _UNKNOWN_VEHICLE,
    "track": _UNKNOWN_VEHICLE | {"na", "n/a", "<na>", "nan", "none", "null", "untracked"},
    "camera": set(),
}
_ACCENT_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")


class Sightings:
    """A row per crop, with `path` and, where known, labels, a time and columns of your own.

    The constructor checks and tidies everything, so a table means the same from any source. A
    column that the data lacks is None. Within a column, "" (or NaN for `time`) is unknown.

    Args:
        path: The images' paths. Or a whole table: a DataFrame, or a dictionary of columns.
        root: The folder where relative paths start.
        columns: Which of your columns is which of ours, as in `{"vehicle": "plate"}`.
        day_first: Whether 03/04/2026 is 3 April.
        time_unit: What plain numbers in `time` count: "s", "ms", "us", "ns", "min" or "h".
        time_format: How times are written, as for `datetime.strptime`.
        time_zone: Where the cameras are, such as "Europe/Berlin".
        clock: What plain numbers in `time` count from: "utc" or "local" for 1970, or "day" for
            midnight.
        protocol: How the data is scored. "one-per-vehicle" is VehicleID's, and "within-camera"
            counts matches in the query's own camera, as BoxCars needs.
        source: What to call the table in messages.
        extra: Columns to keep as they are, whatever their names.
        held: The images that have no file, by row. With it, a path may be empty.
        **values: The other columns by name, each with a value for every path.

    Attributes:
        path: Image paths as the source spells them: absolute, or relative to `root`.
        vehicle: Each row's identity, as text.
        camera: Its camera's name.
        track: Its tracker id, which is unique only within a camera.
        split: "train", "val", "query" or "gallery".
        mask: The path of its mask.
        time: Seconds, which count from what `clock` says.
        utc_offset: For the clock "utc", the seconds by which each row's own clock is ahead.
        extra: Your own columns, as text, by name.
        vehicle_is_folder: Whether `vehicle` is only each image's folder. See `without_guesses`.
        listed_as: For a gallery's rows, whose `path` is absolute, the paths as they were given.
        row: Each row's number in its manifest, for messages.

    Example:
        >>> sightings = Sightings(["a.jpg", "b.jpg"], vehicle=["007", 7], colour=["red", None])
        >>> sightings[sightings.vehicle == "007"].facts(0)
        {'vehicle': '007', 'colour': 'red'}
    """

    path: Labels
    vehicle: Labels | None = None
    camera: Labels | None = None
    track: Labels | None = None
    split: Labels | None = None
    mask: Labels | None = None
    time: Seconds | None = None
    clock: Clock = "seconds"
    utc_offset: Seconds | None = None
    listed_as: Labels | None = None
    vehicle_is_folder = False

    def __init__(
        self,
        path: Any,
        *,
        root: str | os.PathLike[str] = ".",
        columns: Names | None = None,
        day_first: bool | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        time_zone: str | tzinfo | None = None,
        clock: Clock | None = None,
        protocol: Protocol = "standard",
        source: str = "the data",
        extra: Mapping[str, Any] | None = None,
        held: Mapping[int, Any] | None = None,
        **values: Any,
    ) -> None:
        if not isinstance(source, str):
            # A column of that name, from `Sightings(**table)`.
            values["source"], source = source, "the data"
        require_choice("protocol", protocol, get_args(Protocol))
        table = _as_table(path, values, source)
        roles = find_roles(table, columns or {})
        known = {name: table.columns[header] for name, header in roles.headers.items()}
        self.root, self.protocol, self.source = Path(root).absolute(), protocol, table.source
        self.row = None if table.rows is None else np.asarray(table.rows, dtype=np.int64)
        self.path = as_labels(_cells("path", known.pop("path")))
        self.held: NDArray[Any] | None = None
        if held is not None:
            self.held = np.fromiter(map(held.get, range(len(self))), object, len(self))
        elif (is_empty := self.path == "").any():
            raise InputError(f"{table.place(int(is_empty.argmax()))}: `path` is empty.")

        days = known.pop("date", None)
        days = None if days is None else self._column(roles.headers["date"], days)
        if clock is not None and "time" in known:
            require_choice("clock", clock, get_args(Clock))
            known["time"] = Times(np.asarray(known["time"], dtype=np.float64), clock)
        unit, zone = time_unit or roles.time_unit, roles.time_zone or time_zone
        self._set(known, TimeSettings(day_first, unit, time_format, zone), days)
        if roles.time_zone and time_zone:
            self._set({"time": self.times}, TimeSettings(zone=time_zone))
        taken = {header for name, header in roles.headers.items() if name != "date"}
        own = {header: cells for header, cells in table.columns.items() if header not in taken}
        own = {
            name: as_labels(self._column(name, c)) for name, c in (own | dict(extra or {})).items()
        }
        named = beside(dict.fromkeys(COLUMNS), own)
        self.extra: dict[str, Labels] = {n: c for n, c in named.items() if n not in COLUMNS}

    def _column(self, name: str, values: Any) -> Any:
        if len(cells := _cells(name, values)) != len(self):
            raise InputError(
                f"`{name}` must have one value for each of the {len(self)} paths. "
                f"Received {len(cells)}."
            )
        return cells

    def _row_place(self, index: int) -> str:
        return f"{self.source}, row {index + 1 if self.row is None else self.row[index]}"

    def _set(self, known: dict[str, Any], settings: TimeSettings, days: Any = None) -> None:
        """Checks and stores known columns. One with no value at all becomes None."""
        for name in known.keys() - {"time"}:
            labels = as_labels([] if known[name] is None else self._column(name, known[name]))
            if name in _PLACEHOLDERS:
                labels = _tidy(labels, _PLACEHOLDERS[name])
            elif name == "split":
                labels = self._splits(labels)
            setattr(self, name, labels if name == "path" or any(labels) else None)
        if "time" not in known:
            return
        if isinstance(times := known["time"], Times):
            self._column("time", times.seconds)
        elif times is not None:
            times = self._column("time", times)
        if times is not None:
            times = read_times(times, self._row_place, settings, days=days, cameras=self.camera)
        is_known = times is not None and not np.isnan(times.seconds).all()
        self.time, self.clock, self.utc_offset = times if is_known else (None, "seconds", None)

    def _splits(self, labels: Labels) -> Labels:
        splits = map_labels(labels, lambda text: SPLIT_NAMES.get(tidy_label(text).lower(), text))
        if unknown := set(splits) - {"", *SPLITS}:
            index = next(row for row, name in enumerate(splits) if name in unknown)
            raise InputError(
                f'{self._row_place(index)}: split "{labels[index]}" is not {", ".join(SPLITS)}. '
                "To keep the column unread, pass --column split="
            )
        return splits

    def replace(self, settings: TimeSettings | None = None, /, **values: Any) -> Sightings:
        """Returns a copy with these columns added or changed. None removes a column."""
        changed = copy.copy(self)
        known = {name: cells for name, cells in values.items() if name in COLUMNS}
        changed._set(known, settings or TimeSettings())
        changed.vehicle_is_folder &= "vehicle" not in values
        changed.extra = {
            name: cells if name not in values else as_labels(self._column(name, cells))
            for name, cells in (self.extra | values).items()
            if name not in COLUMNS and cells is not None
        }
        return changed

    def without_guesses(self) -> Sightings:
        """Drops `vehicle` if it came only from folder names, which may not be identities."""
        return self.replace(vehicle=None) if self.vehicle_is_folder else self

    def __len__(self) -> int:
        return len(self.path)

    def __repr__(self) -> str:
        return f"<Sightings: {len(self)} rows of {', '.join(self.columns())}>"

    def __getitem__(self, rows: slice | ArrayLike) -> Sightings:
        """Returns the rows picked by a slice, by indices or by a boolean mask."""
        is_array = isinstance(rows, np.ndarray) and rows.ndim == 1
        picked: Any = rows if is_array else np.atleast_1d(np.arange(len(self))[rows])  # type: ignore[index]
        subset = copy.copy(self)
        for name in (*COLUMNS, "row", "utc_offset", "held", "listed_as"):
            if (column := getattr(self, name)) is not None:
                setattr(subset, name, column[picked])
        subset.extra = {name: column[picked] for name, column in self.extra.items()}
        return subset

    @property
    def times(self) -> Times:
        """The times with their clock, as all unknown where there are none."""
        seconds = np.full(len(self), np.nan) if self.time is None else self.time
        return Times(seconds, self.clock, self.utc_offset)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Returns the columns that are present, your own last. `time` is in seconds."""
        known = {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}
        return known | self.extra

    @property
    def spelled_paths(self) -> Labels:
        """The paths as the user wrote them."""
        return self.path if self.listed_as is None else self.listed_as

    def spelled_time(self, index: int) -> str | float:
        """Returns a row's time as its own clock showed it, or "" if it has none."""
        if self.time is None or np.isnan(seconds := float(self.time[index])):
            return ""
        offset = 0 if self.utc_offset is None else float(self.utc_offset[index])
        return spell_time(seconds, self.clock, offset)

    def facts(self, index: int) -> Facts:
        """Returns a row's known labels, time and own columns, as JSON can hold them."""
        labels = {name: getattr(self, name) for name in ("vehicle", "camera", "track")}
        facts: Facts = {n: column[index] for n, column in labels.items() if column is not None}
        facts["time"] = self.spelled_time(index)
        facts |= {name: column[index] for name, column in self.extra.items()}
        return {name: value for name, value in facts.items() if value != ""}

    def to_pandas(self) -> pandas.DataFrame:
        """Returns every column. Labels are text, and an own column of plain numbers is numeric."""
        import pandas

        return pandas.DataFrame(typed_columns(self))

    def to_polars(self) -> polars.DataFrame:
        """Returns every column, as `to_pandas` does."""
        import polars

        return polars.DataFrame(typed_columns(self))

    def file(self, index: int, column: str = "path") -> str:
        """Returns the path that opens a row's image or, for the column "mask", its mask."""
        if not (spelled := getattr(self, column)[index]):
            return ""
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
        return self.source if self.row is None else self._row_place(index)

    def track_codes(self) -> NDArray[np.int64]:
        """Numbers the tracks across all cameras, by id. A row without a track gets -1."""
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
                f"{self.source} has no vehicle labels, which {purpose} needs. Give a manifest with "
                "a `vehicle` column (or name one with --column vehicle=NAME), a folder for each "
                "vehicle, or names like 0002_c002_00030600_0.jpg."
            )
        return self.vehicle

    def require_durations(self) -> None:
        """Refuses times that cannot be subtracted to give the length of a trip."""
        require_durations(self.times, self.source)


def _as_table(path: Any, values: dict[str, Any], source: str) -> Table:
    given = {name: cells for name, cells in values.items() if cells is not None}
    if isinstance(path, Table) or is_frame(path):
        table = path if isinstance(path, Table) else table_of_frame(path, source)
    else:
        table = Table({"path": path}, source)
    # A generator can be read only once.
    columns = {
        n: c if isinstance(c, Times) else _cells(n, c) for n, c in (table.columns | given).items()
    }
    return replace(table, columns=columns)


def _cells(name: str, values: Any) -> Any:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        hint = "To read a file, use `read_sightings`." if name == "path" else ""
        raise InputError(f"`{name}` must have a value for each row. Received {values!r}. {hint}")
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    if getattr(getattr(values, "dtype", None), "time_zone", None):
        # Polars would drop the zone on the way to NumPy.
        return list(values)
    return values if isinstance(values, Sized) else list(values)


def _tidy(labels: Labels, placeholders: set[str]) -> Labels:
    def tidy(text: str) -> str:
        return "" if (label := tidy_label(text)).lower() in placeholders else label

    return map_labels(labels, tidy)


def clocks_of(*tables: Sightings) -> list[tuple[Clock, str]]:
    """Returns the clock and the source of each table that has any time."""
    return [(t.clock, t.source) for t in tables if not np.isnan(t.times.seconds).all()]


def rows_by_code(codes: NDArray[np.int64]) -> dict[int, NDArray[np.int64]]:
    """Groups row numbers by label code, leaving out the unknown."""
    groups = defaultdict(list)
    for row, code in enumerate(codes.tolist()):
        if code >= 0:
            groups[code].append(row)
    return {code: np.array(rows) for code, rows in groups.items()}

"""Reads a manifest: a CSV, TSV or Parquet table with a row per crop."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from keras_vreid.data.sightings import SPLIT_NAMES, SPLITS, Sightings
from keras_vreid.data.table import read_table
from keras_vreid.data.times import TimeColumn
from keras_vreid.errors import InputError

_HEADERS = {
    "path": "path image filename file img imagepath imgpath filepath imagename imagefile crop",
    "vehicle": "vehicle vehicleid pid vid identity carid label",
    "camera": "camera cam cameraid camid cameraname",
    "time": "time timestamp datetime ts seconds",
    "date": "date",
    "track": "track trackid tracklet trackletid",
    "split": "split subset",
    "mask": "mask maskpath maskfile",
}


def read_manifest(file: Path, *, day_first: bool | None = None) -> Sightings:
    """Reads a manifest. Relative paths start from its folder."""
    cells, rows = read_table(file, _HEADERS)
    columns: dict[str, Any] = dict(cells)
    for name in ("vehicle", "camera", "track"):
        if name in cells:
            # macOS and Windows spell one accented name with different code points.
            columns[name] = [unicodedata.normalize("NFC", cell) for cell in cells[name]]
    if "split" in cells:
        columns["split"] = _read_splits(cells["split"], rows, file)
    dates, times = columns.pop("date", None), columns.pop("time", None)
    if times is None and dates and any(":" in date for date in dates):
        dates, times = None, dates
    if times and any(times):
        if dates:
            times = [_join_date(date, time) for date, time in zip(dates, times, strict=True)]
        columns["time"], columns["clock"] = TimeColumn(times, rows, file, day_first).parse()
    return Sightings(**columns, root=file.parent, source=str(file), row=rows)


def _join_date(date: str, time: str) -> str:
    return f"{date} {time}".strip() if re.match(r"\d\d?:", time) else time


def _read_splits(cells: list[str], rows: list[int], file: Path) -> list[str]:
    for cell, row in zip(cells, rows, strict=True):
        if cell and cell.lower() not in SPLIT_NAMES:
            raise InputError(f'{file}, row {row}: split "{cell}" is not {", ".join(SPLITS)}.')
    return [SPLIT_NAMES.get(cell.lower(), "") for cell in cells]

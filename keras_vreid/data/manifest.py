"""Reads a manifest: a CSV, TSV or Parquet table with a row per crop."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_vreid.data.sightings import SPLIT_NAMES, SPLITS, Sightings
from keras_vreid.data.text import read_text
from keras_vreid.data.times import TimeColumn
from keras_vreid.data.writing import FORMULA
from keras_vreid.errors import InputError

# Headers are compared in lower case, without spaces, punctuation or a unit in brackets.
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
_COLUMN_OF = {header: name for name, headers in _HEADERS.items() for header in headers.split()}
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50

Table = tuple[dict[str, list[str]], list[int]]


def read_manifest(file: Path, *, day_first: bool | None = None) -> Sightings:
    """Reads a manifest. Relative paths start from its folder."""
    if file.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f'{file} is a workbook. Save it as "CSV UTF-8".')
    is_parquet = file.suffix.lower() in (".parquet", ".pq")
    cells, rows = _read_parquet(file) if is_parquet else _read_delimited(file)
    if not rows:
        raise InputError(f"{file} has a header but no rows.")
    if "" in cells["path"]:
        raise InputError(f"{file}, row {rows[cells['path'].index('')]}: `path` is empty.")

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


def _plain(header: str) -> str:
    return re.sub(r"\((s|sec|seconds)\)|\[s\]|[\W_]", "", header.lower())


def _locate_columns(header: Sequence[str], file: Path) -> dict[str, int]:
    """Returns each known column's position. Our own name for a column beats the others."""
    positions = {}
    plain = [_plain(cell) for cell in header]
    for name in _HEADERS:
        found = [i for i, cell in enumerate(plain) if cell == name] or [
            i for i, cell in enumerate(plain) if _COLUMN_OF.get(cell) == name
        ]
        if len(found) > 1:
            first, second = (header[i].strip() for i in found[:2])
            raise InputError(
                f'{file}: columns "{first}" and "{second}" could both be `{name}`. '
                f"Name the right one, and only that one, `{name}`."
            )
        if found:
            positions[name] = found[0]
    if "path" not in positions:
        raise InputError(
            f"{file} has no `path` column. Its header is: {', '.join(header)[:200]}\n"
            "A manifest's header names `path` and any of vehicle, camera, time, track, split, mask."
        )
    return positions


def _find_header(text: str) -> tuple[int, str]:
    """Returns the line and delimiter that give a `path` column and the most other known ones."""
    best = (0, 0, ",")
    for number, line in enumerate(itertools.islice(text.split("\n", 64), _LINES_ABOVE_HEADER)):
        for delimiter in _DELIMITERS:
            names = {_COLUMN_OF.get(_plain(cell)) for cell in line[:10_000].split(delimiter)}
            if "path" in names and len(names) > best[0]:
                best = (len(names), number, delimiter)
    return best[1:]


def _read_delimited(file: Path) -> Table:
    text = read_text(file)
    if not text.strip():
        raise InputError(f"{file} is empty.")

    above, delimiter = _find_header(text)
    lines = itertools.islice(io.StringIO(text), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[int] = []
    row = above
    try:
        header = [cell.strip() for cell in next(reader)]
        row += 1
        positions = _locate_columns(header, file)
        cells: dict[str, list[str]] = {name: [] for name in positions}
        for record in reader:
            row += 1
            record = [cell.strip() for cell in record]
            if not any(record) or record == header:
                continue
            if any(record[len(header) :]):
                raise InputError(
                    f"{file}, row {row}: {len(record)} cells under a header of {len(header)}. "
                    f"Put quotes around a value that holds {delimiter!r}."
                )
            record += [""] * (len(header) - len(record))
            rows.append(row)
            for name, position in positions.items():
                cell = record[position]
                cells[name].append(cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell)
    except csv.Error as error:
        raise InputError(f"{file}, row {row + 1}: a quote is not closed ({error}).") from error
    return cells, rows


def _read_parquet(file: Path) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as source:
            header = source.schema_arrow.names
            positions = _locate_columns(header, file)
            table = source.read([header[position] for position in positions.values()])
        cells = {}
        for name, position in positions.items():
            # Arrow writes 7.0 as "7", which undoes pandas turning ids with gaps into floats.
            text = table[header[position]].cast(pyarrow.string()).to_pylist()
            is_float = pyarrow.types.is_floating(table[header[position]].type)
            cells[name] = ["" if not v or (is_float and v == "nan") else v.strip() for v in text]
    except pyarrow.ArrowException as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from error
    return cells, list(range(1, table.num_rows + 1))

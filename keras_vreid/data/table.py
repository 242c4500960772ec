"""Reads a CSV, TSV or Parquet table by its columns' usual names, as people really save one."""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from keras_vreid.data.text import read_text
from keras_vreid.data.writing import FORMULA
from keras_vreid.errors import InputError

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50

# Each column's name, and the headers that stand for it. Headers are compared in lower case,
# without spaces, punctuation or a unit of seconds in brackets.
Headers = dict[str, str]
Table = tuple[dict[str, list[str]], list[int]]


def read_table(file: Path, headers: Headers, required: int = 1) -> Table:
    """Returns each known column's cells, and the rows' numbers.

    The first `required` columns of `headers` must be there, with no cell empty.
    """
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    if file.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f'{file} is a workbook. Save it as "CSV UTF-8".')
    is_parquet = file.suffix.lower() in (".parquet", ".pq")
    cells, rows = (_read_parquet if is_parquet else _read_delimited)(file, headers, required)
    if not rows:
        raise InputError(f"{file} has a header but no rows.")
    for name in list(headers)[:required]:
        if "" in cells[name]:
            raise InputError(f"{file}, row {rows[cells[name].index('')]}: `{name}` is empty.")
    return cells, rows


def _plain(header: str) -> str:
    return re.sub(r"\((s|sec|seconds)\)|\[s\]|[\W_]", "", header.lower())


def _locate_columns(
    header: Sequence[str], file: Path, headers: Headers, required: int
) -> dict[str, int]:
    """Returns each known column's position. Our own name for a column beats the others."""
    positions = {}
    plain = [_plain(cell) for cell in header]
    for name, others in headers.items():
        found = [i for i, cell in enumerate(plain) if cell == name] or [
            i for i, cell in enumerate(plain) if cell in others.split()
        ]
        if len(found) > 1:
            first, second = (header[i].strip() for i in found[:2])
            raise InputError(
                f'{file}: columns "{first}" and "{second}" could both be `{name}`. '
                f"Name the right one, and only that one, `{name}`."
            )
        if found:
            positions[name] = found[0]
    if missing := [name for name in list(headers)[:required] if name not in positions]:
        raise InputError(
            f"{file} has no `{missing[0]}` column. Its header is: {', '.join(header)[:200]}\n"
            f"The columns that are read are: {', '.join(headers)}."
        )
    return positions


def _find_header(text: str, headers: Headers) -> tuple[int, str]:
    """Returns the line and delimiter that give the first column and the most other known ones."""
    best = (0, 0, ",")
    column_of = {other: name for name, others in headers.items() for other in others.split()}
    for number, line in enumerate(itertools.islice(text.split("\n", 64), _LINES_ABOVE_HEADER)):
        for delimiter in _DELIMITERS:
            names = {column_of.get(_plain(cell)) for cell in line[:10_000].split(delimiter)}
            if next(iter(headers)) in names and len(names) > best[0]:
                best = (len(names), number, delimiter)
    return best[1:]


def _read_delimited(file: Path, headers: Headers, required: int) -> Table:
    text = read_text(file)
    if not text.strip():
        raise InputError(f"{file} is empty.")

    above, delimiter = _find_header(text, headers)
    lines = itertools.islice(io.StringIO(text), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[int] = []
    row = above
    try:
        header = [cell.strip() for cell in next(reader)]
        row += 1
        positions = _locate_columns(header, file, headers, required)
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


def _read_parquet(file: Path, headers: Headers, required: int) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as source:
            header = source.schema_arrow.names
            positions = _locate_columns(header, file, headers, required)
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

"""Reads a table as people really save one: delimited text, a workbook, Parquet or a DataFrame."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.labels import as_labels, as_text
from keras_vreid.data.text import FORMULA, read_text
from keras_vreid.errors import InputError, suggest

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50

# Each column's name, and the headers that stand for it, as `plain_header` spells them.
Headers = dict[str, str]

logger = logging.getLogger(__name__)


@dataclass
class Table:
    """Cells of any type by header, and each row's number in `source`, for messages."""

    columns: dict[str, Any]
    source: str
    rows: Sequence[int] | None = None

    def place(self, index: int) -> str:
        return f"{self.source}, row {index + 1 if self.rows is None else self.rows[index]}"

    def find(self, name: str, others: str) -> str | None:
        """Returns a column's header. Our own name for it beats the `others`."""
        plain = {header: plain_header(header) for header in self.columns}
        found = [header for header in plain if plain[header] == name] or [
            header for header in plain if plain[header] in others.split()
        ]
        if len(found) > 1:
            raise InputError(
                f'{self.source}: columns "{found[0]}" and "{found[1]}" could both be `{name}`. '
                f"Name the right one, and only that one, `{name}`."
            )
        return found[0] if found else None

    def missing(self, name: str, advice: str) -> InputError:
        header = ", ".join(self.columns)[:200]
        return InputError(
            f"{self.source} has no `{name}` column. Its header is: {header}\n{advice}"
        )


@lru_cache(4096)
def plain_header(header: str) -> str:
    """Returns a header in lower case, without spaces, punctuation or a unit of seconds."""
    return re.sub(r"\((s|sec|seconds)\)|\[s\]|[\W_]", "", header.lower())


def read_table(
    file: Path, headers: Headers, required: int = 1
) -> tuple[dict[str, list[str]], list[int]]:
    """Returns the text of each column of `headers` that is there, and the rows' numbers.

    The first `required` columns must be there, with no cell empty.
    """
    table, cells = load_table(file, headers), {}
    for position, (name, others) in enumerate(headers.items()):
        if header := table.find(name, others):
            cells[name] = as_labels(table.columns[header]).tolist()
            if position < required and "" in cells[name]:
                raise InputError(f"{table.place(cells[name].index(''))}: `{name}` is empty.")
        elif position < required:
            raise table.missing(name, f"The columns that are read are: {', '.join(headers)}.")
    return cells, list(table.rows or ())


def load_table(
    file: Path, headers: Headers, sheet: str | None = None, allow_empty: bool = False
) -> Table:
    """Reads every column. The first of `headers` tells the header from any title above it."""
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    if file.suffix.lower() in WORKBOOK_SUFFIXES:
        table = _read_workbook(file, headers, sheet)
    elif file.suffix.lower() in (".parquet", ".pq"):
        table = _read_parquet(file)
    else:
        table = _read_delimited(file, headers)
    if not (table.rows or allow_empty):
        raise InputError(f"{file} has a header but no rows.")
    return table


def is_frame(data: object) -> bool:
    """Says whether `data` is a DataFrame, an Arrow table or a dictionary of columns."""
    return isinstance(data, Mapping) or hasattr(type(data), "columns")


def table_of_frame(frame: Any, source: str) -> Table:
    """Takes whatever `is_frame` accepts. Blank rows are left out, as they are from a file."""
    if isinstance(frame, Mapping):
        return Table({str(name): cells for name, cells in frame.items()}, source)
    import narwhals as nw

    if any(getattr(getattr(frame, "index", None), "names", ())):
        # A named index is a column to its owner, unless a column repeats it.
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    try:
        frame = nw.from_native(frame)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        schema = frame.schema
    except (TypeError, nw.exceptions.NarwhalsError) as error:
        raise InputError(f"{source} cannot be read as a table: {error}") from error
    columns: dict[str, Any] = {}
    is_blank = np.ones(len(frame), dtype=bool)
    for name, dtype in schema.items():
        series = frame.get_column(name)
        if dtype.is_nested() or dtype == nw.Binary:
            logger.info(f'Column "{name}" holds lists or bytes, so it is not kept.')
        elif not str(name).startswith("__index_level_"):
            is_blank &= series.is_null().to_numpy()
            is_naive = dtype == nw.Datetime and dtype.time_zone is None
            if is_naive or dtype.is_float() or dtype == nw.Duration:
                cells = series.to_numpy()
            else:
                if dtype == nw.Datetime:
                    series = series.cast(nw.Datetime("us", dtype.time_zone))
                cells = np.fromiter(map(_stripped, series.to_list()), object, len(series))
            columns[str(name).strip()] = cells
    rows = np.flatnonzero(~is_blank)
    return Table({n: cells[rows] for n, cells in columns.items()}, source, (rows + 1).tolist())


def _stripped(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell


def _read_parquet(file: Path) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as stored:
            return table_of_frame(stored.read(), str(file))
    except pyarrow.ArrowException as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from error


def _known_columns(cells: Iterable[Any], headers: Headers) -> int:
    """Counts the known columns in a line, or gives 0 if the first of them is not there."""
    plain = {plain_header(as_text(cell)[:200]) for cell in cells}
    found = [bool(plain.intersection(others.split())) for others in headers.values()]
    return sum(found) if found[0] else 0


def _read_workbook(file: Path, headers: Headers, sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(
                    f'{file} has no sheet "{sheet}". {suggest(sheet, book.sheet_names)}'
                )
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in (book.sheet_names if sheet is None else [sheet])
            }
    except CalamineError as error:
        raise InputError(f"{file} cannot be read as a workbook: {error}") from error
    counts = {
        name: [_known_columns(line, headers) for line in lines[:_LINES_ABOVE_HEADER]]
        for name, lines in sheets.items()
        if lines
    }
    if not counts:
        raise InputError(f"{file} is empty.")
    first, *others = [name for name in counts if any(counts[name])] or list(counts)[:1]
    if others:
        raise InputError(
            f'{file}: sheets "{first}" and "{others[0]}" could both be the table. '
            "Pass --sheet, or save the right one by itself."
        )
    above = int(np.argmax(counts[first]))
    records = ([_stripped(cell) for cell in line] for line in sheets[first][above:])
    return _table_of_records(enumerate(records, above + 1), str(file))


def _read_delimited(file: Path, headers: Headers) -> Table:
    text = read_text(file)
    if not text.strip():
        raise InputError(f"{file} is empty.")
    top = text.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    above, delimiter = max(
        itertools.product(range(len(top)), _DELIMITERS),
        key=lambda at: _known_columns(top[at[0]][:10_000].split(at[1]), headers),
    )
    if delimiter not in top[above]:
        # The header has no column that we know, or only one.
        delimiter = max(_DELIMITERS, key=top[above].count)

    def records() -> Iterable[tuple[int, list[str]]]:
        lines, row = itertools.islice(io.StringIO(text), above, None), above
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for row, record in enumerate(reader, above + 1):
                yield row, [cell.strip() for cell in record]
        except csv.Error as error:
            raise InputError(f"{file}, row {row + 1}: a quote is not closed ({error}).") from error

    table = _table_of_records(records(), str(file))
    table.columns = {_as_saved([h])[0]: _as_saved(cells) for h, cells in table.columns.items()}
    return table


def _as_saved(cells: list[str]) -> list[str]:
    """Undoes what writers do to a column on its way into text."""
    if all(re.fullmatch(r"-?(0|[1-9]\d*)\.0", cell) for cell in cells if cell):
        # pandas writes whole numbers so, where their column has gaps.
        return [cell[:-2] for cell in cells]
    return [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in cells]


def _is_total(record: list[Any]) -> bool:
    """A spreadsheet's last row may sum its columns: one word, and then only numbers."""
    first, *others = [text for text in map(as_text, record) if text] or [""]
    is_named = re.fullmatch(r"(grand )?(totals?|sum):?", first, re.IGNORECASE)
    return bool(is_named) and not any(letter.isalpha() for letter in "".join(others))


def _table_of_records(records: Iterable[tuple[int, list[Any]]], source: str) -> Table:
    """Takes numbered rows, of which the first is the header."""
    records = iter(records)
    header, kept, rows = next(records)[1], [], []
    width = len(header)
    for row, record in records:
        if record.count("") == len(record) or record == header or record[0] == "```":
            continue
        if any(record[width:]):
            raise InputError(
                f"{source}, row {row}: {len(record)} cells under a header of {width}. "
                "Put quotes around a value that holds the separator."
            )
        kept.append(record if len(record) == width else (record + [""] * width)[:width])
        rows.append(row)
    if kept and _is_total(kept[-1]):
        del kept[-1], rows[-1]
    columns: dict[str, Any] = {}
    for position, name in enumerate(map(as_text, header)):
        # A column with no header is a DataFrame's row numbers, or padding.
        if name:
            while name in columns:
                # It still matches as the first does, so a known column that repeats is refused.
                name += "_"
            columns[name] = [record[position] for record in kept]
    return Table(columns, source, rows)

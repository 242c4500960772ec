"""One Excel workbook with a sheet for each table."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from numbers import Real
from pathlib import Path
from typing import Any

import xlsxwriter

from keras_vreid.atomic import atomic_file

# Only these are read as times, so a camera called "08:00:00" stays text.
TIME_COLUMNS = ("time", "start", "end", "departure", "arrival", "first_time", "last_time")
# Excel's limits. A cell's is 32,767 UTF-16 units, of which a character may take two.
MAX_ROWS, _MAX_CHARACTERS = 1_048_576, 16_000

_EXCEL_EPOCH, _DAY = datetime(1899, 12, 30), timedelta(days=1)
_TIME_OF_DAY = re.compile(r"(?:day (\d+) )?(\d\d:\d\d:\d\d(?:\.\d+)?)")
_ROWS_MEASURED, _WIDEST_COLUMN = 200, 50

Rows = Sequence[Mapping[str, Any]]


def write_workbook(
    file: str | Path, tables: Mapping[str, Rows], time_columns: Collection[str] = TIME_COLUMNS
) -> None:
    """Writes tables as one `.xlsx` file, in which no text is a formula or a link.

    Numbers stay numbers, and None is an empty cell. Excel has no time zones, so a time is stored
    as its own clock showed it, and its format shows the offset. A table that is too long for one
    sheet continues on the next, as in "journeys (2)".

    Args:
        file: Where to write. It appears whole or not at all.
        tables: The rows of each sheet, by its name. A table with no rows gets no sheet.
        time_columns: The columns whose text is a time, as `spell_time` gives it.

    Example:
        >>> write_workbook("site.xlsx", {"counts": [{"camera": "007"}]})  # doctest: +SKIP
    """
    with (
        atomic_file(file) as staging,
        xlsxwriter.Workbook(staging, {"constant_memory": True, "use_zip64": True}) as book,
    ):
        writer = _SheetWriter(book, time_columns)
        for name, rows in tables.items():
            for part, start in enumerate(range(0, len(rows), MAX_ROWS - 1), start=1):
                title = name if part == 1 else f"{name} ({part})"
                writer.write(title, rows[start : start + MAX_ROWS - 1])


class _SheetWriter:
    def __init__(self, book: Any, time_columns: Collection[str]) -> None:
        self._book, self._time_columns = book, time_columns
        self._bold = book.add_format({"bold": True, "bottom": 1})
        self._formats: dict[str, Any] = {}

    def write(self, title: str, rows: Rows) -> None:
        sheet = self._book.add_worksheet(title)
        headers = list(dict.fromkeys(header for row in rows for header in row))
        places = {header: column for column, header in enumerate(headers)}
        for header, column in places.items():
            cells = [header, *(row.get(header) for row in rows[:_ROWS_MEASURED])]
            width = max(len(str(cell)) for cell in cells) + 4
            sheet.set_column(column, column, min(width, _WIDEST_COLUMN))
            _write_text(sheet, 0, column, header, self._bold)
        sheet.freeze_panes(1, 0)
        sheet.repeat_rows(0)
        sheet.autofilter(0, 0, len(rows), len(headers) - 1)
        for number, row in enumerate(rows, start=1):
            for header, cell in row.items():
                if cell is not None:
                    self._write_cell(sheet, number, places[header], header, cell)

    def _write_cell(self, sheet: Any, row: int, column: int, header: str, cell: Any) -> None:
        if isinstance(cell, str):
            if header in self._time_columns and (found := _as_excel_time(cell)):
                days, pattern = found
                if pattern not in self._formats:
                    self._formats[pattern] = self._book.add_format({"num_format": pattern})
                sheet.write_number(row, column, days, self._formats[pattern])
            elif cell:
                _write_text(sheet, row, column, cell)
        elif isinstance(cell, bool):
            sheet.write_boolean(row, column, cell)
        elif not isinstance(cell, (int, float, Real)):
            self._write_cell(sheet, row, column, header, str(cell))
        elif math.isfinite(cell):
            sheet.write_number(row, column, cell)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    # A file's name need not be valid Unicode.
    text = text.encode(errors="replace").decode()
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[:_MAX_CHARACTERS]}… (too long for Excel: see the CSV file)"
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup. In pieces, it is escaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _as_excel_time(text: str) -> tuple[float, str] | None:
    """Returns a time in Excel's days, and the number format that shows it."""
    with suppress(ValueError):
        if match := _TIME_OF_DAY.fullmatch(text):
            of_day = datetime.combine(date.min, time.fromisoformat(match[2])) - datetime.min
            return int(match[1] or 0) + of_day / _DAY, "[hh]:mm:ss"
        moment = datetime.fromisoformat(text)
        if moment.year > 1900:
            zone = f' "{moment.tzname()}"' if moment.tzinfo else ""
            return (moment.replace(tzinfo=None) - _EXCEL_EPOCH) / _DAY, f"yyyy-mm-dd hh:mm:ss{zone}"
    return None

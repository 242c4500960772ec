"""One Excel workbook with a sheet for each table."""

import math
import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

from keras_vreid.atomic import atomic_file
from keras_vreid.reports.xlsx import Cell, Package, number_cell, text_cell

# Only these are read as times, so a camera called "08:00:00" stays text.
TIME_COLUMNS = ("time", "start", "end", "departure", "arrival", "first_time", "last_time")
# Excel's limits. A cell's is 32,767 UTF-16 units, of which a character may take two.
MAX_ROWS, _MAX_CHARACTERS = 1_048_576, 16_000

_EXCEL_EPOCH, _DAY = datetime(1899, 12, 30), timedelta(days=1)
_TIME_OF_DAY = re.compile(r"(?:day (\d+) )?(\d\d:\d\d:\d\d(?:\.\d+)?)")
_ROWS_MEASURED, _WIDEST_COLUMN, _CELLS_REMEMBERED = 200, 50, 10_000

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
        tables: Each sheet's rows, by a name that Excel allows. An empty table gets no sheet.
        time_columns: The columns whose text is a time, as `spell_time` gives it.

    Example:
        >>> write_workbook("site.xlsx", {"counts": [{"camera": "007"}]})  # doctest: +SKIP
    """
    with (
        atomic_file(file) as staging,
        zipfile.ZipFile(staging, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        package = Package(archive)
        for name, rows in tables.items():
            for part, start in enumerate(range(0, len(rows), MAX_ROWS - 1), start=1):
                title = name if part == 1 else f"{name} ({part})"
                _add_table(package, title, rows[start : start + MAX_ROWS - 1], time_columns)
        if not package.titles:
            # A workbook must have a sheet.
            package.add_sheet("empty", [10], 1, [[text_cell("There are no rows.")]])
        package.finish()


def _add_table(package: Package, title: str, rows: Rows, time_columns: Collection[str]) -> None:
    # Cameras, classes and small counts repeat, so most cells are made once.
    plain = lru_cache(_CELLS_REMEMBERED, typed=True)(_plain_cell)

    def timed(value: Any) -> Cell:
        found = isinstance(value, (str, date, time)) and _as_excel_time(str(value))
        return package.formatted_cell(*found) if found else plain(value)

    headers = list(dict.fromkeys(chain.from_iterable(rows)))
    widths, columns = [], []
    for header in headers:
        values = [row.get(header) for row in rows]
        longest = max(len(str(value)) for value in (header, *values[:_ROWS_MEASURED]))
        widths.append(min(longest + 4, _WIDEST_COLUMN))
        columns.append(map(timed if header in time_columns else plain, values))
    first = [text_cell(header, is_bold=True) for header in headers]
    package.add_sheet(title, widths, len(rows) + 1, chain([first], zip(*columns, strict=True)))


def _plain_cell(value: Any) -> Cell:
    if value is None or value == "":
        return ""
    if not isinstance(value, str) and isinstance(value, (float, int, Real)):
        return number_cell(value) if math.isfinite(value) else ""  # type: ignore[arg-type]
    if len(text := str(value)) > _MAX_CHARACTERS:
        text = f"{text[:_MAX_CHARACTERS]}… (too long for Excel: see the CSV file)"
    return text_cell(text)


def _as_excel_time(text: str) -> tuple[float, str] | None:
    """Returns a time in Excel's days, and the number format that shows it."""
    try:
        if match := _TIME_OF_DAY.fullmatch(text):
            of_day = datetime.combine(date.min, time.fromisoformat(match[2])) - datetime.min
            return int(match[1] or 0) + of_day / _DAY, "[hh]:mm:ss"
        moment = datetime.fromisoformat(text)
        pattern = "yyyy-mm-dd hh:mm:ss"
        if moment.tzinfo:
            moment, pattern = moment.replace(tzinfo=None), f'{pattern} "{moment.tzname()}"'
        if moment.year > 1900:
            return (moment - _EXCEL_EPOCH) / _DAY, pattern
    except ValueError:
        pass
    return None

"""Reads times that are written as text, without guessing."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from keras_vreid.data.clocks import CLOCK_NAMES, DAY, EPOCH, Clock, Times
from keras_vreid.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "<na>"}
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?([.,]\d+)?\s*([ap]\.?m\.?)?", re.IGNORECASE)

_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}([.,' ]\d{3})+)?([.,]\d+)?([eE][-+]?\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CAMERA_DATE = re.compile(r"^(\d{4}):(\d\d):(\d\d)")
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT)(?=[-+]\d)")
_TWO_PARTS = re.compile(r"\d\d?:\d\d([.,]\d+)?")
_DURATION = re.compile(r"(?:day (\d+) )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_EXPONENT = re.compile(r"\d(?:[.,](\d+))?e\+?(\d+)", re.IGNORECASE)
# Spreadsheets show a number as 1.77612E+09 once it has more digits than this.
_SHOWN_DIGITS = 6


@dataclass
class TimeText:
    """The cells of a column of times. All of them help to settle how each one is read.

    Attributes:
        place: Says where a cell came from, for messages.
        format: As for `datetime.strptime`. Without it, the usual spellings are read.
    """

    cells: list[str]
    place: Callable[[int], str]
    day_first: bool | None = None
    format: str | None = None
    decimal_mark: str | None = None

    def parse(self) -> Times:
        """Plain numbers come back as they are, with the clock "seconds"."""
        self.cells = [" ".join(cell.replace("\N{MINUS SIGN}", "-").split()) for cell in self.cells]
        seconds, offsets = np.full(len(self.cells), np.nan), np.zeros(len(self.cells))
        clock: Clock | None = None
        for index, cell in enumerate(self.cells):
            if cell.lower() in MISSING:
                continue
            try:
                seconds[index], own_clock, offsets[index] = self._parse_cell(index)
            except InputError:
                raise
            except (ValueError, OverflowError, re.error) as error:
                problem = (
                    f'does not have the format "{self.format}".'
                    if self.format
                    else "is not a date and time, or a number of seconds.\n"
                    "Write times as 2026-04-03 10:15:00, or pass --time-format."
                )
                raise self._error(index, problem) from error
            if clock is None:
                clock, first = own_clock, index
            elif own_clock != clock:
                earlier = self.place(first).rpartition(", ")[2]
                raise self._error(
                    index,
                    f"is {CLOCK_NAMES[own_clock]}, but {earlier} has {CLOCK_NAMES[clock]}.\n"
                    "Write every time in the same way.",
                )
        if clock == "seconds":
            self._require_all_digits(seconds)
        return Times(seconds, clock or "seconds", offsets if clock == "utc" else None)

    def _error(self, index: int, problem: str) -> InputError:
        return InputError(f'{self.place(index)}: time "{self.cells[index]}" {problem}')

    def _parse_cell(self, index: int) -> tuple[float, Clock, float]:
        """Returns the seconds, their clock, and the offset from UTC."""
        cell = self.cells[index]
        if self.format:
            moment = datetime.strptime(cell, self.format)
            if not re.search("%[YyGc]", self.format):
                if re.search("%[bBm]", self.format):
                    raise self._error(index, "has no year.")
                return (
                    (moment.replace(tzinfo=None) - datetime(1900, 1, 1)).total_seconds(),
                    "day",
                    0,
                )
        elif _NUMBER.fullmatch(cell):
            return self._parse_number(index), "seconds", 0
        elif match := _DURATION.fullmatch(cell):
            days, hours, minutes, seconds = (float(n.replace(",", ".")) for n in match.groups("0"))
            return days * DAY + hours * 3600 + minutes * 60 + seconds, "day", 0
        elif _TWO_PARTS.fullmatch(cell):
            raise self._error(
                index,
                "could be hours and minutes, or minutes and seconds.\n"
                "Write 00:06:22, or pass --time-format %H:%M or --time-format %M:%S.",
            )
        else:
            try:
                moment = datetime.fromisoformat(cell)
            except ValueError:
                moment = self._parse_spelled(index)
                if TIME_OF_DAY.fullmatch(cell):
                    return (moment - EPOCH).total_seconds(), "day", 0
        if (offset := moment.utcoffset()) is None:
            return (moment - EPOCH).total_seconds(), "local", 0
        return moment.timestamp(), "utc", offset.total_seconds()

    def _require_all_digits(self, numbers: Any) -> None:
        """Refuses a column that a spreadsheet has rounded to its display, as 1.77612E+09."""
        large = np.flatnonzero(numbers >= 10**_SHOWN_DIGITS).tolist()
        matches = ((index, _EXPONENT.fullmatch(self.cells[index])) for index in large)
        rounded = [index for index, m in matches if m and len(m[1] or "") < int(m[2])]
        # A few such cells are only round numbers, as R writes them.
        if 2 * len(rounded) > len(large):
            raise self._error(
                rounded[0],
                "has lost its last digits.\n"
                "Go back to the original, and format the column as a whole number or as text.",
            )

    def _parse_number(self, index: int) -> float:
        cell = self.cells[index].replace("'", "").replace(" ", "")
        if "," in cell or "." in cell:
            mark = self.decimal_mark = self.decimal_mark or self._settle_decimal_mark()
            grouping = "," if mark == "." else "."
            if grouping in cell and re.search(
                rf"[{grouping}](?!\d{{3}}\b)|[{mark}].*[{grouping}]", cell
            ):
                raise self._error(index, f'does not use "{mark}" for decimals, as other rows do.')
            cell = cell.replace(grouping, "").replace(mark, ".")
        return float(cell)

    def _settle_decimal_mark(self) -> str:
        undecided = None
        for index, cell in enumerate(self.cells):
            marks = re.findall("[.,]", cell) if _NUMBER.fullmatch(cell) else []
            if len(marks) > 1:
                return marks[-1] if marks[0] != marks[-1] else {",": ".", ".": ","}[marks[0]]
            if marks and not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
                return marks[0]
            if marks == [","] and undecided is None:
                undecided = index
        if undecided is not None:
            raise self._error(
                undecided, "could have a decimal comma or a thousands comma. Use a decimal point."
            )
        return "."

    def _parse_spelled(self, index: int) -> datetime:
        from dateutil import parser, tz

        def zone(name: str | None, offset: int | None) -> object:
            if offset is None and name:
                raise self._error(index, f"names the zone {name}. Give an offset, such as +01:00.")
            return None if offset is None else tz.tzoffset(name, offset)

        # dateutil reads "UTC+2" as POSIX does, with the sign reversed. People do not.
        cell = _NAMED_OFFSET.sub("", _CAMERA_DATE.sub(r"\1-\2-\3", self.cells[index]))
        day_first = False
        if match := _DAY_AND_MONTH.search(cell):
            if self.day_first is None:
                self.day_first = self._settle_day_first()
            day_first = self.day_first
            if int(match[3 if day_first else 1]) > 12:
                order = "day" if day_first else "month"
                raise self._error(index, f"cannot be read with the {order} first, as others are.")
        moment = parser.parse(cell, default=EPOCH, dayfirst=day_first, tzinfos=zone)  # type: ignore[arg-type]
        if not TIME_OF_DAY.fullmatch(cell):
            # dateutil fills a missing year, month or day from the default.
            other = parser.parse(
                cell, default=datetime(1972, 3, 3), dayfirst=day_first, ignoretz=True
            )
            if other.date() != moment.date():
                raise ValueError("incomplete date")
        return moment

    def _settle_day_first(self) -> bool:
        undecided = None
        for index, cell in enumerate(self.cells):
            if match := _DAY_AND_MONTH.search(cell):
                first, second = int(match[1]), int(match[3])
                if max(first, second) > 12:
                    return first > 12
                if first != second and undecided is None:
                    undecided = index, first, second
        if undecided is None:
            return True
        index, first, second = undecided
        raise self._error(
            index,
            f"could be {first} {calendar.month_name[second]} or "
            f"{second} {calendar.month_name[first]}.\n"
            "Write dates as 2026-04-03, or pass --day-first or --month-first.",
        )

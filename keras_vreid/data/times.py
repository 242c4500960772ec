"""Turns a manifest's `time` column into seconds, without guessing."""

import calendar
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import EPOCH, Clock
from keras_vreid.errors import InputError

Moment = datetime | str | float | None

_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}([.,' ]\d{3})+)?([.,]\d+)?([eE][-+]?\d+)?")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CAMERA_DATE = re.compile(r"^(\d{4}):(\d\d):(\d\d)")
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT)(?=[-+]\d)")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-"}
# Over 3,000 years from 1970: such a number is milliseconds, or a date without separators.
_MAX_SECONDS = 1e11
_KINDS = {
    "seconds": "a number of seconds",
    "of day": "a time without a date",
    "local": "a date without a time zone",
    "utc": "a date with a time zone",
}


@dataclass
class TimeColumn:
    """The cells of a `time` column. All of them help to settle how each one is read."""

    cells: list[str]
    rows: list[int]
    file: Path | str
    day_first: bool | None = None
    decimal_mark: str | None = None

    def parse(self) -> tuple[NDArray[np.float64], Clock]:
        """Returns seconds, with NaN where unknown, and what they count from."""
        self.cells = [" ".join(cell.replace("\N{MINUS SIGN}", "-").split()) for cell in self.cells]
        seconds = np.full(len(self.cells), np.nan)
        first_of_kind: dict[str, int] = {}
        for index, cell in enumerate(self.cells):
            if cell.lower() in _MISSING:
                continue
            try:
                seconds[index], kind = self._parse_cell(index)
            except InputError:
                raise
            except (ValueError, OverflowError) as error:
                raise self._error(
                    index,
                    "is not a date and time, or a number of seconds.\n"
                    "Write times as 2026-04-03 10:15:00.",
                ) from error
            first_of_kind.setdefault(kind, index)
            if len(first_of_kind) > 1:
                other, earlier = next(iter(first_of_kind.items()))
                raise self._error(
                    index,
                    f"is {_KINDS[kind]}, but row {self.rows[earlier]} has {_KINDS[other]}.\n"
                    "Write every time in the same way.",
                )
        if "seconds" in first_of_kind and _are_day_counts(seconds[~np.isnan(seconds)]):
            raise self._error(
                first_of_kind["seconds"],
                "looks like a spreadsheet's count of days, not seconds.\n"
                "Format the column as a date and time, and save it again.",
            )
        if "utc" in first_of_kind:
            return seconds, "utc"
        return seconds, "local" if "local" in first_of_kind else "seconds"

    def _error(self, index: int, problem: str) -> InputError:
        where = f"{self.file}, row {self.rows[index]}" if self.rows else self.file
        return InputError(f'{where}: time "{self.cells[index]}" {problem}')

    def _parse_cell(self, index: int) -> tuple[float, str]:
        cell = self.cells[index]
        if _NUMBER.fullmatch(cell):
            return self._parse_number(index), "seconds"
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            moment = self._parse_spelled(index)
        if moment.tzinfo:
            return (moment - EPOCH.replace(tzinfo=UTC)).total_seconds(), "utc"
        kind = "of day" if _TIME_OF_DAY.fullmatch(cell) else "local"
        return (moment - EPOCH).total_seconds(), kind

    def _parse_number(self, index: int) -> float:
        cell = re.sub("[' ]", "", self.cells[index])
        if "," in cell or "." in cell:
            mark = self.decimal_mark = self.decimal_mark or self._settle_decimal_mark()
            grouping = "," if mark == "." else "."
            if re.search(rf"[{grouping}](?!\d{{3}}\b)|[{mark}].*[{grouping}]", cell):
                raise self._error(index, f'does not use "{mark}" for decimals, as other rows do.')
            cell = cell.replace(grouping, "").replace(mark, ".")
        if abs(seconds := float(cell)) > _MAX_SECONDS:
            raise self._error(index, "is too large to be seconds. Divide milliseconds by 1000.")
        return seconds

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
        if not _TIME_OF_DAY.fullmatch(cell):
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


def read_time(
    moment: datetime | str | float, name: str, day_first: bool | None = None
) -> tuple[float, Clock]:
    """Reads one time, as a manifest's would be read. `name` is its option's, for messages."""
    if isinstance(moment, int | float) and np.isfinite(moment):
        return float(moment), "seconds"
    (seconds,), clock = TimeColumn([str(moment)], [], f"`{name}`", day_first).parse()
    if np.isnan(seconds):
        raise InputError(f'`{name}` must be a date and time, or seconds. Received "{moment}".')
    return float(seconds), clock


def _are_day_counts(numbers: NDArray[np.float64]) -> bool:
    """Says whether, as days, all are whole seconds of this century, and not a video's frames."""

    def all_whole(values: NDArray[np.float64]) -> bool:
        return bool((np.abs(values - values.round()) < 0.001).all())

    this_century = ((numbers > 36_526) & (numbers < 73_051)).all()
    return bool(this_century) and all_whole(numbers * 86_400) and not all_whole(numbers * 3000)

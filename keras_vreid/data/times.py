"""Turns a column of times, of any type, into seconds on a known clock. It never guesses."""

import calendar
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.clocks import (
    DAY,
    HOUR,
    Clock,
    Seconds,
    Times,
    offsets_at,
    possible_offsets,
    read_zone,
    spell_time,
)
from keras_vreid.data.labels import as_labels, label_codes
from keras_vreid.data.time_text import MISSING, TimeText
from keras_vreid.errors import InputError, require_choice

Moment = datetime | str | float | None
Place = Callable[[int], str]

UNITS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60, "h": 1 / HOUR}
# Unix time passed this in 2001. No count from the start of a recording gets so far.
FIRST_UNIX_SECONDS = 1e9
# Over 3,000 years from 1970: such a number is milliseconds, or a date without separators.
_MAX_SECONDS = 1e11
_WEEKDAYS = {name.lower(): number for number, name in enumerate(calendar.day_abbr)}


@dataclass(frozen=True)
class TimeSettings:
    """What the user says about times. `read_sightings` describes each."""

    day_first: bool | None = None
    unit: str | None = None
    format: str | None = None
    zone: str | tzinfo | None = None

    def __post_init__(self) -> None:
        if self.unit is not None:
            require_choice("time_unit", self.unit, UNITS_A_SECOND)
        if self.zone is not None:
            read_zone(self.zone)


def read_times(
    cells: Iterable[Any],
    place: Place,
    settings: TimeSettings,
    *,
    days: Iterable[Any] | None = None,
    cameras: Iterable[Any] | None = None,
) -> Times:
    """Reads numbers, text, `datetime` objects or NumPy's times. `Times` only get their zone.

    Args:
        place: Says where a row came from, for messages.
        days: Each row's date, day number or weekday, which completes a time of day.
        cameras: Each camera's rows are taken to be in order, where an hour occurs twice.
    """
    times = cells if isinstance(cells, Times) else _complete(cells, days, place, settings)
    if settings.zone is None or times.clock == "day":
        return times
    return in_zone(times, read_zone(settings.zone), place, cameras)


def _complete(cells: Any, days: Any, place: Place, settings: TimeSettings) -> Times:
    days = as_labels([] if days is None else days)
    times = _parse(cells, place, settings, is_on_wall=any(days))
    if times.clock == "seconds":
        times = Times(_in_seconds(times.seconds, place, settings.unit))
        if any(days):
            _require_one_count(times.seconds, days, place)
    elif times.clock == "day":
        # Our own manifests write the day's number into the time.
        if any(days) and not any(text.startswith("day ") for text in as_labels(cells)):
            return _on_days(times.seconds, days, place, settings)
        _require_one_day(times.seconds, place)
    return times


def read_time(
    moment: datetime | str | float, name: str, settings: TimeSettings | None = None
) -> tuple[float, Clock, float]:
    """Returns an option's time, its clock and its offset from UTC. `name` is for messages."""
    settings = settings or TimeSettings()
    try:
        times = _parse([moment], lambda _: f"`{name}`", settings, is_on_wall=True)
    except InputError:
        # An option need not follow the data's own format.
        times = _parse([moment], lambda _: f"`{name}`", replace(settings, format=None), True)
    if np.isnan(times.seconds[0]):
        raise InputError(f'`{name}` must be a date and time, or seconds. Received "{moment}".')
    if times.clock == "seconds":
        times = Times(_in_seconds(times.seconds, lambda _: f"`{name}`", settings.unit))
    if settings.zone is not None and times.clock != "day":
        times = in_zone(times, read_zone(settings.zone), lambda _: f"`{name}`")
    offset = 0 if times.utc_offset is None else times.utc_offset[0]
    return float(times.seconds[0]), times.clock, float(offset)


def _parse(cells: Any, place: Place, settings: TimeSettings, is_on_wall: bool) -> Times:
    """`is_on_wall` says that 08:05 is a time of day, and cannot be minutes and seconds."""
    if not hasattr(cells, "__array__"):
        cells = list(cells)
        # Mixed cells stay objects, as NumPy would turn a missing one into the text "nan".
        is_uniform = all(isinstance(c, int | float | np.generic) for c in cells)
        cells = np.array(cells, dtype=None if is_uniform else object)
    array = np.asarray(cells)
    if array.dtype.kind == "M":
        return Times(
            (array.astype("M8[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"), "local"
        )
    if array.dtype.kind == "m":
        return Times(array / np.timedelta64(1, "s"), "day")
    if array.dtype.kind in "fiu" and not settings.format:
        return Times(array.astype(np.float64))
    texts = as_labels(_spell_duration(c) if isinstance(c, timedelta) else c for c in array).tolist()
    if is_on_wall and not settings.format:
        texts = [f"{t}:00" if len(t) < 6 and re.fullmatch(r"\d\d?:\d\d", t) else t for t in texts]
    return TimeText(texts, place, settings.day_first, settings.format).parse()


def _spell_duration(duration: timedelta) -> str | float:
    return spell_time(duration.total_seconds(), "day")


def _in_seconds(numbers: Seconds, place: Place, unit: str | None) -> Seconds:
    seconds = numbers / UNITS_A_SECOND[unit or "s"]
    if (is_large := np.abs(seconds) > _MAX_SECONDS).any():
        raise InputError(
            f'{place(int(is_large.argmax()))}: time "{numbers[is_large][0]:.0f}" is too large to '
            "be seconds. For milliseconds, pass --time-unit ms."
        )
    known = np.flatnonzero(~np.isnan(seconds))
    if unit is None and len(known) and _are_day_counts(seconds[known]):
        raise InputError(
            f'{place(known[0])}: time "{seconds[known[0]]}" looks like a spreadsheet\'s count of '
            "days, not seconds.\nFormat the column as a date and time, or pass --time-unit s."
        )
    return seconds


def _require_one_day(seconds: Seconds, place: Place) -> None:
    """Refuses times of day that lie closer together if they run across midnight."""
    order = np.argsort(seconds)[: np.count_nonzero(~np.isnan(seconds))]
    if len(order) > 1 and seconds[order[-1]] < DAY:
        first, last = seconds[order[[0, -1]]]
        if np.diff(seconds[order]).max() > DAY - (last - first):
            raise InputError(
                f"{place(order[0])}: time {spell_time(first, 'day')} could be before "
                f"{spell_time(last, 'day')}, or after it on the next day.\n"
                "Add a `date` column, or a `day` column that numbers the days."
            )


def _require_one_count(seconds: Seconds, days: NDArray[Any], place: Place) -> None:
    """Refuses numbers that start again each day, as nothing says what they count from."""
    codes = label_codes(days)
    rows = np.flatnonzero(~np.isnan(seconds) & (codes >= 0))
    rows = rows[np.lexsort((codes[rows], seconds[rows]))]
    changes = rows[1:][np.diff(codes[rows]) != 0]
    if len(changes) >= max(1, len(set(codes[rows]))) and seconds[rows[-1]] < FIRST_UNIX_SECONDS:
        raise InputError(
            f"{place(changes[0])}: the numbers in `time` seem to start again each day.\n"
            "Write times of day as 10:15:00 or, if they are one count, pass --column date= to "
            "leave the days unread."
        )


def _on_days(seconds: Seconds, days: NDArray[Any], place: Place, settings: TimeSettings) -> Times:
    """Adds each row's date, day number or weekday to its time of day."""
    texts = ["" if (text := day.strip().lower()) in MISSING else text for day in days]
    if (is_undated := (np.array(texts) == "") & ~np.isnan(seconds)).any():
        raise InputError(f"{place(int(is_undated.argmax()))}: the time has no date, as others do.")
    names = set(texts) - {""}
    if all(name.isalpha() and name[:3] in _WEEKDAYS for name in names):
        numbers = {name: _WEEKDAYS[name[:3]] + 1 for name in names}
        last_days = {7}
    elif all(re.fullmatch(r"(day ?)?\d{1,3}", name) for name in names):
        numbers = {name: int(name.removeprefix("day")) for name in names}
        last_days = {28, 29, 30, 31, 365, 366}
    else:
        dates = [re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", day) for day in days]
        midnights = TimeText(dates, place, settings.day_first).parse()
        if midnights.clock != "local":
            raise InputError(f'{place(0)}: "{days[0]}" is not a date. Write it as 2026-04-03.')
        return Times(midnights.seconds // DAY * DAY + seconds, "local")
    used = set(numbers.values())
    if min(used) == 1 and max(used) in last_days and len(used) < max(used):
        raise InputError(
            f"{place(0)}: the days could run past the end of a week, a month or a year.\n"
            "Give dates, such as 2026-04-03."
        )
    return Times(seconds + DAY * np.array([numbers.get(text, np.nan) for text in texts]), "day")


def in_zone(
    times: Times, zone: tzinfo, place: Place, cameras: Iterable[Any] | None = None
) -> Times:
    """Takes wall-clock times to be the zone's, and shows any others on its clock."""
    seconds = times.seconds
    if times.clock == "seconds" and (is_small := seconds < FIRST_UNIX_SECONDS / 10).any():
        raise InputError(
            f"{place(int(is_small.argmax()))}: the time is neither a date nor Unix time, so it "
            "has no zone. Leave --time-zone out."
        )
    if times.clock != "local":
        return Times(seconds, "utc", offsets_at(seconds, zone))
    offsets, later_offsets = possible_offsets(seconds, zone)
    codes = np.zeros(len(seconds)) if cameras is None else label_codes(cameras)
    changing = np.flatnonzero(offsets != later_offsets)
    for camera, day in {(codes[row], seconds[row] // DAY) for row in changing}:
        rows = changing[(codes[changing] == camera) & (seconds[changing] // DAY == day)]
        shift, steps = offsets[rows[0]] - later_offsets[rows[0]], np.diff(seconds[rows])
        # A log that is in order steps back once, when the clocks do.
        backwards = np.flatnonzero(steps < 0)
        if shift < 0 or len(backwards) != 1 or steps[backwards[0]] > -shift / 2:
            raise InputError(
                f"{place(rows[0])}: {spell_time(seconds[rows[0]], 'local')} "
                f"{'never came' if shift < 0 else 'came twice'} in {zone}, as the clocks changed.\n"
                "Write that hour's times with their offsets, such as +01:00, or leave them out."
            )
        offsets[rows[backwards[0] + 1 :]] -= shift
    return Times(seconds - offsets, "utc", offsets)


def _are_day_counts(numbers: Seconds) -> bool:
    """Says whether, as days, all are whole seconds of this century, and not a video's frames."""

    def all_whole(values: Seconds) -> bool:
        return bool((np.abs(values - values.round()) < 0.001).all())

    this_century = ((numbers > 36_526) & (numbers < 73_051)).all()
    return bool(this_century) and all_whole(numbers * 86_400) and not all_whole(numbers * 3000)

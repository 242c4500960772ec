"""What a time counts from, how it is shown, and when two times can be subtracted."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from keras_vreid.errors import InputError

Clock = Literal["seconds", "day", "local", "utc"]
Seconds = NDArray[np.float64]

EPOCH = datetime(1970, 1, 1)
HOUR, DAY = 3600, 86_400
CLOCK_NAMES: dict[Clock, str] = {
    "seconds": "a number of seconds",
    "day": "a time without a date",
    "local": "a date without a time zone",
    "utc": "a date with a time zone",
}
_MOST_AT_ONE_INSTANT = 20
# Between them, these change their clocks at each moment that a large region does.
_SUMMER_TIME_ZONES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Athens",
    "America/New_York",
    "America/Santiago",
    "Australia/Sydney",
    "Pacific/Auckland",
    "Asia/Jerusalem",
    "Africa/Cairo",
)


class Times(NamedTuple):
    """A column of times, with NaN where unknown.

    Attributes:
        seconds: From any start for the clock "seconds", from midnight for "day", from 1970-01-01
            on the wall clock for "local", and from 1970-01-01 in UTC for "utc".
        utc_offset: For "utc", how many seconds each row's wall clock was ahead of UTC.
    """

    seconds: Seconds
    clock: Clock = "seconds"
    utc_offset: Seconds | None = None

    def on_wall(self) -> Seconds:
        """Returns the seconds as each row's own clock showed them."""
        return self.seconds if self.utc_offset is None else self.seconds + self.utc_offset


def spell_time(seconds: float, clock: Clock, utc_offset: float = 0) -> str | float:
    """Returns a time as its own clock showed it, in a form that reads back the same."""
    if clock == "seconds":
        return seconds
    moment = EPOCH + timedelta(seconds=seconds + utc_offset)
    if clock == "day":
        days = (moment - EPOCH).days
        return f"{f'day {days} ' if days else ''}{moment.time()}"
    if clock == "local":
        return moment.isoformat()
    zoned = moment.replace(tzinfo=timezone(timedelta(seconds=utc_offset)))
    return zoned.isoformat().replace("+00:00", "Z")


def show_time(spelled: str | float) -> str:
    """Shortens what `spell_time` gives, for a page."""
    if not isinstance(spelled, str):
        return f"{spelled:.1f} s"
    return re.sub(r"\.\d+", "", spelled).replace("T", " ").replace("Z", " UTC")


def require_comparable(*clocks: tuple[Clock, str]) -> None:
    """Refuses different clocks. Each comes with the name of what uses it."""
    # A time of day is a number of seconds too.
    if len({"seconds" if clock == "day" else clock for clock, _ in clocks}) > 1:
        uses = " and ".join(f"{user} has {CLOCK_NAMES[c]}" for c, user in dict(clocks).items())
        raise InputError(
            f"The times cannot be compared: {uses}. Write them in one way, or pass --time-zone."
        )


def read_zone(name: str | tzinfo) -> tzinfo:
    """Reads a zone's name, such as Europe/Berlin, or an offset, such as +01:00."""
    if isinstance(name, tzinfo):
        return name
    try:
        if match := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?", name.strip()):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError) as error:
        raise InputError(
            f'`time_zone` must be like Europe/Berlin, UTC or +01:00. Received "{name}".'
        ) from error


def offsets_at(unix_seconds: Seconds, zone: tzinfo) -> Seconds:
    """Returns how far the zone's clocks were ahead of UTC at each time."""
    minutes, of_row = np.unique(np.nan_to_num(unix_seconds) // 60, return_inverse=True)
    moments = ((EPOCH + timedelta(minutes=m)).replace(tzinfo=UTC) for m in minutes.tolist())
    return np.array([_offset(moment.astimezone(zone)) for moment in moments])[of_row]


def possible_offsets(wall_seconds: Seconds, zone: tzinfo) -> tuple[Seconds, Seconds]:
    """Returns each wall-clock time's offset before and after a change of the clocks.

    They differ only at a change: the first is larger in a repeated hour, smaller in a skipped one.
    """
    minutes, of_row = np.unique(np.nan_to_num(wall_seconds) // 60, return_inverse=True)
    moments = [(EPOCH + timedelta(minutes=m)).replace(tzinfo=zone) for m in minutes.tolist()]
    before, after = (np.array([_offset(m.replace(fold=f)) for m in moments]) for f in (0, 1))
    return before[of_row], after[of_row]


def _offset(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()


def _clock_change_among(wall_seconds: Seconds) -> tuple[datetime, str] | None:
    """Returns an hour that summer time may have repeated or skipped in these times, and where."""
    hours = np.unique(wall_seconds // HOUR)
    gaps = hours[:-1][np.diff(hours) == 2] + 1
    # Clocks change between 23:00 and 04:00.
    hours, gaps = (each[(each + 1) % 24 < 5] * HOUR for each in (hours, gaps))
    for name in _SUMMER_TIME_ZONES if len(hours) + len(gaps) else ():
        repeated = hours[np.greater(*possible_offsets(hours, ZoneInfo(name)))]
        skipped = gaps[np.less(*possible_offsets(gaps, ZoneInfo(name)))]
        for seconds in (*repeated, *skipped):
            return EPOCH + timedelta(seconds=seconds), name
    return None


def require_durations(times: Times, source: str) -> None:
    """Refuses times that cannot be subtracted to give the length of a trip."""
    if len(seconds := times.on_wall()[~np.isnan(times.seconds)]) < 2:
        return
    fix = "so no trip can be timed. Correct the times, or pass --column time= to go by looks alone."
    if times.clock in ("local", "utc") and not (seconds % DAY).any():
        raise InputError(f"{source} has dates with no time of day, {fix}")
    if len(seconds) > _MOST_AT_ONE_INSTANT and seconds.min() == seconds.max():
        raise InputError(f"{source} has one time for every row, {fix}")
    if times.clock == "local" and (change := _clock_change_among(seconds)):
        raise InputError(
            f"{source} has times around {change[0]:%Y-%m-%d %H:%M}, when clocks changed in "
            f"{change[1]}, so trips could be an hour off. Say where the cameras are with "
            "--time-zone."
        )

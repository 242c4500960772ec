"""A time is right, or refused."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_vreid import InputError, Sightings, read_sightings
from keras_vreid.data.writing import write_manifest


def read(columns, **options):
    count = len(next(iter(columns.values())))
    return read_sightings({"path": [f"{n}.jpg" for n in range(count)], **columns}, **options)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"time (ms)": [1000, 121_000]}, {}),
        ({"timestamp_ms": ["1776124000000", "1776124120000"]}, {}),
        ({"Time [min]": ["0,5", "2,5"]}, {}),
        ({"ts": [0, 120e9]}, {"time_unit": "ns"}),
        ({"time": ["06:22", "08:22"]}, {"time_format": "%M:%S"}),
        ({"time": ["06:22", "06:24"]}, {"time_format": "%H:%M"}),
        ({"time": [20260403101500, 20260403101700]}, {"time_format": "%Y%m%d%H%M%S"}),
        ({"time": [timedelta(hours=23, minutes=59), timedelta(days=1, minutes=1)]}, {}),
        ({"time": np.array([0, 120_000], "timedelta64[ms]")}, {}),
        ({"time": ["23:59:00", "00:01:00"], "day": [1, 2]}, {}),
        ({"time": ["23:59", "00:01"], "day": ["Tuesday", "Wednesday"]}, {}),
        ({"time": ["11:59 PM", "12:01 AM"], "day": ["2026-04-30", "2026-05-01"]}, {}),
        ({"time": ["23:59:00", "00:01:00"], "date": [20260430, 20260501]}, {}),
        ({"time": ["1776124000", "1.77612412E+09"]}, {}),
        ({"time": ["2026-03-29 01:59", "2026-03-29 03:01"]}, {"time_zone": "Europe/Berlin"}),
        ({"time": ["2026-10-25 02:59", "2026-10-25 02:01"]}, {"time_zone": "Europe/Berlin"}),
        ({"time": ["2026-10-25 02:59+02:00", "2026-10-25 02:01+01:00"]}, {}),
    ],
)
def test_a_two_minute_trip_takes_two_minutes(columns, options, tmp_path):
    sightings = read(columns, **options)
    sightings.require_durations()
    assert np.diff(sightings.time) == pytest.approx([120])
    write_manifest(sightings, tmp_path / "again.csv")
    assert read_sightings(tmp_path / "again.csv").facts(1) == sightings.facts(1)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"time": ["06:22", "08:22"]}, {}, "row 1: .*minutes and seconds"),
        ({"time": ["06:22.5"], "date": ["2026-04-03"]}, {}, "minutes and seconds"),
        ({"time": ["1.77612E+09", "1.77613E+09"]}, {}, "lost its last digits"),
        ({"time": ["23:59:00", "00:01:00"]}, {}, "row 2: .*next day"),
        ({"time": ["23:59:00", "00:01:00"], "day": [31, 1]}, {}, "end of a week, a month"),
        ({"time": ["23:59:00", "00:01:00"], "day": ["Sun", "Mon"]}, {}, "end of a week"),
        ({"time": ["10:00:00", "10:02:00"], "date": ["2026-04-03", ""]}, {}, "row 2: .*no date"),
        ({"time": [5, 9, 6, 8], "day": [1, 1, 2, 2]}, {}, "start again each day"),
        ({"time": ["2026-04-03", "2026-04-04"]}, {}, "no time of day"),
        ({"time": [1776120000] * 30}, {}, "one time for every row"),
        ({"time": ["2026-10-25 02:59", "2026-10-25 02:01"]}, {}, "Berlin.*--time-zone"),
        ({"time": ["2026-03-08 01:59", "2026-03-08 03:01"]}, {}, "New_York.*--time-zone"),
        ({"time": ["2026-10-25 02:01", "2026-10-25 02:59"]}, {"time_zone": "CET"}, "came twice"),
        ({"time": ["2026-03-29 02:30"]}, {"time_zone": "Europe/Berlin"}, "never came"),
        ({"time": [12.5]}, {"time_zone": "UTC"}, "has no zone"),
        ({"time": [12.5]}, {"time_zone": "Mars/Olympus"}, "like Europe/Berlin"),
        ({"time": ["noon"]}, {"time_format": "%H:%M"}, "does not have the format"),
    ],
)
def test_a_time_that_cannot_give_a_trip_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        read(columns, **options).require_durations()


@pytest.mark.parametrize(
    ("columns", "options", "shown"),
    [
        ({"time": ["2026-04-03 07:25+01:00"]}, {}, "2026-04-03T07:25:00+01:00"),
        ({"time": ["08:03:59"]}, {}, "08:03:59"),
        ({"Time (UTC)": ["2026-07-01 06:25"]}, {}, "2026-07-01T06:25:00Z"),
        (
            {"Time (UTC)": ["2026-07-01 06:25"]},
            {"time_zone": "+02:00"},
            "2026-07-01T08:25:00+02:00",
        ),
        ({"time": [1776089700]}, {"time_zone": "Asia/Kolkata"}, "2026-04-13T19:45:00+05:30"),
        ({"time": [1776089700]}, {}, 1776089700),
    ],
)
def test_a_time_is_shown_on_its_own_clock(columns, options, shown):
    assert read(columns, **options).facts(0)["time"] == shown


@given(
    st.integers(0, 365 * 24), st.sampled_from(["Europe/London", "America/Chicago", "Asia/Tokyo"])
)
def test_a_log_in_wall_clock_time_gives_the_true_moments(start, zone):
    first = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=start)
    moments = [first + timedelta(minutes=20 * n) for n in range(1500)]
    on_wall = [moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for moment in moments]
    sightings = Sightings(range(1500), time=on_wall, time_zone=zone)
    assert sightings.time.tolist() == [moment.timestamp() for moment in moments]

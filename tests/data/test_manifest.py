import csv
import io
from datetime import datetime

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_vreid import InputError, Sightings, read_sightings

CLEAN = "path,vehicle,camera,time\nx/a.jpg,007,NA,1.5\nx/b.jpg,7,gate,20\nx/c.jpg,,gate,\n"


def read(folder, text, **options):
    file = folder / "crops.csv"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_sightings(file, **options)


def times(folder, *cells, **options):
    rows = "".join(f'{n}.jpg,"{cell}"\n' for n, cell in enumerate(cells))
    return read(folder, f"path,time\n{rows}", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,vehicle,camera,time", " File Name ,Vehicle_ID,CAM,Time (s)"),
        CLEAN.replace("path,vehicle,camera,time", "image,pid,cam,timestamp"),
        CLEAN.replace("\nx/b", "\n\n,,,\nx/b"),
        'Crops, from the "gate\n\n' + CLEAN,
        CLEAN + "Total,14,,21.5\n",
        f"```csv\n{CLEAN}```\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\nx/b", "\npath,vehicle,camera,time\nx/b"),
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_a_manifest_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    sightings = read(tmp_path, text)
    assert list(sightings.path) == ["x/a.jpg", "x/b.jpg", "x/c.jpg"]
    assert list(sightings.vehicle) == ["007", "7", ""]
    assert list(sightings.camera) == ["NA", "gate", "gate"]
    np.testing.assert_array_equal(sightings.time, [1.5, 20, np.nan])


label = st.text('ab,;"\t é0=', min_size=1, max_size=6).map(str.strip)


@given(
    st.lists(st.tuples(label.filter(bool), label), min_size=1, max_size=5), st.sampled_from(",;\t")
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("path", "vehicle"), *rows])
    sightings = read(tmp_path_factory.mktemp("csv"), text.getvalue())
    vehicles = [""] * len(rows) if sightings.vehicle is None else sightings.vehicle
    assert list(zip(sightings.path, vehicles, strict=True)) == rows


def test_paths_from_another_system_open_and_keep_their_spelling(tmp_path):
    (tmp_path / "x").mkdir()
    (tmp_path / "x" / "caf\u00e9.jpg").write_text("found")
    sightings = read(tmp_path, "path\nx\\cafe\u0301.jpg\n")
    assert sightings.path[0] == "x\\cafe\u0301.jpg"
    assert (tmp_path / sightings.file(0)).read_text() == "found"


def test_parquet(tmp_path):
    moments = [datetime(1970, 1, 1, 0, 1), None]
    table = pyarrow.table({"Image": ["a.jpg", "b.jpg"], "pid": [7.0, None], "time": moments})
    pyarrow.parquet.write_table(table, tmp_path / "crops.parquet")
    sightings = read_sightings(tmp_path / "crops.parquet")
    assert (list(sightings.vehicle), sightings.clock) == (["7", ""], "local")
    np.testing.assert_array_equal(sightings.time, [60, np.nan])


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-04-13T14:15:00",
        "2026/04/13 14:15",
        "2026:04:13 14:15:00",
        "13/04/2026 14:15",
        "13.04.2026 14:15:00",
        "4/13/26 2:15 PM",
        "13 April 2026 14:15",
        "Mon, Apr 13, 2026 2:15pm",
        "2026-04-13 16:15+02:00",
        "2026-04-13 14:15:00 UTC",
        "2026-04-13 16:15 GMT+2",
    ],
)
def test_date_spellings(tmp_path, spelling):
    assert times(tmp_path, spelling).time[0] == 1776089700


def test_one_clear_date_or_an_option_settles_the_order(tmp_path):
    assert times(tmp_path, "03/04/2026", "13/04/2026").facts(0)["time"].startswith("2026-04-03")
    assert times(tmp_path, "03/04/2026", "04/13/2026").facts(0)["time"].startswith("2026-03-04")
    assert times(tmp_path, "03/04/2026", day_first=False).facts(0)["time"].startswith("2026-03-04")
    assert times(tmp_path, "2026/04/03", day_first=True).facts(0)["time"].startswith("2026-04-03")


def test_a_date_column_joins_a_time_of_day(tmp_path):
    assert read(tmp_path, "path,date,time\na.jpg,2026-04-13,14:15\n").time[0] == 1776089700
    assert read(tmp_path, "path,date\na.jpg,2026-04-13 14:15\n").time[0] == 1776089700


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["1,234", "2,5"], 1.234), (["1,234", "2.5"], 1234), (["1.234,5"], 1234.5), (["1e3"], 1000)],
)
def test_number_spellings(tmp_path, cells, expected):
    assert times(tmp_path, *cells).time[0] == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/04/2026 10:15"], r"row 2: .*3 April or 4 March.\n.*--day-first"),
        (["13/04/2026", "04/13/2026"], "row 3: .*day first"),
        (["2026-04-03 10:15", "2026-04-03 10:15Z"], "row 3: .*with a time zone, but row 2"),
        (["12", "2026-04-03"], "row 3: .*number of seconds"),
        (["2026-04-03 10:15 IST"], "row 2: .*offset"),
        (["1,234"], "row 2: .*decimal comma"),
        (["1776089700000"], "row 2: .*milliseconds"),
        (["46125.4270833333", "46115.428125"], "row 2: .*count of days"),
        (["soon"], "row 2: .*not a date"),
        (["April 2026"], "row 2: .*not a date"),
    ],
)
def test_an_unclear_time_names_its_row_and_cause(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"crops.csv, {message}"):
        times(tmp_path, *cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("path\n", "no rows"),
        ("a.jpg,1\nb.jpg,2\n", "no `path` column"),
        ("image,filename\na,b\n", "could both be `path`"),
        ("title\n\npath,vehicle\na.jpg,1\n,2\n", "row 5: `path` is empty"),
        ("path,vehicle\na,b.jpg,1\n", "row 2: 3 cells"),
        ('path,vehicle\na.jpg,"1\nb.jpg,2\n', "row 2: a quote"),
        ("path,split\na.jpg,tarin\n", 'row 2: split "tarin"'),
        ("path\ncaf\u00e9.jpg\n".encode("cp1252"), "row 2: not UTF-8"),
    ],
)
def test_a_bad_manifest_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=f"crops.csv.*{message}"):
        read(tmp_path, text)


def test_a_track_belongs_to_its_camera_and_ends_after_a_long_gap():
    codes = Sightings(
        list("abcde"), camera=list("AABAA"), track=["1", "1", "1", "1", ""], time=[0, 5, 5, 4000, 0]
    ).track_codes()
    assert codes[0] == codes[1]
    assert len({codes[0], codes[2], codes[3]}) == 3
    assert codes[4] == -1

"""A table means the same however it arrives."""

import csv
from datetime import datetime, timedelta

import numpy as np
import pandas
import polars
import pyarrow
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from keras_vreid import InputError, Sightings, read_sightings
from keras_vreid.data.writing import write_manifest


def contents(sightings):
    columns = {name: list(cells) for name, cells in sightings.columns().items()}
    return columns | {"time": list(map(sightings.spelled_time, range(len(sightings))))}


def write_workbook(file, sheets):
    options = {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(file, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file


text = st.none() | st.sampled_from(["007", "7", "NA", "é", "e\u0301", "a\u00a0b", "=1+1", "x,y"])
whole = st.none() | st.integers(-1, 3)
moments = st.integers(0, 10**7).map(lambda s: datetime(2026, 1, 1) + timedelta(seconds=s))
seconds = st.integers(0, 10**6).map(lambda n: n / 8)


@st.composite
def tables(draw):
    count = draw(st.integers(1, 5))
    kinds = {
        "vehicle_id": draw(st.sampled_from([text, whole])),
        "Camera": text,
        "timestamp": st.none() | draw(st.sampled_from([moments, seconds])),
        "track": whole,
        "split": st.sampled_from(["train", "Test", "valid", None]),
        "class": text,
        "speed": st.none() | seconds,
    }
    table = {name: [draw(kind) for _ in range(count)] for name, kind in kinds.items()}
    return {"path": [f"{row}.jpg" for row in range(count)], **table}


@given(tables())
def test_one_table_is_the_same_from_every_source(tmp_path_factory, table):
    folder, rows = (
        tmp_path_factory.mktemp("table"),
        [list(table), *zip(*table.values(), strict=True)],
    )
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(
            [str(c).removesuffix(".0") if c is not None else "" for c in r] for r in rows
        )
    frame = pandas.DataFrame(table)
    frame.to_parquet(folder / "a.parquet")
    expected = read_sightings(folder / "a.csv")
    write_manifest(expected, folder / "again.csv")
    others = {
        "Parquet": read_sightings(folder / "a.parquet"),
        "Excel": read_sightings(write_workbook(folder / "a.xlsx", {"crops": rows})),
        "pandas": read_sightings(frame),
        "nullable pandas": Sightings(frame.convert_dtypes()),
        "pandas columns": Sightings(**frame.convert_dtypes()),
        "Polars": read_sightings(polars.DataFrame(table)),
        "Arrow columns": Sightings(**{n: pyarrow.array(cells) for n, cells in table.items()}),
        "lists": Sightings(**table),
        "arrays": Sightings(**{name: frame[name].to_numpy() for name in frame}),
        "our manifest": read_sightings(folder / "again.csv"),
        "our DataFrame": read_sightings(expected.to_pandas()),
    }
    for source, sightings in others.items():
        assert contents(sightings) == contents(expected), source


def test_the_constructor_reads_each_value_as_a_person_would():
    sightings = Sightings(
        ["a.jpg", "b.jpg", "c.jpg"],
        vehicle=[7.0, pandas.NA, -1],
        camera=["Main\u00a0St", " Main St", None],
        track=[-1, 3, np.nan],
        split=["train", "test", None],
        time=np.array(["2026-01-05T08:00", "2026-01-05T08:01", "NaT"], "datetime64[ns]"),
        source=["drone", "pole", "pole"],
    )
    assert contents(sightings) == {
        "path": ["a.jpg", "b.jpg", "c.jpg"],
        "vehicle": ["7", "", ""],
        "camera": ["Main St", "Main St", ""],
        "time": ["2026-01-05T08:00:00", "2026-01-05T08:01:00", ""],
        "track": ["", "3", ""],
        "split": ["train", "gallery", ""],
        "source": ["drone", "pole", "pole"],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "crops.csv"}, "read_sightings"),
        ({"path": ["a", None]}, "row 2: `path` is empty"),
        ({"path": ["a", "b"], "camera": "in"}, "`camera` must have a value for each row"),
        ({"path": ["a", "b"], "colour": ["red"]}, "`colour` must have one value for each of the 2"),
        ({"path": ["a"], "split": ["tarin"]}, 'row 1: split "tarin"'),
        ({"path": ["a"], "time": [1776089700000]}, "--time-unit ms"),
        ({"path": ["a"], "columns": {"vehicle": "plate"}}, "no `plate` column"),
        ({"path": ["a"], "columns": {"vehical": "x"}}, 'Did you mean "vehicle"'),
    ],
)
def test_the_constructor_refuses_what_a_reader_would(arguments, message):
    with pytest.raises(InputError, match=message):
        Sightings(**arguments)


def test_a_dataframe_comes_back_with_its_own_columns_and_its_zone():
    moments = pandas.to_datetime(["2026-07-01 07:25", None]).tz_localize("Europe/London")
    frame = pandas.DataFrame(
        {"path": ["a", "b"], "time": moments, "plate": ["007", "8"], "speed": [31.5, None]}
    )
    back = read_sightings(frame.set_index("path")).to_pandas()
    assert (back.time[0], back.time[0].hour) == (moments[0], 7)
    assert back.time.isna()[1]
    pandas.testing.assert_frame_equal(back.drop(columns="time"), frame.drop(columns="time"))
    zoned = polars.from_pandas(frame)["time"]
    assert Sightings(frame.path, time=zoned).facts(0) == {"time": "2026-07-01T07:25:00+01:00"}
    assert read_sightings(frame).to_polars()["speed"].to_list() == [31.5, None]


@pytest.mark.parametrize(
    ("columns", "vehicles"),
    [
        ({"label": ["p", "p", "q"]}, ["p", "p", "q"]),
        ({"label": ["car", "Truck", "car"]}, None),
        ({"label": [2, 7, 2]}, None),
        ({"label": ["p", "p", "q"], "confidence": [0.9, 0.8, 0.9]}, None),
        ({"label": ["car", "car", "bus"], "vehicle_id": [4, 4, 5]}, ["4", "4", "5"]),
        ({"id": [900, 900, 901], "subset": ["depot_train"] * 3}, ["900", "900", "901"]),
        ({"id": [1, 2, 3]}, None),
        ({"id": [1, 1, 2], "frame": [1, 2, 2]}, None),
        ({"vehicle": ["unknown", "?", -1]}, None),
    ],
)
def test_only_a_vehicles_own_label_becomes_the_vehicle(columns, vehicles):
    sightings = read_sightings({"path": ["a", "b", "c"], **columns})
    assert contents(sightings).get("vehicle") == vehicles
    assert sightings.split is None


def test_users_name_their_columns_and_the_images_folder(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "a.csv").write_text("Survey\nFoto;Kennzeichen;vehicle;cam\na.jpg;B 1;van;x\n")
    names = {"path": "foto", "vehicle": "Kennzeichen", "camera": None}
    sightings = read_sightings(tmp_path / "a.csv", columns=names, root=tmp_path / "images")
    assert sightings.facts(0) == {"vehicle": "B 1", "input_vehicle": "van", "cam": "x"}
    assert sightings.file(0) == str(tmp_path / "images" / "a.jpg")


def test_a_workbooks_table_is_found_among_its_sheets(tmp_path):
    sheets = {"notes": [["Read me"]], "mon": [["Gate"], [], ["image", "cam"], ["a.jpg", 1]]}
    sightings = read_sightings(write_workbook(tmp_path / "a.xlsx", sheets))
    assert (sightings.facts(0), sightings.place(0)[-5:]) == ({"camera": "1"}, "row 4")
    file = write_workbook(tmp_path / "b.xlsx", sheets | {"tue": [["path"], ["b.jpg"]]})
    with pytest.raises(InputError, match=r'"mon" and "tue".*--sheet'):
        read_sightings(file)
    assert list(read_sightings(file, sheet="tue").path) == ["b.jpg"]
    file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_sightings(file)

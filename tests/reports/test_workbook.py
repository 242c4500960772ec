import zipfile
from datetime import datetime, timedelta

import numpy as np
from python_calamine import CalamineWorkbook

from keras_vreid.reports import workbook

TEXTS = ["=1+1", "{=A1}", "007", "1e5", "http://a.test", "08:00:00", "<r>a & <b</r>", "_x0041_ é"]


def written(tmp_path, tables):
    workbook.write_workbook(tmp_path / "book.xlsx", tables)
    with CalamineWorkbook.from_path(tmp_path / "book.xlsx") as book:
        return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


def test_text_stays_text_in_cells_and_headers(tmp_path):
    tables = {"cells": [{"camera": t} for t in TEXTS], "headers": [dict.fromkeys(TEXTS, 1)]}
    sheets = written(tmp_path, tables)
    assert [row[0] for row in sheets["cells"][1:]] == sheets["headers"][0] == TEXTS
    with zipfile.ZipFile(tmp_path / "book.xlsx") as book:
        xml = b"".join(book.read(name) for name in book.namelist() if "worksheets/" in name)
    assert b"<f>" not in xml and b"<f " not in xml and b"<hyperlink" not in xml


def test_numbers_and_times_keep_their_types(tmp_path):
    row = {"a": np.int64(3), "b": np.float32(0.5), "c": None, "d": np.nan, "e": True, "time": 9.5}
    row |= {"start": "2026-04-03T07:25:00+01:00", "end": "day 1 08:03:59", "arrival": "never"}
    times = [datetime(2026, 4, 3, 7, 25), timedelta(days=1, hours=8, minutes=3, seconds=59)]
    assert written(tmp_path, {"t": [row]})["t"][1] == [3, 0.5, "", "", True, 9.5, *times, "never"]


def test_what_is_beyond_excels_limits_is_not_lost_silently(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 3)
    tables = {"none": [], "n": [{"n": n} for n in range(3)], "long": [{"route": "a" * 40_000}]}
    sheets = written(tmp_path, tables)
    assert sheets.pop("long")[1][0].endswith("see the CSV file)")
    assert sheets == {"n": [["n"], [0], [1]], "n (2)": [["n"], [2]]}

import csv
import json
import shutil
from pathlib import Path

import pytest
from python_calamine import CalamineWorkbook
from support import files_of, run_vreid, traffic

import keras_vreid as vreid
from keras_vreid.data.distances import read_distances
from keras_vreid.data.writing import write_manifest, write_rows

NAMES = [
    '</script><img src=x onerror="document.title=1">',
    "=cmd|'/c calc'!A1",
    "a'b\"c,d",
    "<!--",
    "@x",
]


@pytest.fixture(scope="module")
def linked(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    vectors, sightings = traffic(noise=0.7)
    sightings.camera[:] = [NAMES[int(name[1:]) - 1] for name in sightings.camera]
    sightings.path[:] = [f"={row}&amp;'.jpg" for row in range(len(sightings))]
    for row, path in enumerate(sightings.path):
        shutil.copy(files_of(site)[row % len(site)], folder / path)
    write_manifest(sightings, folder / "crops.csv")
    vreid.Embeddings(vectors, sightings.path).write(folder / "crops.npz")
    write_rows(
        folder / "roads.csv",
        [["From", "To", "Distance (m)"], *([a, b, 100] for a in NAMES for b in NAMES if a < b)],
    )
    options = "--embeddings", "crops.npz", "--distances", "roads.csv", "--json"
    return folder / "out", json.loads(
        run_vreid("link", "crops.csv", "-o", "out", *options, cwd=folder).stdout
    )


def test_the_files_agree_and_hold_no_formula(linked):
    out, result = linked
    sightings = vreid.read_sightings(out / "sightings.csv")
    assert len(set(sightings.vehicle)) == result["vehicles"] == pytest.approx(300, rel=0.05)
    assert set(sightings.camera) == set(NAMES)
    assert all(Path(file).is_file() for file in files_of(sightings))
    busiest = max(result["travel_times"], key=lambda row: row["trips"])
    assert busiest["median_kmh"] == pytest.approx(360 / busiest["median_seconds"], abs=0.1)
    files = list(out.glob("*.csv"))
    assert len(files) >= 8
    for file in files:
        with file.open(newline="", encoding="utf-8") as stream:
            assert not [
                cell for row in csv.reader(stream) for cell in row if cell.startswith(("=", "@"))
            ]


def test_the_workbook_holds_every_table_with_names_as_text(linked):
    out, result = linked
    with CalamineWorkbook.from_path(out / "tables.xlsx") as book:
        sheets = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    assert ["vehicles", result["vehicles"]] in sheets.pop("summary")
    assert sheets.keys() == {file.stem for file in out.glob("*.csv")}
    assert len(sheets["sightings"]) == result["sightings"] + 1
    for name in ("counts", "origin_destination_matrix"):
        assert sheets[name] == [list(result[name][0]), *(list(r.values()) for r in result[name])]


@pytest.mark.parametrize("text", ["1,250", "1.250", "far", "-5", "2 km"])
def test_an_unclear_distance_is_refused(tmp_path, text):
    (tmp_path / "roads.csv").write_text(f"from;to;metres\na;b;12,5\nb;c;{text}\n")
    with pytest.raises(vreid.InputError, match="row 3"):
        read_distances(tmp_path / "roads.csv")

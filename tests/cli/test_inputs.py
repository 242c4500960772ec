"""Every command takes its table the same way, and carries the user's columns to its output."""

import csv
import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import keras_vreid as vreid
from keras_vreid.cli.app import app

NAMES = "--column", "path=Bild", "--column", "camera=Ort", "--column", "vehicle=Plate"
STORED = "survey.csv", *NAMES, "--day-first", "--embeddings", "survey.npz"


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(autouse=True)
def survey(tmp_path, monkeypatch):
    """60 vehicles pass north from 07:25 local time, and south two minutes later."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lines = ["Bild,Ort,Plate,Timestamp,track,class,confidence,score"]
    for row in range(120):
        seconds = 7 * (row % 60) + (row >= 60) * int(rng.normal(120, 3))
        moment = f"{datetime(2026, 4, 3, 7, 25) + timedelta(seconds=seconds):%d/%m/%Y %H:%M:%S}"
        camera = "south" if row >= 60 else "north"
        lines.append(f"{row}.jpg,{camera},P{row % 60},{moment}+01:00,-1,=van,0.5,high")
    Path("survey.csv").write_text("\n".join(lines))
    vectors = np.tile(rng.normal(size=(60, 64)), (2, 1)) + 0.3 * rng.normal(size=(120, 64))
    np.savez("survey.npz", embeddings=vectors, paths=[f"{row}.jpg" for row in range(120)])
    Path("query.csv").write_text("Bild,Ort,Plate\n0.jpg,,\n")


def test_link_keeps_the_users_columns_and_reports_on_their_clock():
    run("gallery", "add", "seen", *STORED)
    for out, data in (("a", STORED), ("b", ["seen"])):
        site = run("link", *data, "-o", out)
        assert site["vehicles"] == 60
        assert [row["hour"] for row in site["travel_times_by_hour"]] == [7]
        with Path(out, "sightings.csv").open() as stream:
            first = next(csv.DictReader(stream))
        expected = {"input_vehicle": "P0", "class": "'=van", "input_confidence": "0.5"}
        assert first.items() >= (expected | {"time": "2026-04-03T07:25:00+01:00"}).items()
        assert (first["listed_as"], float(first["confidence"]) > 0.9) == ("0.jpg", True)
        assert re.search(r'"offsets": ?\[3600,', Path(out, "report.html").read_text())
    assert vreid.read_sightings("a/sightings.csv").file(0) == str(Path("a/../0.jpg").absolute())
    in_tokyo = run("link", "seen", "-o", "c", "--time-zone", "Asia/Tokyo")
    assert [row["hour"] for row in in_tokyo["travel_times_by_hour"]] == [15]


def test_filters_are_read_as_the_table_is():
    filters = "--camera", "SOUTH", "--since", "03/04/2026 07:26", "--time-zone", "Europe/London"
    (result,) = run("search", "query.csv", "--in", *STORED, *filters)
    best = result["matches"][0]
    assert (best["path"], best["class"], best["input_score"]) == ("60.jpg", "=van", "high")
    assert 0.5 < best["score"] < 1
    with pytest.raises(vreid.InputError, match=r'no camera "suoth". Did you mean "south"'):
        run("search", "query.csv", "--in", *STORED, "--camera", "suoth")
    run("gallery", "add", "seen", *STORED)
    erasing = "gallery", "remove", "seen", "--before", "03/04/2026 07:26+01:00", "--day-first"
    assert run(*erasing, "--dry-run") == {"removed": 9, "count": 120, "dry_run": True}
    assert run(*erasing) == {"removed": 9, "count": 111, "dry_run": False}


@pytest.mark.parametrize(
    "command",
    [
        ("search", "query.csv", "--in", *STORED, "--report", "mine.html"),
        ("evaluate", *STORED, "--plot", "mine.png"),
        ("evaluate", *STORED, "--plot", "mine.svg"),
        ("evaluate", *STORED, "--plot", "mine.pdf"),
        ("calibrate", *STORED, "-o", "mine.json"),
    ],
)
def test_a_command_replaces_its_own_output_and_no_other_file(command):
    (file := Path(command[-1])).write_text("mine")
    with pytest.raises(vreid.InputError, match="not an earlier output"):
        run(*command)
    assert file.read_text() == "mine"
    file.unlink()
    assert run(*command) == run(*command)


def test_embed_replaces_only_its_own_file():
    embedded = vreid.load_embedded("survey.npz")
    with pytest.raises(vreid.InputError, match="not an earlier output"):
        vreid.embed(embedded, "survey.npz")
    for rows in (5, 3):
        vreid.embed(embedded[:rows], "ours.npz")
        assert len(vreid.Embeddings.read("ours.npz").paths) == rows


def test_every_command_that_reads_crops_has_every_table_option():
    commands = get_command(app).commands
    commands |= commands["gallery"].commands
    for name, command in commands.items():
        arguments = {parameter.name for parameter in command.params}
        if arguments & {"data", "queries"}:
            assert arguments >= {"column", "root", "sheet", "time_unit", "time_zone"}, name


def test_too_many_tracks_are_refused_before_any_image_is_read(monkeypatch):
    monkeypatch.setattr("keras_vreid.traffic.linking.MAX_TRACKS", 100)
    with pytest.raises(vreid.InputError, match="over 100 tracks"):
        run("link", "survey.csv", *NAMES, "--day-first", "-o", "site")

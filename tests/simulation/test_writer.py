import csv
from datetime import datetime

import cv2
import numpy as np
import pytest

from keras_vreid.errors import InputError
from keras_vreid.simulation import plan_traffic, simulate


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def test_the_folder_the_result_and_the_plan_agree(tmp_path):
    out = tmp_path / "đường"
    sightings = simulate(out, vehicles=5, frames=2)
    total = len(sightings)
    assert (sightings.root, sightings.clock) == (out.resolve(), "local")
    assert len(contents(out)) == 2 * total + 1

    rows = list(csv.DictReader((out / "sightings.csv").read_text().splitlines()))
    assert list(rows[0]) == ["path", "vehicle", "camera", "time", "track", "mask"]
    for name in ("path", "vehicle", "camera", "track", "mask"):
        assert [row[name] for row in rows] == list(getattr(sightings, name))
    times = [datetime.fromisoformat(row["time"]) - datetime(1970, 1, 1) for row in rows]
    assert [time.total_seconds() for time in times] == sorted(sightings.time) == [*sightings.time]

    tracks = {}
    for row, time in zip(rows, sightings.time, strict=True):
        tracks.setdefault(row["track"], []).append((row["vehicle"], row["camera"], time))
        assert row["vehicle"] not in row["path"] + row["mask"] + row["track"]
        crop, mask = (
            cv2.imdecode(np.fromfile(out / row[name], np.uint8), cv2.IMREAD_UNCHANGED)
            for name in ("path", "mask")
        )
        assert crop.shape == (*mask.shape, 3)
        assert set(np.unique(mask)) == {0, 255}
    planned = [(p.vehicle, p.camera, p.time) for p in plan_traffic(vehicles=5).passages]
    assert [first for first, _ in tracks.values()] == planned
    assert all(first[:2] == second[:2] for first, second in tracks.values())


def test_the_seed_decides_every_byte(tmp_path):
    for name, seed in (("a", 3), ("b", 3), ("c", 4)):
        simulate(tmp_path / name, vehicles=2, cameras=2, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert not set(contents(tmp_path / "a").values()) & set(contents(tmp_path / "c").values())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vehicles", 0),
        ("vehicles", 10**9),
        ("vehicles", 2.5),
        ("vehicles", True),
        ("cameras", 1),
        ("seed", -1),
        ("seed", None),
        ("frames", 0),
        ("look_alikes", 1.5),
        ("seen_once", float("nan")),
        ("viewpoint_spread", "wide"),
        ("minutes", 0),
        ("out", None),
    ],
)
def test_a_bad_argument_is_named(tmp_path, name, value):
    with pytest.raises(InputError, match=f"`{name}` must be .* Received {value!r}"):
        simulate(**{"out": tmp_path / "site", name: value})
    assert not any(tmp_path.iterdir())


def test_too_many_crops_are_refused(tmp_path):
    with pytest.raises(InputError, match="at most 1,000,000 crops"):
        simulate(tmp_path, vehicles=100_000, frames=50)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        simulate(tmp_path, vehicles=1)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("keras_vreid.simulation.writer.write_manifest", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path / "site", vehicles=2)
    assert not any(tmp_path.iterdir())


def test_an_untidy_site_has_loops_parked_cars_split_tracks_and_exact_repeats(tmp_path):
    options = {"vehicles": 8, "cameras": 3, "minutes": 15, "loops": 0.5, "parked": 0.1}
    traffic = plan_traffic(**options)
    routes = {name: [stop.camera for stop in route] for name, route in traffic.routes().items()}
    assert [len(set(routes.pop(name))) for name in traffic.parked] == [1]
    assert sum(len(set(route)) < len(route) for route in routes.values()) >= 3
    site = simulate(tmp_path, **options, split_tracks=1, repeated=1)
    assert len(set(site.track)) == 3 * len(traffic.passages)
    images = {(tmp_path / path).read_bytes() for path in site.path}
    assert len(images) == 2 * len(traffic.passages)

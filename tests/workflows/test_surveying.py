import csv
import json
import os
import shutil
from datetime import datetime

import av
import pytest
from road_video import detect_colours, film
from support import ROOT, run_python, run_vreid

import keras_vreid as vreid

TEST_PATH = os.pathsep.join([str(ROOT / "tests"), str(ROOT)])
LINES = "camera,line,x1,y1,x2,y2\nnorth,kerb,160,0,160,180\n"


def street(t):
    """A car drives right, a bus waits 4 s on the line as it goes left, and a truck is parked."""
    bus = 320 - 60 * min(t, 3) - 60 * max(t - 7, 0)
    return [("car", 80 * t - 120, 20), ("bus", bus + (t % 1 > 0.5), 70), ("truck", 30, 135)]


def table_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def run(videos, folder, lines=LINES, **options):
    (folder / "lines.csv").write_text(lines or "")
    options = {"lines": lines and folder / "lines.csv", "detector": detect_colours, **options}
    return vreid.survey(videos, folder / "out", **options)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return film(tmp_path_factory.mktemp("street") / "north.mp4", street, 11)


@pytest.mark.parametrize("rate", [1, 3])
def test_each_vehicle_crosses_once_at_its_own_time(video, tmp_path, rate):
    result = run(video, tmp_path, start="2026-04-03 10:14:55+05:45", rate=rate)
    rows = {row["class"]: row for row in table_of(tmp_path / "out" / "crossings.csv")}
    assert list(rows["car"]) == ["video", "camera", "line", "direction", "class", "time", "track"]
    assert len(result.crossings) == 2
    assert (rows["car"]["direction"], rows["bus"]["direction"]) == ("right", "left")
    crossed = datetime.fromisoformat(rows["car"]["time"])
    expected = datetime.fromisoformat("2026-04-03T10:14:58.25+05:45")
    assert abs(crossed - expected).total_seconds() < 0.1
    assert crossed.utcoffset() == expected.utcoffset()
    assert sorted(row["class"] for row in result.passes) == ["bus", "car"]
    assert [row["class"] for row in result.stationary] == ["truck"]
    cars = [r for r in result.counts if (r["class"], r["direction"]) == ("car", "right")]
    assert [(r["start"][11:], r["count"], r["footage_seconds"]) for r in cars] == [
        ("10:00:00+05:45", 1, 5),
        ("10:15:00+05:45", 0, 6),
    ]
    assert set(vreid.read_sightings(tmp_path / "out").track) == {r["track"] for r in result.passes}


def test_without_lines_passes_count_by_direction_outside_the_regions(video, tmp_path):
    result = run(video, tmp_path, lines=None)
    assert {t["direction"]: t["classes"] for t in result.totals()} == {
        "left": {"bus": 1},
        "right": {"car": 1},
    }
    (tmp_path / "regions.csv").write_text("region,x,y\nnear,0,80\nnear,320,180\n")
    result = run(video, tmp_path, exclude=tmp_path / "regions.csv")
    assert [row["class"] for row in (*result.crossings, *result.stationary)] == ["car"]
    assert result.new_videos == 0


@pytest.mark.parametrize(("end", "next_start"), [(3.2, 3.2), (5, 5), (3, 3.5), (4, 2.5)])
def test_a_pass_is_one_across_clips_that_meet_overlap_or_leave_a_gap(tmp_path, end, next_start):
    film(tmp_path / "a.mp4", street, end)
    film(tmp_path / "b.mp4", street, 11, since=next_start)
    (tmp_path / "v.csv").write_text(f"video,camera,start\nb.mp4,north,{next_start}\na.mp4,north,0")
    result = run(tmp_path / "v.csv", tmp_path)
    assert sorted(row["class"] for row in result.crossings) == ["bus", "car"]
    assert (len(result.passes), len(result.stationary)) == (2, 1)
    assert result.counts[0]["footage_seconds"] == 11 - max(0, next_start - end)


def test_a_hidden_vehicle_is_one_pass_and_a_still_road_is_not_detected(tmp_path):
    frames = []

    def blinking(frame):
        frames.append(frame)
        boxes, scores, classes = detect_colours(frame)
        return ([], [], []) if boxes and 100 < boxes[0][0] < 190 else (boxes, scores, classes)

    video = film(tmp_path / "north.mp4", lambda t: [("car", 35 * t - 400, 20)], 30)
    result = run(video, tmp_path, detector=blinking)
    assert (len(result.passes), len(result.crossings)) == (1, 1)
    assert result.crossings[0]["time"] == pytest.approx(540 / 35, abs=0.2)
    assert len(frames) < 3 * 12


@pytest.mark.parametrize(("rate", "delay"), [(1, 0), (1, 0.3), (1, 0.6), (3, 0)])
def test_a_parked_car_stays_parked_when_another_hides_it(tmp_path, rate, delay):
    def traffic(t):
        return [("truck", 130, 60), ("bus", 70 * (t - 2 - delay), 68)]

    result = run(film(tmp_path / "north.mp4", traffic, 8), tmp_path, rate=rate)
    assert [row["class"] for row in (*result.passes, *result.crossings)] == ["bus", "bus"]
    assert [row["class"] for row in result.stationary] == ["truck"]


def test_a_functions_settings_are_part_of_it(video, tmp_path):
    def only(kind):
        def detect(frame):
            boxes, _, classes = detect_colours(frame)
            return [box for box, own in zip(boxes, classes, strict=True) if own == kind]

        return detect

    for kind, direction in (("car", "right"), ("bus", "left")):
        (crossing,) = run(video, tmp_path, detector=only(kind), rate=1).crossings
        assert crossing["direction"] == direction


def test_ray_gives_the_same_survey(video, tmp_path, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("PYTHONPATH", TEST_PATH)
    film(tmp_path / "b.mp4", lambda t: street(t + 1), 4)
    (tmp_path / "v.csv").write_text(f"video,camera,start\n{video},north,0\nb.mp4,north,500")
    expected = run(tmp_path / "v.csv", tmp_path)
    shutil.rmtree(tmp_path / "out")
    assert run(tmp_path / "v.csv", tmp_path, ray="local") == expected


def test_a_folder_that_fills_is_read_once_and_its_gaps_show(video, tmp_path):
    north = tmp_path / "videos" / "north"
    north.mkdir(parents=True)
    shutil.copy(video, north / "20260403_100000.mp4")
    assert run(north.parent, tmp_path).new_videos == 1
    shutil.copy(video, north / "20260403_100500.mp4")
    (north / "20260403_110000.mp4").write_bytes(video.read_bytes()[:3000])
    film(north / "20260403_103000.mkv", street, 2)
    assert run(north.parent, tmp_path).videos[2]["status"].startswith("repeats")
    later = film(north / "20260403_103000.mkv", lambda t: street(t + 1), 4)
    result = run(north.parent, tmp_path)
    assert result.new_videos == 1
    assert [row["status"] for row in result.videos] == [
        "counted",
        "repeats north/20260403_100000.mp4",
        "counted",
        "unreadable",
    ]
    cars = [r for r in table_of(tmp_path / "out" / "counts.csv") if r["class"] == "car"]
    right = [(r["count"], r["footage_seconds"]) for r in cars if r["direction"] == "right"]
    assert right == [("1", "11.0"), ("", "0.0"), ("1", "4.0")]
    later.unlink()
    after = run(north.parent, tmp_path)
    assert (after.counts, after.new_videos) == (result.counts, 0)
    assert len(list((tmp_path / "out" / "crops").iterdir())) == 2


def test_a_killed_run_resumes_and_leaves_nothing(video, tmp_path):
    film(tmp_path / "b.mp4", lambda t: street(t + 1), 4)
    (tmp_path / "v.csv").write_text(f"video,camera,start\n{video},north,0\nb.mp4,north,500")
    code = """
import glob, os, keras_vreid, road_video
def dying(frame):
    return os._exit(9) if glob.glob("out/crops/video-*") else road_video.detect_colours(frame)
dying.identity = "colours"
keras_vreid.survey("v.csv", "out", detector=dying)
"""
    assert run_python("-c", code, cwd=tmp_path, check=False, PYTHONPATH=TEST_PATH).returncode == 9

    (tmp_path / "out" / ".partial-1.csv").touch()

    def detect(frame):
        return detect_colours(frame)

    detect.identity = "colours"
    assert run(tmp_path / "v.csv", tmp_path, detector=detect).new_videos == 1
    assert not list((tmp_path / "out").rglob(".partial*"))


def test_two_cameras_give_their_journey_time(tmp_path):
    def traffic(t):
        return [
            (kind, 120 * (t - delay), 20 + 45 * lane)
            for lane, (kind, delay) in enumerate([("car", 1), ("bus", 3), ("truck", 5)])
        ]

    film(tmp_path / "a.mp4", traffic, 9)
    film(tmp_path / "b.mp4", lambda t: traffic(t - 0.7), 9)
    (tmp_path / "v.csv").write_text("video,camera,start\na.mp4,north,0\nb.mp4,south,40")
    for _ in range(2):
        result = run(tmp_path / "v.csv", tmp_path, model="fast")
        rows = table_of(tmp_path / "out" / "journeys" / "sightings.csv")
        assert {(row["class"], row["camera"]) for row in rows} == {
            (kind, camera) for kind in ("car", "bus", "truck") for camera in ("north", "south")
        }
        trips = [(trip["origin"], trip["seconds"]) for trip in result.trips]
        assert trips == [("north", pytest.approx(40.7, abs=0.5))] * 3
        assert result.site.report.is_file()
        (tmp_path / "out" / "journeys" / "mine.txt").touch()
    run(tmp_path / "v.csv", tmp_path, journeys=False)
    assert [file.name for file in (tmp_path / "out" / "journeys").glob("[!.]*")] == ["mine.txt"]


def test_a_surveys_plates_and_decisions_correct_its_tables(tmp_path):
    def traffic(t):
        return [("car", 120 * (t - 1), 20), ("bus", 120 * (t - 2), 65), ("truck", 120 * t, 110)]

    film(tmp_path / "a.mp4", traffic, 6)
    film(tmp_path / "b.mp4", lambda t: traffic(t - 0.7), 6)
    (videos := tmp_path / "v.csv").write_text("video,camera,start\na.mp4,north,0\nb.mp4,south,40")
    with pytest.raises(vreid.InputError, match='no column "plate"'):
        run(videos, tmp_path, known="plate")
    passes = run(videos, tmp_path, journeys=False).passes
    plates = {("north", "car"): "007", ("south", "bus"): "007"}
    lines = [f"{row['track']};{plates.get((row['camera'], row['class']), '')}" for row in passes]
    (tmp_path / "out" / "passes.csv").write_text("\n".join(["track;plate", *lines]))
    crops = table_of(tmp_path / "out" / "sightings.csv")
    truck = next(row for row in crops if (row["camera"], row["class"]) == ("north", "truck"))
    decisions = [(truck["path"], "", "ignore")]
    for _ in range(2):
        result = run(videos, tmp_path, model="fast", known="plate", decisions=decisions)
        kinds = {row["track"]: row["class"] for row in result.passes}
        trips = [(kinds[t["origin_track"]], kinds[t["destination_track"]]) for t in result.trips]
        assert ("car", "bus") in trips and [row["track"] for row in result.ignored] == [
            truck["track"]
        ]
        assert sorted(row["class"] for row in result.crossings) == ["bus", "car"]
    assert [row["plate"] for row in table_of(tmp_path / "out" / "passes.csv")].count("007") == 2


def test_the_command_takes_boxes_keeps_their_ids_and_annotates(video, tmp_path):
    rows = [f"{f + 1},{7 + (f > 35)},{8 * f - 120},20,40,30,0.9,2" for f in range(15, 51)]
    (tmp_path / "boxes.txt").write_text("\n".join(rows))
    (tmp_path / "lines.csv").write_text(LINES)
    options = "--boxes", "boxes.txt", "--stride", 1, "--lines", "lines.csv", "--annotate", "--json"
    result = json.loads(run_vreid("survey", video, *options, "-o", "out", cwd=tmp_path).stdout)
    assert (result["crossings"], result["journeys"]) == (1, None)
    assert table_of(tmp_path / "out" / "passes.csv")[0]["given_track"] == "7 8"
    assert (tmp_path / result["pictures"]["north"]).is_file()
    annotated = tmp_path / "out" / "annotated" / "north" / "north.mp4"
    with av.open(annotated) as container:
        times = [frame.time for frame in container.decode(video=0)]
    assert times == pytest.approx([tick / 10 for tick in range(110)])
    written = annotated.stat().st_mtime_ns
    run(video, tmp_path, boxes=tmp_path / "boxes.txt", stride=1, annotate=True)
    assert annotated.stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lines": LINES.replace("north", "nroth")}, 'Did you mean "north"'),
        ({"lines": "x1,y1,x2,y2\n0.5,0,0.5,1"}, "320 x 180"),
        ({"lines": "x1,y1,x2,y2\n5,5,5,5"}, "same point"),
        ({"lines": "x1,y1,x2,y2\n5,5,left,9"}, "row 2"),
        ({"interval": 0}, "interval"),
        ({"detector": "yolo.onnx"}, "yolo.onnx"),
        ({"detector": lambda frame: "car"}, "must return"),
        ({"name_pattern": "%d"}, "name-pattern"),
    ],
)
def test_mistakes_are_explained(video, tmp_path, options, message):
    with pytest.raises(vreid.InputError, match=message):
        run(video, tmp_path, **options)


def test_a_users_folder_is_not_written_into(video, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "counts.csv").write_text("mine")
    (tmp_path / "out" / ".lock").touch()
    with pytest.raises(vreid.InputError, match="already exists"):
        run(video, tmp_path)

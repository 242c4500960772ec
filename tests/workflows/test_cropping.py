import hashlib
import json

import cv2
import numpy as np
import pytest
from road_video import detect_colours, film
from support import run_vreid

import keras_vreid as vreid
from keras_vreid.data.images import read_row

WIDTH, HEIGHT, FRAMES = 320, 180, 40
SHARP = (12, 19, 30)
PLACE = {"camera": "north", "start": "2026-04-03 10:15:00"}


def boxes_in(frame):
    """A red car drives in from outside, a blue one goes the other way, and a person waits."""
    return [(2, 8 * frame - 30, 20, 60, 40), (7, 250 - 5 * frame, 100, 50, 50), (0, 5, 70, 20, 24)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    file = tmp_path_factory.mktemp("video") / "road.avi"
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"MJPG"), 10, (WIDTH, HEIGHT))
    for frame in range(FRAMES):
        image = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
        for (_, left, top, width, height), colour in zip(
            boxes_in(frame), ((0, 0, 255), (255, 0, 0), (0, 255, 0)), strict=True
        ):
            cv2.rectangle(image, (left, top), (left + width, top + height), colour, -1)
            cv2.circle(image, (left + width // 2, top + height // 2), 8, (255, 255, 255), 1)
        writer.write(image if frame in SHARP else cv2.blur(image, (7, 7)))
    writer.release()
    return file


def mot(folder, line="{frame},{id},{left},{top},{width},{height},0.9,{kind},-1\n", above=""):
    names = "kind", "left", "top", "width", "height"
    rows = (
        line.format(frame=f + 1, id=n, **dict(zip(names, box, strict=True)))
        for f in range(FRAMES)
        for n, box in enumerate(boxes_in(f))
    )
    (folder / "boxes.txt").write_bytes((above + "".join(rows)).encode())
    return folder / "boxes.txt"


def yolo(folder, ending="", stride=1):
    (folder / "labels").mkdir()
    for number, frame in enumerate(range(stride - 1, FRAMES, stride), start=1):
        rows = (
            f"{kind} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} "
            f"{h / HEIGHT}{ending.format(id=n)}\n"
            for n, (kind, x, y, w, h) in enumerate(boxes_in(frame), start=1)
        )
        (folder / "labels" / f"road_{number}.txt").write_text("".join(rows))
    return folder / "labels"


@pytest.mark.parametrize(
    "write",
    [
        mot,
        lambda f: mot(f, "{frame},-1,{left},{top},{width},{height},0.9,{kind},-1,-1\n"),
        lambda f: mot(
            f, "{frame};{id};{left},0;{top};{width};{height};0,9;{kind}\r\n", "\ufeffframe;id\r\n"
        ),
        lambda f: mot(f, "{frame}, {id}, {left}, {top}, {width}, {height}, -1, {kind}\n"),
        lambda f: mot(f, "{frame} {id} {left} {top} {width} {height} 0.9 {kind}\n"),
        yolo,
        lambda f: yolo(f, " 0.8"),
        lambda f: yolo(f, " {id}"),
        lambda f: yolo(f, " 0.8 {id}"),
    ],
)
def test_each_vehicle_keeps_its_sharp_whole_crops(video, tmp_path, write):
    result = vreid.crop(video, write(tmp_path), tmp_path / "out", **PLACE)
    crops = vreid.read_sightings(result.manifest)
    assert (result.crops, result.tracks, set(crops.camera)) == (6, 2, {"north"})
    for track, channel, shape in zip(
        sorted(set(crops.track)), (0, 2), ((40, 60), (50, 50)), strict=True
    ):
        rows = np.flatnonzero(crops.track == track)
        assert [crops.facts(row)["time"][17:21] for row in rows] == ["01.2", "01.9", "03"]
        for pixels in (read_row(crops, row) for row in rows):
            assert (pixels.shape[:2], pixels.mean(axis=(0, 1)).argmax()) == (shape, channel)
    assert cv2.imread(str(result.sheet)).shape[1] > 6 * 128


def test_a_rerun_follows_corrections_and_keeps_the_users_labels(video, tmp_path):
    out, boxes = tmp_path / "out", mot(tmp_path)
    first = vreid.crop(video, boxes, out, camera="a", start=100, classes=[2])
    assert set(vreid.read_sightings(out).time) == {101.2, 101.9, 103.0}
    second = vreid.crop(video, boxes, out, camera="a", start=100)
    assert (first.tracks, second.tracks, len(vreid.read_sightings(out))) == (1, 2, 6)
    assert sorted(out.glob("video-*")) == [second.sheet.with_suffix(""), second.sheet]

    header, *rows = second.manifest.read_text().splitlines()
    second.manifest.write_text("\n".join([f"{header},vehicle", *(f"{row},mine" for row in rows)]))
    assert vreid.crop(video, boxes, out, camera="a", start=200).is_new
    crops = vreid.read_sightings(out)
    assert (len(crops), crops.time.min(), set(crops.vehicle)) == (6, 201.2, {"mine"})
    with pytest.raises(vreid.InputError, match="values of your own"):
        vreid.crop(video, boxes, out, camera="a", start=200, per_track=1)
    assert len(vreid.read_sightings(out)) == 6


def test_a_detector_serves_without_boxes_and_a_grown_file_replaces_its_start(tmp_path):
    def traffic(t):
        return [("car", 100 * t, 20), ("bus", 100 * t - 400, 90)]

    for seconds, start, tracks in ((3, 0, 1), (7, 5, 2)):
        file = film(tmp_path / "live.ts", traffic, seconds)
        vreid.crop(file, out=tmp_path / "out", camera="a", start=start, detector=detect_colours)
        assert len(set(vreid.read_sightings(tmp_path / "out").track)) == tracks


def test_a_folder_from_version_0_3_keeps_its_videos_and_takes_more(video, tmp_path):
    identity = video.read_bytes()[: 1 << 20] + repr((video.stat().st_size, "a", 5.0)).encode()
    name = f"video-{hashlib.sha256(identity).hexdigest()[:10]}"
    (tmp_path / "out").mkdir()
    old = f"path,camera,time,track\n{name}/t00001_f0000001.jpg,a,5.0,{name}-1\n"
    (tmp_path / "out" / "sightings.csv").write_text(old)
    assert not vreid.crop(video, mot(tmp_path), tmp_path / "out", camera="a", start=5).is_new
    result = vreid.crop(video, mot(tmp_path), tmp_path / "out", camera="b", start=5)
    assert result.manifest.read_text().startswith(old)
    assert result.crops == 6


def test_a_clip_with_no_vehicles_does_not_stop_the_others(video, tmp_path):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "people.txt").write_text(f"{FRAMES},1,5,70,20,24,0.9,0")
    names = "empty.txt", "people.txt", mot(tmp_path).name
    rows = "".join(f"{video},{name},{name},0\n" for name in names)
    (tmp_path / "videos.csv").write_text(f"video,boxes,camera,start\n{rows}")
    results = vreid.crop_videos(tmp_path / "videos.csv", tmp_path / "out")
    assert [each.tracks for each in results] == [0, 0, 2]


def test_what_is_ambiguous_is_asked_about(video, tmp_path):
    labels = yolo(tmp_path, " 1", stride=2)
    with pytest.raises(vreid.InputError, match="--sixth-column"):
        vreid.crop(video, labels, tmp_path / "out", **PLACE)
    with pytest.raises(vreid.InputError, match="--stride"):
        vreid.crop(video, labels, tmp_path / "out", sixth_column="score", **PLACE)
    with pytest.raises(vreid.InputError, match="ends after 40 frames"):
        vreid.crop(video, labels, tmp_path / "out", sixth_column="score", stride=3, **PLACE)
    with pytest.raises(vreid.InputError, match="--classes"):
        vreid.crop(video, mot(tmp_path), tmp_path / "out", classes=[9], **PLACE)
    with pytest.raises(vreid.InputError, match="row 1"):
        vreid.crop(video, mot(tmp_path, "1,-1,,5,60,40,0.9\n"), tmp_path / "out", **PLACE)
    result = vreid.crop(video, labels, tmp_path / "out", sixth_column="score", stride=2, **PLACE)
    assert result.tracks == 2
    assert sum("f0000020" in path for path in vreid.read_sightings(result.manifest).path) == 2


def test_videos_join_one_manifest_once_with_their_own_tracks(video, tmp_path):
    rows = [
        f"{video};{mot(tmp_path).name};{camera};2026-04-03 1{n}:00"
        for n, camera in enumerate(["=a", "=a", "<b>"])
    ]
    (tmp_path / "videos.csv").write_text("\n".join(["Video;Boxes;Camera;Start", *rows]))
    for is_new in (True, False):
        result = json.loads(
            run_vreid("crop", tmp_path / "videos.csv", "-o", tmp_path / "out", "--json").stdout
        )
        assert [each["is_new"] for each in result["videos"]] == [is_new, False, is_new]
        crops = vreid.read_sightings(result["manifest"])
        assert (len(crops), len(set(crops.track)), set(crops.camera)) == (12, 4, {"=a", "<b>"})
    assert ",'=a," in (tmp_path / "out" / "sightings.csv").read_text()
    with pytest.raises(vreid.InputError, match="cannot be compared"):
        vreid.crop(video, tmp_path / "boxes.txt", tmp_path / "out", camera="c", start=0)
    with pytest.raises(vreid.InputError, match="already exists"):
        vreid.crop(video, tmp_path / "boxes.txt", tmp_path, **PLACE)

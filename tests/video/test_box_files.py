"""Each writer's rows, spelled as its source spells them, must give the same boxes."""

import numpy as np
import pytest
from road_video import film

from keras_vreid.errors import InputError
from keras_vreid.video.box_files import BoxSettings, read_boxes
from keras_vreid.video.frames import Video

FRAMES = range(2, 9)
# COCO's number, left, top, width and height: a car, a truck and a person.
THINGS = [(2, 32, 18, 64, 36), (7, 160, 90, 96, 45), (0, 8, 9, 16, 45)]
NAMES = {2: "car", 7: "truck", 0: "person"}
SINK = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_number\n"
MOT, YOLO = "{f},{id},{x},{y},{w},{h},", "{coco} {cx} {cy} {fw} {fh}"
POLYGON = "{coco} {fx} {fy} {cx} {fy} {fr} {cy} {fr} {fb} {fx} {fb}"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return Video(film(tmp_path_factory.mktemp("video") / "road.mp4", lambda t: [], 1))


def lines(row, frame, scale=1):
    for number, (coco, x, y, w, h) in enumerate(THINGS, start=1):
        pixels = {"x": x, "y": y, "w": w, "h": h, "r": x + w, "b": y + h}
        shares = {f"f{k}": v / (320 if k in "xwr" else 180) for k, v in pixels.items()}
        yield row.format(
            **{name: value * scale for name, value in pixels.items()},
            **shares,
            **{"cx": (x + w / 2) / 320, "cy": (y + h / 2) / 180, "f": frame + 1, "f0": frame},
            **{"id": number, "coco": coco, "next": coco + 1, "name": NAMES[coco]},
            own={2: 3, 7: 5, 0: 1}[coco],
            flag=int(coco == 0),
        )


def text(file, row, header="", frames=FRAMES, scale=1):
    file.parent.mkdir(exist_ok=True)
    file.write_text(header + "".join(f"{x}\n" for f in frames for x in lines(row, f, scale)))
    return file


def labels(folder, row, name="road_{f}.txt"):
    for f in FRAMES:
        text(folder / "labels" / name.format(f=f + 1, f0=f), row, frames=[f])
    return folder / "labels"


def check(source, video, classes=None, names=("car", "truck"), ids=(1, 2), **settings):
    boxes = read_boxes(source, video, 10, BoxSettings(**settings), classes, 0.25)
    assert [n for n in range(10) if len(boxes.in_frame(n).boxes)] == list(FRAMES)
    found = boxes.in_frame(4)
    np.testing.assert_allclose(found.boxes, [[32, 18, 96, 54], [160, 90, 256, 135]])
    assert (tuple(found.classes), tuple(found.ids)) == (names, ids)


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        (MOT + "0.9,{coco},-1,-1", {}),
        (MOT + "0.912345,{next},{id}", {}),
        (MOT + "0.912345,{next},-1", {"box_format": "boxmot"}),
        (MOT + "1,{coco},0.912345", {}),
        (MOT + "0,{own},0.8", {"names": ("car", "motorcycle")}),
        (MOT + "{flag},{own},0.1", {"names": ("car", "motorcycle")}),
        (MOT + "1,{own},1", {"classes": [3, "5=van"], "names": ("class 3", "van")}),
        ("{f0},{id},{x},{y},{w},{h},0.9,{coco}", {"first_frame": 0}),
    ],
)
def test_mot_writers(video, tmp_path, row, settings):
    check(text(tmp_path / "boxes.txt", row), video, **settings)


def test_side_files_name_the_classes_and_the_size(video, tmp_path):
    truth = text(tmp_path / "gt" / "gt.txt", MOT + "1,{own},1", scale=3)
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nimWidth=960\nimHeight=540")
    (tmp_path / "gt" / "labels.txt").write_text("person\nsign\nvan\ndog\nlorry")
    check(truth, video, names=("van", "lorry"))
    (tmp_path / "data.yaml").write_text("names: {0: rider, 2: taxi, 7: pickup}")
    check(labels(tmp_path, YOLO + " {id}"), video, names=("taxi", "pickup"))


def test_named_columns(video, tmp_path):
    sink = text(tmp_path / "sink.csv", "{x},{y},{r},{b},{own},0.9,,{name},{f0}", SINK)
    with pytest.raises(InputError, match="--first-frame"):
        check(sink, video)
    check(sink, video, ids=(-1, -1), first_frame=0)
    header = "frame;class;id;left;top;width;height\n"
    check(text(tmp_path / "own.csv", "{f};{name};{id};{x};{y};{w};{h}", header), video)


@pytest.mark.parametrize("shape", [YOLO, POLYGON])
@pytest.mark.parametrize("ending", ["", " 0.8", " {id}", " 0.8 {id}"])
def test_ultralytics_boxes_and_polygons(video, tmp_path, shape, ending):
    check(labels(tmp_path, shape + ending), video, ids=(1, 2) if "id" in ending else (-1, -1))


def test_an_empty_file_for_frame_0_shows_that_frames_count_from_0(video, tmp_path):
    folder = labels(tmp_path, YOLO + " {id}", "frame_{f0:06d}.txt")
    with pytest.raises(InputError, match="--first-frame"):
        check(folder, video)
    (folder / "frame_000000.txt").touch()
    check(folder, video)


@pytest.mark.parametrize(
    ("row", "options", "question"),
    [
        (MOT + "1,{own},0.912345", {}, "--box-format"),
        (MOT + "0.912345,{next},-1", {}, "--box-format"),
        (MOT + "0.9", {"scale": 3}, "--box-size"),
        (MOT + "0.9", {"frames": range(3)}, "--stride"),
    ],
)
def test_what_a_file_leaves_open_is_asked(video, tmp_path, row, options, question):
    with pytest.raises(InputError, match=question):
        check(text(tmp_path / "boxes.txt", row, **options), video)


def test_boxes_of_a_smaller_frame_are_noticed_and_can_be_scaled(video, tmp_path):
    rows = (f"{n % 10 + 1},{n},{n},{n * 9 / 16},32,18,0.9" for n in range(129))
    (tmp_path / "small.txt").write_text("\n".join(rows))
    with pytest.raises(InputError, match="reach 160 x 90"):
        check(tmp_path / "small.txt", video)
    check(text(tmp_path / "half.txt", MOT + "1,{coco}", scale=0.5), video, box_size=(160, 90))

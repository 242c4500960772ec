"""`vreid crop`: from video and a detector's boxes to crops and a manifest."""

import hashlib
import logging
import os
import shutil
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from keras_vreid.atomic import atomic_file, require_unused, staging_folder
from keras_vreid.data.clocks import Clock, require_comparable, spell_time
from keras_vreid.data.images import encode_image, read_image
from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import clocks_of
from keras_vreid.data.table import read_table
from keras_vreid.data.text import read_text
from keras_vreid.data.times import Moment, TimeSettings, read_time, read_times
from keras_vreid.data.writing import write_rows
from keras_vreid.errors import InputError
from keras_vreid.reports.sheets import captioned_tile, write_sheet
from keras_vreid.video.boxes import SixthColumn, read_boxes
from keras_vreid.video.frames import Video

MANIFEST = "sightings.csv"

_COLUMNS = ["path", "camera", "time", "track"]
_SHEET_TILES = 240
_TABLE_HEADERS = {
    "video": "video file path filename",
    "boxes": "boxes labels detections tracks",
    "camera": "camera cam cameraid cameraname",
    "start": "start starttime time",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cropped:
    """What one video gave. If it was in the manifest already, `is_new` is False."""

    video: Path
    manifest: Path
    sheet: Path
    crops: int
    tracks: int
    is_new: bool


def crop(
    video: str | os.PathLike[str],
    boxes: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    camera: str,
    start: Moment,
    per_track: int = 3,
    classes: Iterable[int] | None = None,
    stride: int | None = None,
    sixth_column: SixthColumn | None = None,
    min_score: float = 0.25,
    day_first: bool | None = None,
) -> Cropped:
    """Adds a video's crops to `out` and its `sightings.csv`, whole or not at all.

    Args:
        video: A video file.
        boxes: MOTChallenge text, or a folder of YOLO labels.
        out: A new folder, or one that earlier videos went to.
        camera: The camera's name.
        start: The first frame's date and time, or seconds.
        per_track: How many crops a track keeps at most.
        classes: The vehicles' class numbers. The default is COCO's car, motorcycle, bus and truck.
        stride: If detection ran on every nth frame and renumbered them, n.
        sixth_column: What a YOLO label's sixth value is, where the values do not settle it.
        min_score: Boxes that score lower are left out.
        day_first: As for `read_sightings`.
    """
    if not (camera := unicodedata.normalize("NFC", str(camera).strip())) or start is None:
        raise InputError("`camera` must name the camera, and `start` give the first frame's time.")
    if per_track < 1 or (stride is not None and stride < 1):
        raise InputError("`per_track` and `stride` must be 1 or more.")
    began, clock, offset = read_time(start, "start", TimeSettings(day_first))
    source, folder = Video(Path(video)), Path(out)
    name = _name_of(source.file, camera, began)
    home, manifest, is_new = folder / name, folder / MANIFEST, False
    if not manifest.exists() and not (folder / ".lock").exists():
        require_unused(folder)
    if not len(tracks := _listed(manifest, name, clock)):
        options: dict[str, Any] = {
            "classes": classes,
            "stride": stride,
            "sixth_column": sixth_column,
        }
        found = read_boxes(Path(boxes), source.file, source.frames, min_score=min_score, **options)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".lock").touch()
        with staging_folder(home) as staging:
            cuts = []
            for cut in source.cuts(found, per_track):
                file = f"t{cut.track + 1:05d}_f{cut.frame + 1:07d}.jpg"
                (staging / file).write_bytes(encode_image(cut.pixels, ".jpg"))
                cuts.append((cut.track + 1, cut.seconds, file))
            cuts.sort()
            tiles = [
                captioned_tile(read_image(staging / f), f"{t}: {s:.1f} s")
                for t, s, f in cuts[:_SHEET_TILES]
            ]
            write_sheet(tiles, folder / f"{name}.png", columns=12)
            rows = [
                [
                    f"{name}/{f}",
                    camera,
                    spell_time(round(began + s, 3), clock, offset),
                    f"{name}-{t}",
                ]
                for t, s, f in cuts
            ]
            with FileLock(folder / ".lock"):
                if is_new := not len(_listed(manifest, name, clock)):
                    # Crops that the manifest does not list are from a run that was killed.
                    shutil.rmtree(home, ignore_errors=True)
                    staging.rename(home)
                    _append(manifest, rows)
        tracks = np.array([row[-1] for row in rows])
    return Cropped(
        source.file, manifest, folder / f"{name}.png", len(tracks), len(set(tracks)), is_new
    )


def crop_videos(
    table: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    day_first: bool | None = None,
    **options: Any,
) -> list[Cropped]:
    """Crops each new row of a table of `video`, `boxes`, `camera` and `start`."""
    file = Path(table)
    cells, rows = read_table(file, _TABLE_HEADERS, required=4)
    starts, clock, _ = read_times(
        cells["start"], lambda n: f"{file}, row {rows[n]}", TimeSettings(day_first)
    )
    jobs = []
    for row, video, boxes, camera, _, start in zip(rows, *cells.values(), starts, strict=True):
        paths = [file.parent / each.replace("\\", "/") for each in (video, boxes)]
        if missing := [str(path) for path in paths if not path.exists()] + ["its start"] * bool(
            start != start
        ):
            raise InputError(f"{file}, row {row}: {missing[0]} is missing.")
        jobs.append((paths, camera, spell_time(float(start), clock)))
    return [crop(video, boxes, out, camera=c, start=s, **options) for (video, boxes), c, s in jobs]


def _name_of(video: Path, camera: str, start: float) -> str:
    """Names a video's folder and tracks by its content, camera and start, in safe letters."""
    with video.open("rb") as stream:
        identity = stream.read(1 << 20) + repr((video.stat().st_size, camera, start)).encode()
    return f"video-{hashlib.sha256(identity).hexdigest()[:10]}"


def _listed(manifest: Path, name: str, clock: Clock) -> Any:
    """Returns the track of each of this video's rows in the manifest, if that can take more."""
    if not manifest.exists():
        return []
    if read_text(manifest).split("\n", 1)[0].split(",")[: len(_COLUMNS)] != _COLUMNS:
        raise InputError(
            f"{manifest} must start with the columns {','.join(_COLUMNS)}. Choose another folder."
        )
    listed = read_sightings(manifest)
    require_comparable(*clocks_of(listed), (clock, "`start`"))
    is_own = [path.startswith(f"{name}/") for path in listed.path]
    return [] if listed.track is None else listed.track[is_own]


def _append(manifest: Path, rows: list[list[Any]]) -> None:
    """Keeps the earlier rows as they are, with any columns that the user has added."""
    with atomic_file(manifest) as staging:
        earlier = (
            manifest.read_bytes().rstrip(b"\r\n")
            if manifest.exists()
            else ",".join(_COLUMNS).encode()
        )
        staging.write_bytes(earlier + b"\n")
        write_rows(staging, rows, mode="a")

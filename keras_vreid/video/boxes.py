"""Reads a detector's boxes: MOTChallenge text, or a folder of YOLO labels."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.text import read_text
from keras_vreid.errors import InputError

SixthColumn = Literal["score", "track"]
Numbers = NDArray[np.float64]

_COCO_VEHICLES, _MOT_VEHICLES = (2, 3, 5, 7), (3, 5)
_VEHICLE_NAMES = re.compile(
    r"\b(car|motor ?(bike|cycle)|bus|truck|lorry|van|vehicle|suv|taxi|pickup)(e?s)?\b"
)
_FRAME_FILE = re.compile(r"(.*?)_?(\d+)")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    """A row for each box. Frames count from 0, and a track of -1 is none.

    `corners` are left, top, right and bottom: in pixels or, if `fractions`, shares of the frame.
    """

    frames: NDArray[np.int64]
    tracks: NDArray[np.int64]
    corners: Numbers
    fractions: bool


def read_boxes(
    source: Path,
    video: Path,
    video_frames: int,
    *,
    classes: Iterable[int] | None = None,
    stride: int | None = None,
    sixth_column: SixthColumn | None = None,
    min_score: float = 0.25,
) -> Boxes:
    """Returns the vehicles' boxes. The options are those of `crop`."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if source.is_dir():
        table, vehicles = _read_yolo(source, video, sixth_column)
        if stride is None and table[:, 0].max() <= (video_frames + 1) // 2 and video_frames > 2:
            raise InputError(
                f"The labels in {source} end at {table[:, 0].max():.0f}, "
                f"and {video} has {video_frames} "
                "frames. Detection with a frame stride renumbers its files. Pass the --stride "
                "that was used, or --stride 1 if the rest of the video is empty."
            )
    else:
        table, vehicles = _read_mot(source)
    numbers, tracks, scores, kinds = table[:, [0, 1, 6, 7]].T
    # Ultralytics numbers from 1, and with a stride of n its first frame is the nth.
    frames = numbers * (stride or 1) - (numbers.min() > 0)
    wanted = vehicles if classes is None else tuple(classes)
    is_vehicle = (kinds < 0) | np.isin(kinds, wanted)
    if not is_vehicle.all():
        others = ", ".join(
            f"{n} of class {kind:.0f}" for kind, n in sorted(Counter(kinds[~is_vehicle]).items())
        )
        if not is_vehicle.any():
            raise InputError(
                f"{source} has no box of the vehicle classes {list(wanted)}, only {others}. "
                "Name yours with --classes."
            )
        logger.info(f"Leaving out boxes that are not of the classes {list(wanted)}: {others}.")
    kept = is_vehicle & ~(scores < min_score)
    if not kept.any():
        raise InputError(f"No box in {source} scores {min_score} or more. Lower --min-score.")
    return Boxes(
        frames[kept].astype(np.int64),
        tracks[kept].astype(np.int64).clip(-1),
        table[kept, 2:6],
        source.is_dir(),
    )


def _numbers(file: Path, fewest: int, most: int, form: str) -> list[list[float]]:
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(file).split("\n"), start=1):
        line = line.replace('"', "").strip().rstrip(",; ")
        # With semicolons or tabs between the values, a comma is a decimal mark.
        cells = (
            re.split(r" *[;\t] *| +", line.replace(",", "."))
            if re.search(r";|\t|^[^,]* [^,]* ", line)
            else line.split(",")
        )
        if not line or line.startswith("#") or (not rows and cells[0].lower().startswith("frame")):
            continue
        try:
            rows.append([float(cell) for cell in cells])
        except ValueError:
            rows.append([])
        if not (fewest <= len(rows[-1]) <= most and np.isfinite(rows[-1]).all()):
            raise InputError(f'{file}, row {number}: "{line[:80]}" is not {form}.')
    return rows


def _read_mot(file: Path) -> tuple[Numbers, tuple[int, ...]]:
    """Returns rows of frame, track, four corners, score and class, and the vehicles' classes."""
    rows = _numbers(file, 6, 10_000, "frame,id,left,top,width,height,score")
    if not rows:
        raise InputError(f"{file} holds no boxes.")
    table = np.array([[*row[:10], *[-1] * (10 - len(row))] for row in rows])
    if (table[:, 0] < 0).any() or (table[:, :2] % 1).any():
        raise InputError(
            f"{file} is not MOTChallenge text: a frame or an id is not a whole number."
        )
    if table[:, 4:6].max() <= 1:
        raise InputError(f"{file} has boxes of one pixel at most. MOTChallenge text is in pixels.")
    table[:, 4:6] += table[:, 2:4]
    # Some trackers write -1 for every score.
    table[table[:, 6] == -1, 6] = np.nan
    # The eighth column is a class, unless it starts a position in the world.
    is_class = not (table[:, 7] % 1).any() and (table[:, 9] == -1).all()
    is_ground_truth = len(rows[0]) == 9 and ((table[:, 8] >= 0) & (table[:, 8] <= 1)).all()
    if not is_class:
        table[:, 7] = -1
    return table[:, :8], _MOT_VEHICLES if is_ground_truth else _COCO_VEHICLES


def _read_yolo(
    folder: Path, video: Path, sixth: SixthColumn | None
) -> tuple[Numbers, tuple[int, ...]]:
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    named = [
        (file, _FRAME_FILE.fullmatch(file.stem))
        for file in sorted(folder.glob("[!.]*.[tT][xX][tT]"))
    ]
    files = [(file, match[1], int(match[2])) for file, match in named if match]
    if len(stems := {stem for _, stem, _ in files}) > 1:
        if video.stem not in stems:
            raise InputError(
                f"{folder} has labels of several videos ({', '.join(sorted(stems)[:4])}), "
                f"and none is {video.stem}."
            )
        files = [each for each in files if each[1] == video.stem]
    form = "class cx cy w h, then perhaps a score and a track id"
    rows = [
        [frame, *row, *[np.nan] * (7 - len(row))]
        for file, _, frame in files
        for row in _numbers(file, 5, 7, form)
    ]
    if not rows:
        raise InputError(
            f"{folder} holds no boxes. It needs a file for each frame, like {video.stem}_1.txt."
        )
    frame, kind, x, y, width, height, scores, tracks = np.array(rows).T
    if max(width.max(), height.max()) > 2:
        raise InputError(f"{folder} has boxes in pixels. YOLO labels are fractions of the frame.")
    extra = scores[~np.isnan(scores)]
    if len(extra) and np.isnan(tracks).all():
        is_whole, is_small = not (extra % 1).any(), extra.max() <= 1
        if sixth is None and is_whole == is_small:
            raise InputError(
                f"The sixth column in {folder} could be a score or a track id. "
                "Pass --sixth-column score or track."
            )
        if (sixth or ("track" if is_whole else "score")) == "track":
            scores, tracks = tracks, scores
    corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    table = np.column_stack([frame, np.nan_to_num(tracks, nan=-1), *corners, scores, kind])
    if not (listed := folder / "classes.txt").is_file():
        return table, _COCO_VEHICLES
    names = read_text(listed).lower().replace("_", " ").split("\n")
    return table, tuple(number for number, name in enumerate(names) if _VEHICLE_NAMES.search(name))

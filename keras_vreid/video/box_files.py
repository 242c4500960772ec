"""Reads another tool's boxes for a video, and checks that they fit its frames and its size."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from keras_vreid.errors import InputError, require_choice
from keras_vreid.video.box_rows import BoxRows
from keras_vreid.video.box_table import is_box_table, read_box_table
from keras_vreid.video.boxes import Detections, Numbers, areas, clipped, detections
from keras_vreid.video.classes import Classes, wanted_classes
from keras_vreid.video.frames import Video
from keras_vreid.video.mot_text import MotFormat, read_mot
from keras_vreid.video.yolo_labels import SixthColumn, label_files, read_yolo

# A tracker's guesses may leave the frame now and then.
_MOST_OUTSIDE = 0.05
_BOXES_THAT_SHOW_A_SIZE = 100

logger = logging.getLogger(__name__)


class NoVehicleBoxes(InputError):
    """A box file that has boxes, but none that the settings keep."""


@dataclass(frozen=True)
class BoxSettings:
    """What the user says about box files. The page on video describes each."""

    box_format: MotFormat | None = None
    box_size: tuple[int, int] | None = None
    first_frame: int | None = None
    stride: int | None = None
    sixth_column: SixthColumn | None = None

    def __post_init__(self) -> None:
        for name, kinds in (("box_format", MotFormat), ("sixth_column", SixthColumn)):
            if (value := getattr(self, name)) is not None:
                require_choice(name, value, get_args(kinds))
        if self.first_frame not in (None, 0, 1):
            raise InputError(f"`first_frame` must be 0 or 1. Received {self.first_frame}.")
        if min(self.box_size or [1]) < 1 or (self.stride is not None and self.stride < 1):
            raise InputError("`stride` and `box_size` must be 1 or more.")


class GivenBoxes:
    """The vehicles' boxes in each frame that the user's detector saw. Frames count from 0."""

    def __init__(self, frames: NDArray[np.int64], found: Detections) -> None:
        order = np.argsort(frames, kind="stable")
        self._frames, self._found = frames[order], found.rows(order)
        self.step = int(np.gcd.reduce(np.diff(self._frames))) or 1

    def in_frame(self, number: int) -> Detections | None:
        """Returns None for a frame that the detector skipped."""
        if len(self._frames) and (number - self._frames[0]) % self.step:
            return None
        return self._found.rows(slice(*self._frames.searchsorted([number, number + 1])))

    def are_near(self, number: int) -> bool:
        """Says whether the detected frame just before or after this one has a box."""
        low, high = self._frames.searchsorted([number - self.step, number + self.step])
        return bool(high > low)


NO_BOXES = GivenBoxes(np.empty(0, np.int64), detections([]))


def read_boxes(
    source: Path,
    video: Video,
    frame_count: int,
    settings: BoxSettings,
    classes: Classes | None,
    min_score: float,
) -> GivenBoxes:
    """Reads MOTChallenge text, a table with named columns, or a folder of YOLO labels."""
    if source.is_dir():
        rows = read_yolo(source, video.file, settings.sixth_column)
    elif settings.box_format is None and is_box_table(source):
        rows = read_box_table(source)
    else:
        rows = read_mot(source, settings.box_format, classes is not None)
    if not len(rows.frames):
        logger.warning(f"{source} has no boxes for {video.file}.")
        return NO_BOXES
    frames = _frame_numbers(rows, source, video, frame_count, settings)
    boxes = _in_pixels(rows, source, video, settings.box_size)

    wanted = wanted_classes(rows.names, classes)
    if classes is not None and rows.are_names_assumed:
        # Numbers that the user gives are their own model's, so COCO's names may not fit them.
        wanted |= wanted_classes({}, classes)
    kinds = rows.classes.astype(int).clip(-1).tolist()
    names = np.array([wanted.get(kind, "vehicle" if kind < 0 else "") for kind in kinds])
    if others := Counter(rows.classes[names == ""]):
        listed = ", ".join(f"{n} of class {kind:.0f}" for kind, n in sorted(others.items()))
        if (names == "").all():
            raise NoVehicleBoxes(
                f"{source} has no box of the vehicle classes {list(wanted)}, only {listed}. "
                "Name yours with --classes."
            )
        logger.info(f"Leaving out boxes that are not of the classes {list(wanted)}: {listed}.")
    if not (kept := (names != "") & (rows.scores >= min_score)).any():
        raise NoVehicleBoxes(f"No box in {source} scores {min_score} or more. Lower --min-score.")
    return GivenBoxes(
        frames[kept], detections(boxes, rows.scores, names, rows.ids.clip(-1)).rows(kept)
    )


def boxes_digest(source: Path, video: Path) -> str:
    """Returns text that changes when the video's boxes or the files beside them do."""
    folder = source.absolute() if source.is_dir() else source.absolute().parent
    names = "classes.txt", "obj.names", "data.yaml", "labels.txt", "seqinfo.ini"
    beside = [
        place / name for place in (folder / "labels", folder, folder.parent) for name in names
    ]
    digest = hashlib.sha256()
    files = label_files(source, video) if source.is_dir() else {0: source}
    for number, file in [*files.items(), *enumerate(filter(Path.is_file, beside))]:
        digest.update(b"%d\0%b" % (number, file.read_bytes()))
    return digest.hexdigest()


def _frame_numbers(
    rows: BoxRows, source: Path, video: Video, count: int, settings: BoxSettings
) -> NDArray[np.int64]:
    numbers, stride = rows.frames.astype(np.int64), settings.stride or 1
    last, is_renumbered = numbers.max(), np.gcd.reduce(numbers - numbers[0]) == 1
    if settings.stride is None and is_renumbered and count > 2 and last <= (count + 1) // 2:
        raise InputError(
            f"The boxes in {source} end at frame {last}, and {video.file} has {count} frames. "
            "Detection with a frame stride may renumber them. Pass the --stride that was used, "
            "or --stride 1 if the rest of the video is empty."
        )
    first = 0 if numbers.min() == 0 else settings.first_frame
    first = rows.first_frame if first is None else first
    if first is None and last * stride < count:
        raise InputError(
            f"{source} has no frame 0 and no frame {count}, so its frames could count from 0 or "
            "from 1. Pass --first-frame 0 or 1."
        )
    # Counting from 1 with a stride of n, as Ultralytics does, the first frame is the nth.
    frames = numbers * stride - (first != 0)
    if frames.max() >= count:
        raise InputError(
            f"{video.file} ends after {count} frames, but the boxes go on to frame "
            f"{frames.max() + 1}. They are of another video or stride, or the file is cut short."
        )
    return frames


def _in_pixels(rows: BoxRows, source: Path, video: Video, size: tuple[int, int] | None) -> Numbers:
    made_at = rows.size if source.is_dir() else size or rows.size
    if made_at:
        return rows.boxes * np.tile(np.divide(video.size, made_at), 2)
    reach = rows.boxes[:, 2:].max(axis=0)
    is_outside = areas(clipped(rows.boxes, video.size)) == 0
    across, down = reach / video.size
    # Many boxes that just fill a smaller frame of the same shape were made on one.
    fill_a_corner = (
        len(np.unique(rows.boxes, axis=0)) >= _BOXES_THAT_SHOW_A_SIZE
        and across < 0.8
        and abs(across - down) < 0.03 * across
    )
    if fill_a_corner or (is_outside & (areas(rows.boxes) > 0)).mean() > _MOST_OUTSIDE:
        width, height = video.size
        raise InputError(
            f"The boxes in {source} reach {reach[0]:.0f} x {reach[1]:.0f}, and {video.file} is "
            f"{width} x {height}. Pass the size that they were made at as --box-size, "
            f"which is {width}x{height} if they are right as they are."
        )
    return rows.boxes

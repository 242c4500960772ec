"""Reads a folder of YOLO labels: a file for each frame, of boxes or of polygons."""

import os
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import yaml

from keras_vreid.data.text import read_text
from keras_vreid.errors import InputError
from keras_vreid.video.box_rows import BoxRows, listed_names, read_numbers
from keras_vreid.video.classes import COCO

SixthColumn = Literal["score", "track"]

_FRAME_FILE = re.compile(r"([^.].*?|)_?(\d+)\.txt", re.IGNORECASE)
_FORM = "a class and a box or a polygon, then perhaps a score and a track id"


def read_yolo(folder: Path, video: Path, sixth: SixthColumn | None) -> BoxRows:
    files = label_files(folder, video)
    labels = [
        (frame, row)
        for frame, file in files.items()
        for row in read_numbers(file, lambda n: n >= 5, _FORM)
    ]
    has_polygons = any(len(row) > 7 for _, row in labels)
    # A polygon has an even number of values, and so has one that a score and an id follow.
    even_ends = [row[-1] for _, row in labels if len(row) % 2]
    has_both = bool(even_ends) and (max(even_ends) > 1 or min(even_ends) == 1)
    if extras := [row[-1] for _, row in labels if len(row) % 2 == 0]:
        sixth = sixth or ("score" if has_both else _meaning_of(extras, folder))

    rows = []
    for frame, (kind, *values) in labels:
        score, track = 1.0, -1.0
        if len(values) % 2:
            score, track = (values.pop(), track) if sixth == "score" else (score, values.pop())
        elif len(values) > 4 and (not has_polygons or (has_both and values[-1] >= 1)):
            track, score = values.pop(), values.pop()
        if has_polygons:
            box = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
        else:
            x, y, width, height = values
            box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        rows.append([frame, track, *box, score, kind])
    table = np.reshape(rows, (-1, 8))
    if (table[:, 4:6] - table[:, 2:4] > 2).any():
        raise InputError(f"{folder} has boxes in pixels. YOLO labels are fractions of the frame.")
    names = _class_names(folder)
    return BoxRows(
        table[:, 0],
        table[:, 1],
        table[:, 2:6],
        table[:, 6],
        table[:, 7],
        names or COCO,
        are_names_assumed=not names,
        first_frame=_first_frame(files),
        size=(1, 1),
    )


def label_files(folder: Path, video: Path) -> dict[int, Path]:
    """Returns the video's label files by their numbers. A folder may hold several videos'."""
    folder = folder / "labels" if (folder / "labels").is_dir() else folder
    by_stem = _files_by_stem(folder.absolute(), folder.stat().st_mtime_ns)
    if video.stem in by_stem or len(by_stem) != 1:
        return by_stem.get(video.stem, {})
    ((stem, files),) = by_stem.items()
    return {} if stem and video.with_stem(stem).exists() else files


@lru_cache(1)
def _files_by_stem(folder: Path, _modified: int) -> dict[str, dict[int, Path]]:
    """Lists a folder once, however many videos share it."""
    by_stem: dict[str, dict[int, Path]] = defaultdict(dict)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if match := _FRAME_FILE.fullmatch(entry.name):
            by_stem[match[1]][int(match[2])] = Path(entry.path)
    return dict(by_stem)


def _first_frame(files: dict[int, Path]) -> int | None:
    """Ultralytics counts from 1 and never pads its numbers. Writers that pad them differ."""
    if 0 in files:
        return 0
    return None if any(re.search(r"(?<!\d)0\d+$", file.stem) for file in files.values()) else 1


def _meaning_of(extras: list[float], folder: Path) -> SixthColumn:
    is_whole, is_small = not any(value % 1 for value in extras), max(extras) <= 1
    if is_whole == is_small:
        raise InputError(
            f"The sixth column in {folder} could be a score or a track id. "
            "Pass --sixth-column score or track."
        )
    return "track" if is_whole else "score"


def _class_names(folder: Path) -> dict[int, str]:
    for place in (folder / "labels", folder, folder.absolute().parent):
        for file in (place / "classes.txt", place / "obj.names"):
            if file.is_file():
                return listed_names(file, first=0)
        if (file := place / "data.yaml").is_file():
            try:
                names = yaml.safe_load(read_text(file))["names"]
                numbered = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in numbered}
            except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"{file} does not list the classes under `names`.") from error
    return {}

"""Reads MOTChallenge text, whose columns after the box differ from one writer to the next."""

import configparser
import re
from pathlib import Path
from typing import Literal

import numpy as np

from keras_vreid.data.text import read_text
from keras_vreid.errors import InputError
from keras_vreid.video.box_rows import BoxRows, listed_names, read_numbers
from keras_vreid.video.boxes import Numbers
from keras_vreid.video.classes import COCO

MotFormat = Literal["mot", "ground-truth", "boxmot", "old-boxmot"]

_CLASS_NAMES: dict[MotFormat, dict[int, str]] = {
    "mot": COCO,
    "ground-truth": {3: "car", 4: "bicycle", 5: "motorcycle"},
    "boxmot": {number + 1: name for number, name in COCO.items()},
    "old-boxmot": COCO,
}
_AS_BOXMOT_WRITES = re.compile(r"(-?\d+,){6}\d\.\d{6},\d+,-?\d+")


def read_mot(file: Path, layout: MotFormat | None, has_own_classes: bool) -> BoxRows:
    """`has_own_classes` says that the user chose the classes, so their names need not be known."""
    rows = read_numbers(file, lambda n: n >= 6, "frame,id,left,top,width,height,score")
    table = np.reshape([[*row[:10], *[-1] * (10 - len(row))] for row in rows], (-1, 10))
    if (table[:, 0] < 0).any() or (table[:, :2] % 1).any():
        raise InputError(
            f"{file} is not MOTChallenge text: a frame or an id is not a whole number."
        )
    if rows and table[:, 4:6].max() <= 1:
        raise InputError(f"{file} has boxes of one pixel at most. MOTChallenge text is in pixels.")
    if layout is None:
        layout = _nine_column_layout(file, table) if rows and len(rows[0]) == 9 else "mot"
    if layout is None and not has_own_classes:
        raise InputError(
            f"{file} has nine columns, and its class numbers depend on what wrote it. Pass "
            "--box-format mot (score, COCO class), ground-truth (flag, class, visibility), boxmot "
            "(score, COCO class + 1, index) or old-boxmot (1, COCO class, score), or name the "
            "vehicles' numbers with --classes."
        )

    # Ground truth has a flag in place of a score, and some trackers write -1 for every score.
    scores = table[:, 8 if layout == "old-boxmot" else 6]
    scores = np.where((scores == -1) | (layout == "ground-truth"), 1, scores)
    # The eighth column is a class, unless it starts a position in the world.
    has_classes = not (table[:, 7] % 1).any() and (table[:, 9] == -1).all()
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]])
    classes = table[:, 7] if has_classes else np.full(len(table), -1.0)
    found = BoxRows(table[:, 0], table[:, 1], boxes, scores, classes, size=_stated_size(file))
    if (labels := file.with_name("labels.txt")).is_file() and layout == "ground-truth":
        found.names = listed_names(labels, first=1)
    else:
        found.names, found.are_names_assumed = _CLASS_NAMES[layout or "mot"], True
    return found


def _nine_column_layout(file: Path, table: Numbers) -> MotFormat | None:
    """Returns the only layout that could have given this file, or None if several could."""
    seventh, eighth, ninth = table[:, 6:9].T
    is_flag, is_share = np.isin(seventh, (0, 1)).all(), ((ninth >= 0) & (ninth <= 1)).all()
    if is_flag and is_share:
        if file.name == "gt.txt" or not seventh.all():
            return "ground-truth"
        # Ground truth has no class 0.
        return None if eighth.all() else "old-boxmot"
    with file.open(encoding="utf-8-sig") as text:
        could_be_boxmot = _AS_BOXMOT_WRITES.fullmatch(text.readline().strip()) and eighth.all()
    if (ninth == -1).all():
        return None if could_be_boxmot else "mot"
    return "boxmot" if could_be_boxmot else None


def _stated_size(file: Path) -> tuple[int, int] | None:
    """Reads the frame size of a MOTChallenge sequence, whose boxes are in `gt/` or `det/`."""
    if not (info := file.absolute().parent.parent / "seqinfo.ini").is_file():
        return None
    settings = configparser.ConfigParser()
    try:
        settings.read_string(read_text(info))
        return settings.getint("Sequence", "imWidth"), settings.getint("Sequence", "imHeight")
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{info} does not give imWidth and imHeight: {error}") from error

"""Reads boxes from a table with named columns, such as supervision's `CSVSink` writes."""

import re
from pathlib import Path

import numpy as np

from keras_vreid.data.table import read_table
from keras_vreid.errors import InputError
from keras_vreid.video.box_rows import BoxRows
from keras_vreid.video.boxes import Numbers
from keras_vreid.video.classes import COCO

_HEADERS = {
    "frame": "frame framenumber frameindex frameid frameidx frameno framenum",
    "left": "left xmin x1 bbleft",
    "top": "top ymin y1 bbtop",
    "right": "right xmax x2",
    "bottom": "bottom ymax y2",
    "width": "width w bbwidth",
    "height": "height h bbheight",
    "track": "track trackid trackerid id",
    "score": "score confidence conf",
    "class": "class classid cls category categoryid",
    "name": "name classname label",
}


def is_box_table(file: Path) -> bool:
    """Says whether the file's first line names a box's left side."""
    if file.suffix.lower() in (".parquet", ".xlsx"):
        return True
    with file.open("rb") as stream:
        cells = re.split(rb"[,;\t|]", stream.readline(4096).lower())
    return any(re.sub(rb"[\W_]", b"", cell).decode() in _HEADERS["left"].split() for cell in cells)


def read_box_table(file: Path) -> BoxRows:
    with file.open("rb") as stream:
        if stream.readline() and not stream.read(4096).strip():
            return BoxRows(np.empty(0), np.empty(0), np.empty((0, 4)), np.empty(0), np.empty(0))
    cells, rows = read_table(file, _HEADERS, required=3)

    def numbers(name: str, blank: float = np.nan) -> Numbers:
        column = np.full(len(rows), blank, np.float64)
        for index, cell in enumerate(cells.get(name, ())):
            try:
                column[index] = float(cell.replace(",", ".")) if cell else blank
            except ValueError:
                column[index] = np.nan
        if not np.isfinite(column).all():
            row = rows[np.isfinite(column).argmin()]
            raise InputError(f"{file}, row {row}: `{name}` must be a number.")
        return column

    left, top = numbers("left"), numbers("top")
    right = numbers("right") if "right" in cells else left + numbers("width")
    bottom = numbers("bottom") if "bottom" in cells else top + numbers("height")
    if not all(re.fullmatch(r"[-\d.]*", cell) for cell in cells.get("class", ())):
        cells["name"] = cells.pop("class")
    labels = cells.get("name", [])
    if "class" in cells or not labels:
        classes = numbers("class", blank=-1)
    else:
        classes = np.unique(labels, return_inverse=True)[1].astype(np.float64)
    names = {int(number): name for number, name in zip(classes, labels, strict=False) if name}
    return BoxRows(
        numbers("frame"),
        numbers("track", blank=-1),
        np.column_stack([left, top, right, bottom]),
        numbers("score", blank=1),
        classes,
        names or COCO,
        are_names_assumed=not names,
        # With a width and a height these are MOTChallenge's columns. Others count as they like.
        first_frame=None if "right" in cells else 1,
    )

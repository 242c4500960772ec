"""What the readers of box files share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from keras_vreid.data.text import read_text
from keras_vreid.errors import InputError
from keras_vreid.video.boxes import Numbers


@dataclass
class BoxRows:
    """A box file's rows, as its writer numbered and scaled them. -1 is no id or no class.

    Attributes:
        names: The classes' names, by number.
        are_names_assumed: Whether those are only the format's usual ones.
        first_frame: The number of the video's first frame, or None if the format leaves it open.
        size: The width and height that the boxes were made at, if the source says so.
    """

    frames: Numbers
    ids: Numbers
    boxes: Numbers
    scores: Numbers
    classes: Numbers
    names: dict[int, str] = field(default_factory=dict)
    are_names_assumed: bool = False
    first_frame: int | None = 1
    size: tuple[int, int] | None = None


def read_numbers(file: Path, is_length: Callable[[int], bool], form: str) -> list[list[float]]:
    """Reads rows of numbers, with any usual separator. `form` describes a row, for messages."""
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
        if not (is_length(len(rows[-1])) and np.isfinite(rows[-1]).all()):
            raise InputError(f'{file}, row {number}: "{line[:80]}" is not {form}.')
    return rows


def listed_names(file: Path, first: int) -> dict[int, str]:
    """Reads class names, one on each line."""
    return dict(enumerate(map(str.strip, read_text(file).strip().split("\n")), first))

"""Turns cells of any type into text, so that a label is the same whatever file it came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.object_]

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_UNUSUAL_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def as_text(cell: Any) -> str:
    """Returns "" for a missing cell: None, NaN, NaT or pandas' NA."""
    if isinstance(cell, str):
        return str(cell)
    # Only a missing value differs from itself, and pandas' NA refuses to say.
    if cell is None or (differs := cell != cell) is cell or differs is True or differs is np.True_:
        return str(cell) if isinstance(cell, bool | np.bool_) else ""
    if isinstance(cell, float | np.floating):
        # Spreadsheets, and pandas where a column has gaps, hold whole numbers as floats.
        return str(cell).removesuffix(".0")
    return str(cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell)


def as_labels(cells: Iterable[Any]) -> Labels:
    """Returns the cells as an array of text, with "" for a missing one."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "OUiu":
        cells = cells.tolist()
    return np.array([cell if type(cell) is str else as_text(cell) for cell in cells], dtype=object)


def tidy_label(text: str) -> str:
    """Removes the differences that a reader cannot see."""
    if not text.isascii():
        # macOS and Windows spell one accented name with different code points.
        text = _UNUSUAL_SPACE.sub(" ", _INVISIBLE.sub("", unicodedata.normalize("NFC", text)))
    return text.strip()


def map_labels(labels: Labels, change: Callable[[str], str]) -> Labels:
    """Applies `change` once for each distinct label."""
    texts = labels.tolist()
    changed = {text: new for text in set(texts) if (new := change(text)) != text}
    return np.array([changed.get(t, t) for t in texts], dtype=object) if changed else labels


def label_codes(labels: Iterable[Any]) -> NDArray[np.int64]:
    """Numbers the labels from 0 in order of appearance. An unknown label gets -1."""
    codes = {"": -1}
    return np.array(
        [codes.setdefault(label, len(codes) - 1) for label in as_labels(labels)], dtype=np.int64
    )


def beside(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Adds a user's columns to ours. One whose name is taken gets `input_` in front."""
    joined = dict(ours)
    for name, column in theirs.items():
        while name in joined:
            name = f"input_{name}"
        joined[name] = column
    return joined

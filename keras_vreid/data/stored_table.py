"""`Sightings` as plain columns, for the files that store them beside embeddings."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.clocks import Clock, Times
from keras_vreid.data.sightings import COLUMNS, Sightings
from keras_vreid.data.writing import path_from

# A user's column cannot have this name, as headers are stripped of spaces.
_UTC_OFFSET = " utc_offset"


def to_columns(sightings: Sightings) -> dict[str, Any]:
    """Returns arrays of text, and of numbers for the times. A folder's name is not a label."""
    columns: dict[str, Any] = sightings.without_guesses().columns()
    if sightings.utc_offset is not None:
        columns[_UTC_OFFSET] = sightings.utc_offset
    return columns


def root_from(folder: Path, sightings: Sightings) -> str:
    """Spells the images' folder for a file in `folder`, so that both can be moved together."""
    return path_from(folder, os.fspath(sightings.root / "_")).removesuffix("_") or "."


def from_columns(columns: dict[str, Any], clock: Clock, root: Path, source: str) -> Sightings:
    own = dict(columns)
    known = {name: own.pop(name, None) for name in COLUMNS}
    offsets = own.pop(_UTC_OFFSET, None)
    if known["time"] is not None:
        offsets = None if offsets is None else np.asarray(offsets, np.float64)
        known["time"] = Times(np.asarray(known["time"], np.float64), clock, offsets)
    return Sightings(**known, extra=own, root=root.resolve(), source=source, held={})

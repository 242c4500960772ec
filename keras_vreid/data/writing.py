"""Writes sightings as a CSV manifest."""

import csv
import os
import re
from pathlib import Path

import numpy as np

from keras_vreid.data.sightings import Sightings

# A spreadsheet would run such a cell as a formula. A leading apostrophe keeps it text, and
# `read_manifest` takes that off again.
FORMULA = re.compile(r"'*(?![-+]?\d+(\.\d+)?$)[=+\-@]")


def write_manifest(sightings: Sightings, file: Path) -> None:
    """Writes every column. Paths are written as they are spelled."""
    columns = sightings.columns()
    if "time" in columns:
        times = [sightings.facts(row).get("time", "") for row in range(len(sightings))]
        columns["time"] = np.array(times, dtype=object)
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            writer.writerow(f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row)


def path_from(folder: Path, file: str) -> str:
    """Spells a file's path for a manifest in `folder`: relative, unless it is on another drive."""
    real = Path(file).parent.resolve() / Path(file).name
    if real.drive != (start := folder.resolve()).drive:
        return real.as_posix()
    return Path(os.path.relpath(real, start)).as_posix()

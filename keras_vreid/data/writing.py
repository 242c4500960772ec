"""Writes manifests and other CSV files."""

import csv
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import Sightings

# A spreadsheet would run such a cell as a formula. A leading apostrophe keeps it text, and
# `read_manifest` takes that off again.
FORMULA = re.compile(r"'*(?![-+]?\d+(\.\d+)?$)[=+\-@\t\r]")


def write_manifest(sightings: Sightings, file: Path, **extra: NDArray[Any]) -> None:
    """Writes every column, and any `extra` ones. Paths are written as they are spelled."""
    columns = sightings.columns() | extra
    if "time" in columns:
        times = [sightings.facts(row).get("time", "") for row in range(len(sightings))]
        columns["time"] = np.array(times, dtype=object)
    write_rows(file, [list(columns), *zip(*columns.values(), strict=True)])


def write_rows(file: Path, rows: Iterable[Iterable[Any]], mode: str = "w") -> None:
    """Writes CSV in which no text is a formula."""
    with file.open(mode, encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        for row in rows:
            writer.writerow(f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row)


def path_from(folder: Path, file: str) -> str:
    """Spells a file's path for a manifest in `folder`: relative, unless it is on another drive."""
    real = Path(file).parent.resolve() / Path(file).name
    if real.drive != (start := folder.resolve()).drive:
        return real.as_posix()
    return Path(os.path.relpath(real, start)).as_posix()

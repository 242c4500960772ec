"""Writes manifests and other CSV files."""

import csv
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.labels import beside
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.text import FORMULA


def write_manifest(sightings: Sightings, file: Path, **added: NDArray[Any]) -> None:
    """Writes the known columns, the `added` ones, and the user's own. Paths keep their spelling."""
    columns = manifest_columns(sightings, **added)
    write_rows(file, [list(columns), *zip(*columns.values(), strict=True)])


def manifest_columns(sightings: Sightings, **added: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Returns the columns that `write_manifest` writes."""
    known = {name: c for name, c in sightings.columns().items() if name not in sightings.extra}
    if "time" in known:
        known["time"] = np.array(list(map(sightings.spelled_time, range(len(sightings)))), object)
    return beside(known | added, sightings.extra)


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


def as_listed_in(folder: Path, sightings: Sightings) -> Sightings:
    """Returns the rows with their images and masks spelled for a manifest in `folder`."""
    spell_parent = cache(lambda parent: path_from(folder, f"{parent}/_").removesuffix("_"))

    def spelled(column: str) -> list[str]:
        files = (sightings.file(row, column) for row in range(len(sightings)))
        return [name and spell_parent(parent) + name for parent, name in map(os.path.split, files)]

    masks = None if sightings.mask is None else spelled("mask")
    return sightings.replace(path=spelled("path"), mask=masks)

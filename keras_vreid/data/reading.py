"""Chooses the reader for a path."""

import os
from pathlib import Path

from keras_vreid.data.benchmarks import read_benchmark
from keras_vreid.data.folder import IMAGE_SUFFIXES, read_folder
from keras_vreid.data.manifest import read_manifest
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError

Data = Sightings | str | os.PathLike[str]


def read_sightings(
    data: Data, *, day_first: bool | None = None, complete: bool = True
) -> Sightings:
    """Reads a manifest (CSV, TSV or Parquet), a folder of images, a benchmark, or one image.

    No image is opened. `Sightings` pass through unchanged.

    Args:
        data: The path to read.
        day_first: Whether 03/04/2026 is 3 April. Needed only if no date in the file settles it.
        complete: Whether a benchmark must have every image that its lists name.
    """
    if isinstance(data, Sightings):
        return data
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"`data` must be a path or `Sightings`. Received {type(data).__name__}. Wrap a list "
            "of paths as `Sightings(paths)`, or a table of columns as `Sightings(**table)`."
        )
    if os.fspath(data).startswith(("postgresql:", "postgres:")):
        # Not quoted, as it may hold a password.
        raise InputError("This takes a manifest or a folder of images, not a gallery's URL.")
    path = Path(data).expanduser()
    if (benchmark := read_benchmark(path, complete=complete)) is not None:
        return benchmark
    if path.is_dir():
        return read_folder(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return Sightings([path], source=str(path))
    return read_manifest(path, day_first=day_first)

"""Chooses the reader for whatever a user names."""

import logging
import os
from datetime import tzinfo
from pathlib import Path
from typing import Any

from keras_vreid.data.benchmarks import read_benchmark
from keras_vreid.data.folder import IMAGE_SUFFIXES, MANIFEST_FILE, read_folder
from keras_vreid.data.manifest import Names, headers_with
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.table import is_frame, load_table
from keras_vreid.data.times import TimeSettings
from keras_vreid.errors import InputError

# Or a DataFrame, which has no type that every library shares.
Data = Sightings | str | os.PathLike[str] | Any

logger = logging.getLogger(__name__)


def read_sightings(
    data: Data,
    *,
    columns: Names | None = None,
    root: str | os.PathLike[str] | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    time_zone: str | tzinfo | None = None,
    complete: bool = True,
) -> Sightings:
    """Reads a table with a row for each crop, a folder of images, a benchmark, or one image.

    No image is opened. `Sightings` pass through, with only `time_zone` applied.

    Args:
        data: A CSV, TSV, Parquet or Excel file, a pandas or Polars DataFrame, or another path.
        columns: Which of your columns is which of ours, as in `{"vehicle": "plate"}`. With
            `{"time": None}`, a column called time is kept as text, like any column of your own.
        root: Where relative paths start. The default is the file's folder or, for a DataFrame,
            the working directory.
        sheet: A workbook's sheet. Needed only if several could be the table.
        day_first: Whether 03/04/2026 is 3 April. Needed only if no date in the file settles it.
        time_unit: What plain numbers count: "s", "ms", "us", "ns", "min" or "h". The default is
            the unit in the column's header, or else seconds.
        time_format: How times are written, as for `datetime.strptime`.
        time_zone: Where the cameras are, such as "Europe/Berlin". Times without a zone are taken
            to be from there, and all are shown on its clock.
        complete: Whether a benchmark must have every image that its lists name.

    Returns:
        The checked table.

    Raises:
        InputError: If a cell could be misread. The message names the row and the fix.

    Example:
        >>> table = {"image": ["a.jpg"], "plate": ["AB 123"], "time (ms)": [1500]}
        >>> read_sightings(table, columns={"vehicle": "plate"}).facts(0)
        {'vehicle': 'AB 123', 'time': 1.5}
    """
    settings: dict[str, Any] = {
        "columns": columns,
        "day_first": day_first,
        "time_unit": time_unit,
        "time_format": time_format,
        "time_zone": time_zone,
    }
    root = None if root is None else Path(root).expanduser()
    if root is not None and not root.is_dir():
        raise InputError(f"`root` must be the images' folder, but {root} is not a folder.")
    if isinstance(data, Sightings):
        return in_time_zone(data, time_zone)
    if is_frame(data):
        return Sightings(data, root=root or ".", source="the table", **settings)
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            "`data` must be a path, a DataFrame or `Sightings`. "
            f"Received {type(data).__name__}. Wrap a list of paths as `Sightings(paths)`."
        )
    if os.fspath(data).startswith(("postgresql:", "postgres:")):
        # Not quoted, as it may hold a password.
        raise InputError("This takes a manifest or a folder of images, not a gallery's URL.")
    path = Path(data).expanduser()
    if (benchmark := read_benchmark(path, complete=complete)) is not None:
        return in_time_zone(benchmark, time_zone)
    if (path / MANIFEST_FILE).is_file():
        logger.info(f"Reading the images that {path / MANIFEST_FILE} lists.")
        path /= MANIFEST_FILE
    if path.is_dir():
        return read_folder(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return Sightings([path], source=str(path))
    table = load_table(path, headers_with(columns or {}), sheet)
    return Sightings(table, root=root or path.parent, **settings)


def read_input(
    data: Data, *, skip_bad: bool, embeddings: object = None, **settings: Any
) -> Sightings:
    """Reads rows to work on. Images may be absent if `embeddings` or `skip_bad` cover for them."""
    return read_sightings(data, complete=embeddings is None and not skip_bad, **settings)


def in_time_zone(sightings: Sightings, zone: str | tzinfo | None) -> Sightings:
    """Applies `time_zone` to rows that have been read already."""
    if zone is None or sightings.time is None:
        return sightings
    return sightings.replace(TimeSettings(zone=zone), time=sightings.times)

"""Embeddings as a folder of Parquet files: the table's columns and `embedding`, in its order."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.atomic import atomic_file
from keras_vreid.data.clocks import Clock
from keras_vreid.data.embeddings_file import Contents
from keras_vreid.data.labels import beside
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.stamps import STAMP, Stamps, changed_rows, stamp_images
from keras_vreid.data.stored_table import from_columns, to_columns
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError
from keras_vreid.formats import JsonFormat

# Parquet readers pass over a name that starts with an underscore.
JOB_FILE = "_job.json"

_STAMP = "_image"


@dataclass(frozen=True)
class Job:
    """What a folder's shards are of. `data` is a hash of the paths."""

    fingerprint: str
    data: str
    shard_size: int
    shards: int
    clock: Clock = "seconds"
    root: str = "."

    @classmethod
    def read(cls, folder: Path) -> "Job":
        if not (folder / JOB_FILE).is_file():
            raise InputError(f"{folder} is not a folder of embeddings: it has no {JOB_FILE}.")
        return _JOB_FORMAT.read(folder / JOB_FILE)

    def write(self, folder: Path) -> None:
        with atomic_file(folder / JOB_FILE) as staging:
            staging.write_bytes(_JOB_FORMAT.encode(self))

    def files(self, folder: Path) -> list[Path]:
        return [folder / f"part-{number:06d}.parquet" for number in range(self.shards)]


_JOB_FORMAT = JsonFormat(Job, "a job of embeddings", version=2)


def _columns(sightings: Sightings) -> dict[str, list[Any]]:
    named = beside({"embedding": None, _STAMP: None}, to_columns(sightings))
    return {name: cells.tolist() for name, cells in named.items() if cells is not None}


def write_shard(file: Path, sightings: Sightings, vectors: Vectors) -> None:
    import pyarrow
    import pyarrow.parquet

    columns: dict[str, Any] = _columns(sightings)
    columns["embedding"] = pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    columns[_STAMP] = [stamp.tobytes() for stamp in stamp_images(sightings)]
    with atomic_file(file) as staging:
        # Floats like these neither repeat nor compress.
        pyarrow.parquet.write_table(
            pyarrow.table(columns), staging, compression="none", use_dictionary=False
        )


def rows_in(file: Path) -> int | None:
    """Returns None for a shard that is missing or cut short."""
    import pyarrow.parquet

    try:
        return pyarrow.parquet.read_metadata(file).num_rows
    except (OSError, pyarrow.ArrowException):
        return None


def _read_rows(file: Path) -> tuple[dict[str, list[Any]], Stamps]:
    """Reads all but the embeddings. Format 1 has only paths."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(file) as stored:
        names = [name for name in stored.schema_arrow.names if name != "embedding"]
        columns = stored.read(names).to_pydict()
    blank = [bytes(STAMP.itemsize)] * len(columns["path"])
    return columns, np.frombuffer(b"".join(columns.pop(_STAMP, blank)), STAMP)


def is_current(file: Path, sightings: Sightings) -> bool:
    """Says whether a shard is whole, and of these rows and their images as they are now."""
    if rows_in(file) is None:
        return False
    columns, stamps = _read_rows(file)
    embedded = set(columns["path"])
    rows = sightings[[path in embedded for path in sightings.path]]
    # As JSON, in which an unknown time equals itself.
    return json.dumps(columns) == json.dumps(_columns(rows)) and not changed_rows(
        rows, stamps, True
    )


def read_shards(source: Path) -> Contents:
    """Reads a whole folder, or one shard in it."""
    import pyarrow.parquet

    folder = source if source.is_dir() else source.parent
    job = Job.read(folder)
    files = job.files(source) if source.is_dir() else [source]
    counts = [rows_in(file) for file in files]
    if None in counts:
        raise InputError(
            f"{source} is unfinished: {counts.count(None)} of {len(files)} shard(s) are missing. "
            "Repeat its command."
        )
    vectors, filled = np.zeros((0, 1), np.float32), 0
    for file in files:
        column = pyarrow.parquet.ParquetFile(file).read(["embedding"])["embedding"].combine_chunks()
        if not filled:
            vectors = np.empty((sum(filter(None, counts)), column.type.list_size), np.float32)
        values = column.flatten().to_numpy().reshape(-1, vectors.shape[1])
        vectors[filled : filled + len(values)] = values
        filled += len(values)
    parts, stamps = zip(*map(_read_rows, files), strict=True)
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    columns = {name: [cell for part in parts for cell in part[name]] for name in shared}
    sightings = from_columns(columns, job.clock, folder / job.root, str(source))
    all_stamps = np.concatenate(stamps)
    return vectors, sightings, job.fingerprint, all_stamps if all_stamps["size"].any() else None

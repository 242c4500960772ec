"""Embeddings as a folder of Parquet files: `path` and `embedding`, in the data's order."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_file
from keras_vreid.data.sightings import Labels, as_labels
from keras_vreid.errors import InputError
from keras_vreid.matching.similarity import Vectors, as_vectors

SHARDS_FORMAT = 1
# Parquet readers pass over a name that starts with an underscore.
JOB_FILE = "_job.json"


@dataclass(frozen=True)
class Job:
    """What a folder's shards are of. `data` is a hash of the paths."""

    fingerprint: str
    data: str
    shard_size: int
    shards: int

    @classmethod
    def read(cls, folder: Path) -> "Job":
        try:
            fields = json.loads((folder / JOB_FILE).read_bytes())
            if (version := fields.pop("format")) == SHARDS_FORMAT:
                return cls(**fields)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{folder} is not a folder of embeddings: {JOB_FILE} is missing or damaged."
            ) from error
        raise InputError(f"{folder} has format {version}. Upgrade keras-vreid.")

    def write(self, folder: Path) -> None:
        with atomic_file(folder / JOB_FILE) as staging:
            staging.write_bytes(json.dumps({"format": SHARDS_FORMAT, **asdict(self)}).encode())

    def files(self, folder: Path) -> list[Path]:
        return [folder / f"part-{number:06d}.parquet" for number in range(self.shards)]


def are_shards(source: Path) -> bool:
    return source.is_dir() or source.suffix == ".parquet"


def job_of(source: Path) -> Job:
    return Job.read(source if source.is_dir() else source.parent)


def write_shard(file: Path, paths: Labels, vectors: Vectors) -> None:
    import pyarrow
    import pyarrow.parquet

    embeddings = pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    table = pyarrow.table({"path": pyarrow.array(paths, pyarrow.string()), "embedding": embeddings})
    with atomic_file(file) as staging:
        # Floats like these neither repeat nor compress.
        pyarrow.parquet.write_table(table, staging, compression="none", use_dictionary=False)


def rows_in(file: Path) -> int | None:
    """Returns None for a shard that is missing or cut short."""
    import pyarrow.parquet

    try:
        return pyarrow.parquet.read_metadata(file).num_rows
    except (OSError, pyarrow.ArrowException):
        return None


def read_shards(source: Path) -> tuple[Vectors, Labels, str]:
    """Returns the embeddings, paths and fingerprint of a whole folder, or of one shard in it."""
    import pyarrow.parquet

    job = job_of(source)
    files = job.files(source) if source.is_dir() else [source]
    counts = [rows_in(file) for file in files]
    if None in counts:
        raise InputError(
            f"{source} is unfinished: {counts.count(None)} of {len(files)} shard(s) are missing. "
            "Repeat its command."
        )
    vectors = np.zeros((0, 1), np.float32)
    paths: list[str] = []
    for file in files:
        table = pyarrow.parquet.ParquetFile(file).read()
        column = table["embedding"].combine_chunks()
        if not paths:
            vectors = np.empty((sum(filter(None, counts)), column.type.list_size), np.float32)
        values = column.flatten().to_numpy()
        vectors[len(paths) : len(paths) + len(table)] = values.reshape(-1, vectors.shape[1])
        paths += table["path"].to_pylist()
    return as_vectors(vectors), as_labels(paths), job.fingerprint

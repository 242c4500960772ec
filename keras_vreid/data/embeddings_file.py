"""The .npz file that `vreid embed` writes."""

import json
import os
import zipfile
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from keras_vreid.atomic import output_file, require_suffix
from keras_vreid.data.clocks import Clock
from keras_vreid.data.sightings import Protocol, Sightings
from keras_vreid.data.stamps import STAMP, Stamps
from keras_vreid.data.stored_table import from_columns, root_from, to_columns
from keras_vreid.data.vectors import Vectors, as_vectors
from keras_vreid.errors import InputError
from keras_vreid.formats import require_readable

EMBEDDINGS_FORMAT = 2

Contents = tuple[Vectors, Sightings, str | None, Stamps | None]

_ALWAYS_WRITTEN = {"embeddings", "paths", "fingerprint", "format"}


@dataclass
class _Table:
    """Everything of the rows but their paths, as JSON. Format 1 has none of it."""

    columns: dict[str, list[str | float]] = field(default_factory=dict)
    clock: Clock = "seconds"
    root: str = "."
    protocol: Protocol = "standard"


def output(file: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Yields the path to `write` a user's file at."""
    return output_file(require_suffix(file, ".npz"), _is_embeddings_file)


def _is_embeddings_file(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
    return names - {"table", "images"} == _ALWAYS_WRITTEN


def write(
    file: Path, vectors: Vectors, sightings: Sightings, fingerprint: str | None, stamps: Stamps
) -> None:
    columns = {name: c.tolist() for name, c in to_columns(sightings).items() if name != "path"}
    table = _Table(columns, sightings.clock, root_from(file.parent, sightings), sightings.protocol)
    with file.open("wb") as stream:
        np.savez(
            stream,
            embeddings=vectors,
            paths=sightings.path.astype(str),
            fingerprint=fingerprint or "",
            format=EMBEDDINGS_FORMAT,
            table=np.frombuffer(json.dumps(vars(table)).encode(), np.uint8),
            images=stamps,
        )


def read(file: Path) -> Contents:
    """Reads our file, or any .npz with `embeddings` and `paths`. Nothing is unpickled."""
    if not zipfile.is_zipfile(file):
        raise InputError(f"{file} is not an .npz file, or is truncated.")
    try:
        with np.load(file, allow_pickle=False) as stored:
            if missing := {"embeddings", "paths"} - set(stored):
                raise ValueError(f"it has no `{min(missing)}` array, only {list(stored)}.")
            require_readable("it", version := int(stored.get("format", 1)), EMBEDDINGS_FORMAT)
            vectors, paths = as_vectors(stored["embeddings"]), stored["paths"]
            if paths.shape != (len(vectors),):
                raise ValueError(f"it has {len(vectors)} embeddings but {paths.size} paths.")
            table, stamps = _Table(), None
            if version > 1:
                table = msgspec.convert(json.loads(stored["table"].tobytes()), _Table)
                stamps = stored["images"].view(STAMP).reshape(len(vectors))
            columns = {"path": paths.astype(str), **table.columns}
            sightings = from_columns(columns, table.clock, file.parent / table.root, str(file))
            sightings.protocol = table.protocol
            return vectors, sightings, str(stored.get("fingerprint", "")), stamps
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.ValidationError) as error:
        reason = str(error)
        if "allow_pickle" in reason:
            reason = "it holds pickled objects. Save `paths` as np.array(paths, dtype=str)."
        raise InputError(f"{file} cannot be used: {reason}") from error

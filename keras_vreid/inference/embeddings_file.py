"""The .npz file that `vreid embed` writes."""

import logging
import posixpath
import unicodedata
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_vreid.data.sightings import Labels, Sightings, as_labels
from keras_vreid.errors import InputError
from keras_vreid.inference.shards import are_shards, job_of, read_shards
from keras_vreid.matching.similarity import Vectors, as_vectors

EMBEDDINGS_FORMAT = 1

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A row of `embeddings` for each of `paths`, and the fingerprint of the model, if known."""

    embeddings: Vectors
    paths: Labels
    fingerprint: str | None = None

    def write(self, file: Path) -> None:
        with file.open("wb") as stream:
            np.savez(
                stream,
                embeddings=self.embeddings,
                paths=self.paths.astype(str),
                fingerprint=self.fingerprint or "",
                format=EMBEDDINGS_FORMAT,
            )

    @classmethod
    def read(cls, file: str | Path) -> "Embeddings":
        """Reads our file, or any .npz with `embeddings` and `paths`. Nothing is unpickled.

        It also reads a folder of shards from Ray, or one of them.
        """
        if are_shards(Path(file)):
            return cls(*read_shards(Path(file)))
        if not Path(file).is_file():
            raise InputError(f"{file} does not exist.")
        if not zipfile.is_zipfile(file):
            raise InputError(f"{file} is not an .npz file, or is truncated.")
        try:
            with np.load(file, allow_pickle=False) as stored:
                if missing := {"embeddings", "paths"} - set(stored):
                    raise ValueError(f"it has no `{min(missing)}` array, only {list(stored)}.")
                if (version := int(stored.get("format", 1))) > EMBEDDINGS_FORMAT:
                    raise ValueError(f"it has format {version}. Upgrade keras-vreid.")
                vectors, paths = as_vectors(stored["embeddings"]), stored["paths"]
                if paths.shape != (len(vectors),):
                    raise ValueError(f"it has {len(vectors)} embeddings but {paths.size} paths.")
                fingerprint = str(stored.get("fingerprint", "")) or None
                return cls(vectors, as_labels(paths.astype(str)), fingerprint)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            reason = str(error)
            if "allow_pickle" in reason:
                reason = "it holds pickled objects. Save `paths` as np.array(paths, dtype=str)."
            raise InputError(f"{file} cannot be used: {reason}") from error

    @classmethod
    def fingerprint_of(cls, file: str | Path) -> str | None:
        """Reads the fingerprint alone. What is wrong with a file is left for `read` to say."""
        if are_shards(Path(file)):
            return job_of(Path(file)).fingerprint
        try:
            with Path(file).open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                return str(stored["fingerprint"])
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            return None

    def require_model(self, fingerprint: str) -> None:
        """Refuses to be mixed with another model's embeddings."""
        if self.fingerprint not in (None, fingerprint):
            raise InputError(
                f"The embeddings are from model {self.fingerprint}, but the model given is "
                f"{fingerprint}. Use the same model, or embed the images again."
            )

    def join(
        self, sightings: Sightings, *, skip_missing: bool = False
    ) -> tuple[Sightings, Vectors]:
        """Returns sightings and their embeddings row for row, matched by path."""
        row_of: dict[str, int] = {}
        for row, path in enumerate(self.paths):
            first = row_of.setdefault(_comparable(path), row)
            if first != row and not np.allclose(
                self.embeddings[first], self.embeddings[row], atol=1e-3
            ):
                raise InputError(f"The embeddings hold two different rows for {path}.")
        rows = np.array(
            [
                row_of.get(_comparable(path), row_of.get(_comparable(sightings.file(index)), -1))
                for index, path in enumerate(sightings.path)
            ]
        )
        found = rows >= 0
        if not found.all() and not (skip_missing and found.any()):
            index = int(found.argmin())
            raise InputError(
                f"{sightings.place(index)}: {sightings.path[index]} is not in the embeddings "
                f"({np.sum(~found)} such row(s)). Their paths look like {self.paths[:1].tolist()}."
            )
        for path in sightings.path[~found]:
            logger.warning(f"Skipped: {path} is not in the embeddings.")
        return sightings[found], self.embeddings[rows[found]]


def _comparable(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))

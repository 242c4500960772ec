"""The file of a gallery's index, from which each inverted list can be read by itself.

It is an .npz archive. Its first entry holds the lists one after another, uncompressed, and the
arrays after it give each list's position and checksum.
"""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.atomic import atomic_file

INDEX_FORMAT = 2


class UnreadableIndex(Exception):
    """The file is damaged, or has been replaced since it was opened."""


@dataclass(frozen=True)
class StoredLists:
    """Where the inverted lists lie in `file`. List n runs from `offsets[n]` to the next offset."""

    file: Path
    offsets: NDArray[np.int64]
    checksums: NDArray[np.int64]

    def read(self, numbers: Iterable[int]) -> Iterator[bytes]:
        # Opened for each use, so that no reader keeps an erased index on the disk.
        try:
            with self.file.open("rb") as stream:
                for number in numbers:
                    start, end = self.offsets[number : number + 2].tolist()
                    stream.seek(start)
                    if zlib.crc32(content := stream.read(end - start)) != self.checksums[number]:
                        raise UnreadableIndex
                    yield content
        except OSError as error:
            raise UnreadableIndex from error


def write_index(file: Path, lists: Iterable[bytes], arrays: Mapping[str, Any]) -> None:
    with (
        atomic_file(file) as staging,
        staging.open("wb") as stream,
        zipfile.ZipFile(stream, "w") as archive,
    ):
        with archive.open("codes", "w", force_zip64=True) as entry:
            offsets, checksums = [stream.tell()], []
            for content in lists:
                offsets.append(offsets[-1] + entry.write(content))
                checksums.append(zlib.crc32(content))
        layout = {"format": INDEX_FORMAT, "offsets": offsets, "checksums": checksums}
        for name, value in {**layout, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, value, allow_pickle=False)


def read_arrays(file: Path, names: Iterable[str]) -> dict[str, Any]:
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
            if stored["format"] == INDEX_FORMAT:
                return {name: stored[name] for name in names}
    except Exception as error:  # Damage surfaces as many kinds of error.
        raise UnreadableIndex from error
    raise UnreadableIndex


def read_header(file: Path) -> tuple[str, int]:
    """Returns the generation and the last id that a file covers, or blanks if it is unreadable."""
    try:
        generation, last_id = read_arrays(file, ("generation", "last_id")).values()
    except UnreadableIndex:
        return "", 0
    return str(generation), int(last_id)

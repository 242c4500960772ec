"""Records which image each embedding was made from, and notices another under the same name."""

import hashlib
import os

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import Sightings

# A size of 0 says that there was no file.
STAMP = np.dtype([("size", "<i8"), ("modified", "<i8"), ("digest", "V16")])
Stamps = NDArray[np.void]


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def digest_of_file(file: str) -> bytes:
    with open(file, "rb") as stream:  # noqa: PTH123 - a Path costs more than a small file's hash
        return digest_of(stream.read())


def _status(file: str) -> tuple[int, int]:
    try:
        status = os.stat(file)  # noqa: PTH116 - called for every image
    except (OSError, ValueError):
        return 0, 0
    return status.st_size, status.st_mtime_ns


def stamp_images(sightings: Sightings) -> Stamps:
    stamps = np.zeros(len(sightings), STAMP)
    for row in range(len(sightings)):
        size, modified = _status(file := sightings.file(row))
        if size:
            stamps[row] = size, modified, digest_of_file(file)
    return stamps


def changed_rows(sightings: Sightings, stamps: Stamps, is_same_place: bool) -> list[int]:
    """Returns the rows whose file is not the one that was stamped. An absent file is no evidence.

    Where the files are still in the same place, an unchanged size and date spare the reading.
    """
    changed = []
    for row, (size, modified, digest) in enumerate(stamps.tolist()):
        if size and (status := _status(file := sightings.file(row)))[0]:
            is_untouched = is_same_place and status == (size, modified)
            if not is_untouched and (status[0] != size or digest_of_file(file) != digest):
                changed.append(row)
    return changed

"""Identifies crops by content, camera and time, so that adding one twice changes nothing."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.images import as_rgb, decode_image, encode_image, read_row
from keras_vreid.data.sightings import Sightings
from keras_vreid.gallery.store import Crop
from keras_vreid.matching.similarity import Vectors


def digest_of(content: bytes, name: str = "") -> bytes:
    return hashlib.sha256(content).digest()[:16]


def from_file(sightings: Sightings, row: int) -> Crop:
    digest: Any = read_row(sightings, row, digest_of)
    return _crop(sightings, row, digest, str(Path(sightings.file(row)).resolve()), None)


def from_image(sightings: Sightings, row: int, image: Any) -> Crop:
    """An image that has no file is kept, so that another model can embed it later."""
    if isinstance(image, bytes):
        decode_image(image, f"Image {row}")
        return _crop(sightings, row, digest_of(image), "", image)
    pixels = as_rgb(image, f"Image {row}")
    digest = digest_of(f"{pixels.shape}".encode() + pixels.tobytes())
    return _crop(sightings, row, digest, "", encode_image(pixels, ".png"))


def from_embedding(sightings: Sightings, row: int, vector: Vectors) -> Crop:
    """A row whose file is at hand is still known by it. Otherwise its embedding is its content."""
    if sightings.path[row] and Path(sightings.file(row)).is_file():
        return from_file(sightings, row)
    return _crop(sightings, row, digest_of(vector.tobytes()), "", None)


def _crop(sightings: Sightings, row: int, digest: bytes, file: str, image: bytes | None) -> Crop:
    camera = "" if sightings.camera is None else sightings.camera[row]
    time = np.nan if sightings.time is None else sightings.time[row]
    return Crop(
        digest_of(digest + json.dumps([camera, f"{time:.3f}"]).encode()), digest, file, image
    )

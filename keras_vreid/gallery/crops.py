"""Identifies crops by content, camera and time, so that adding one twice stores it once."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.images import as_rgb, decode_image, encode_image, read_row
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.stamps import digest_of
from keras_vreid.data.vectors import Vectors
from keras_vreid.gallery.store import Crop


def identify(sightings: Sightings, row: int, vector: Vectors | None) -> Crop:
    """An image that has no file is kept, so that another model can embed it later.

    A row that has an embedding needs neither: failing them, the embedding is its content.
    """
    image, file, kept = None if sightings.held is None else sightings.held[row], "", None
    digest: Any
    if isinstance(image, bytes):
        decode_image(image, f"Image {row}")
        digest, kept = digest_of(image), image
    elif image is not None:
        pixels = as_rgb(image, f"Image {row}")
        digest = digest_of(f"{pixels.shape}".encode() + pixels.tobytes())
        kept = encode_image(pixels, ".png")
    elif vector is None or (sightings.path[row] and Path(sightings.file(row)).is_file()):
        digest = read_row(sightings, row, lambda content, _: digest_of(content))
        file = str(Path(sightings.file(row)).resolve())
    else:
        digest = digest_of(vector.tobytes())
    camera = "" if sightings.camera is None else sightings.camera[row]
    time = np.nan if sightings.time is None else sightings.time[row]
    key = digest_of(digest + json.dumps([camera, f"{time:.3f}"]).encode())
    return Crop(key, digest, file, kept)

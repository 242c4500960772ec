"""What background replacement needs: a mask for each crop, and scenes with no vehicle in them."""

import hashlib
import logging
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Pixels, Size, read_row, resize
from keras_vreid.data.masks import free_window, is_plausible, resize_mask
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import ImageError
from keras_vreid.inference.cache import cache_file, read_cached, write_cached
from keras_vreid.inference.masker import Masked, Masker
from keras_vreid.progress import progress_bar
from keras_vreid.threads import in_order
from keras_vreid.zoo.presets import stored_identity

_MASK_SIZE = (128, 128)
_BACKGROUNDS, _MOST_CROPS_TRIED = 512, 4000
# A patch is dropped if the segmenter takes more than this share of it for a vehicle.
_MOST_VEHICLE_COVER = 0.005

logger = logging.getLogger(__name__)


class TrainingMasks:
    """A mask for each row, computed once and cached by the files' contents.

    An implausible mask becomes all ones, so that its image keeps its background.
    """

    def __init__(self, sightings: Sightings) -> None:
        file = cache_file("masks", stored_identity("segmenter"), _contents(sightings))
        arrays = read_cached(file)
        if arrays is None:
            arrays = {"bits": _compute(sightings)}
            write_cached(file, **arrays)
        self._bits = arrays["bits"]
        if unmasked := int((self._bits == 255).all(axis=1).sum()):
            logger.info(f"{unmasked} image(s) have no plausible mask, and keep their background.")

    def at(self, row: int, size: Size) -> NDArray[np.float32]:
        """Returns a row's mask as (height, width), from 0 to 1."""
        mask = np.unpackbits(self._bits[row]).reshape(_MASK_SIZE)
        return resize(mask, size)


def _contents(sightings: Sightings) -> str:
    def digest(row: int) -> bytes:
        columns = ("path", "mask") if sightings.has_mask(row) else ("path",)
        files = [Path(sightings.file(row, column)) for column in columns]
        # A missing file is reported when the masks are computed.
        return hashlib.sha256(
            b"\0".join(f.read_bytes() if f.is_file() else b"" for f in files)
        ).digest()

    return hashlib.sha256(b"".join(in_order(digest, range(len(sightings))))).hexdigest()


def _compute(sightings: Sightings) -> NDArray[np.uint8]:
    bits = np.full((len(sightings), _MASK_SIZE[0] * _MASK_SIZE[1] // 8), 255, np.uint8)
    with progress_bar(len(sightings), "Masking") as bar:
        for row, result in enumerate(Masker().mask_rows(sightings)):
            if isinstance(result, ImageError):
                raise result
            if is_plausible(result.mask):
                bits[row] = np.packbits(resize_mask(result.mask, _MASK_SIZE))
            bar.update()
    return bits


def backgrounds_from_crops(data: Data, size: Size, seed: int = 0) -> NDArray[np.uint8]:
    """Cuts backgrounds from the crops themselves: each one's largest rectangle with no vehicle.

    A mask says nothing of a neighbouring vehicle, so the segmenter then checks the rectangle on
    its own, and one that shows any part of a vehicle is dropped.

    Args:
        data: Crops of vehicles.
        size: The height and width of the training images.
        seed: Decides which parts are taken.

    Returns:
        Up to 512 RGB images, for `layers.RandomBackground`.
    """
    sightings, masker, rng = read_sightings(data), Masker(), np.random.default_rng(seed)
    rows = rng.permutation(len(sightings))[:_MOST_CROPS_TRIED].tolist()
    scenes = []
    for result in masker.mask_rows(sightings, rows):
        if isinstance(result, ImageError):
            raise result
        if (scene := _scene_from(result, masker, size, rng)) is not None:
            scenes.append(scene)
        if len(scenes) == _BACKGROUNDS:
            break
    return np.array(scenes, dtype=np.uint8).reshape(-1, *size, 3)


def _scene_from(
    crop: Masked, masker: Masker, size: Size, rng: np.random.Generator
) -> Pixels | None:
    if not is_plausible(crop.mask) or (window := free_window(crop.mask)) is None:
        return None
    patch = crop.pixels[window]
    if masker.mask(patch).mean() > _MOST_VEHICLE_COVER:
        return None
    # Mirrored outwards at twice the scale that it had in its crop, so that it keeps its grain.
    height, width = (
        min(side, max(1, round(2 * side * part / whole)))
        for side, part, whole in zip(size, patch.shape, crop.mask.shape, strict=False)
    )
    top, left = int(rng.integers(size[0] - height + 1)), int(rng.integers(size[1] - width + 1))
    borders = top, size[0] - height - top, left, size[1] - width - left
    return cv2.copyMakeBorder(resize(patch, (height, width)), *borders, cv2.BORDER_REFLECT).round()


def backgrounds_from_scenes(data: Data, size: Size, seed: int = 0) -> NDArray[np.uint8]:
    """Cuts backgrounds from pictures of empty scenes, at random places and sizes.

    Args:
        data: A folder or manifest of pictures with no vehicles in them.
        size: The height and width of the training images.
        seed: Decides which parts are taken.

    Returns:
        About 512 RGB images, for `layers.RandomBackground`.
    """
    sightings = read_sightings(data)
    rows = np.random.default_rng(seed).permutation(len(sightings))[:_BACKGROUNDS]

    def windows(row: int) -> list[Pixels]:
        scene, rng = read_row(sightings, row), np.random.default_rng([seed, row])
        cut = []
        for _ in range(_BACKGROUNDS // len(rows)):
            side = max(1, round(min(scene.shape[:2]) * rng.uniform(0.2, 0.8)))
            top, left = (rng.integers(whole - side + 1) for whole in scene.shape[:2])
            cut.append(resize(scene[top : top + side, left : left + side], size).round())
        return [window.astype(np.uint8) for window in cut]

    return np.concatenate(list(in_order(windows, rows)))

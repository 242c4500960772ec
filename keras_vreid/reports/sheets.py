"""Contact sheets: many small pictures in one."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from keras_vreid.atomic import atomic_file
from keras_vreid.data.images import Pixels, resize
from keras_vreid.data.masks import Mask, resize_mask

TILE = (128, 128)
_COLUMNS, _GAP = 10, 4
_GOOD, _BAD = (40, 220, 90), (255, 70, 50)


def mask_tile(pixels: Pixels, mask: Mask, plausible: bool, caption: str = "") -> Pixels:
    """Returns the crop with its background dimmed, outlined in green or, if implausible, red."""
    tile, inside = resize(pixels, TILE), resize_mask(mask, TILE)
    drawn = np.where(inside[..., None], tile, 0.4 * tile + (10, 10, 50)).astype(np.uint8)
    outlines, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(drawn, outlines, -1, _GOOD if plausible else _BAD)
    if not plausible:
        cv2.rectangle(drawn, (0, 0), (TILE[1] - 1, TILE[0] - 1), _BAD, 4)
    return _captioned(drawn, caption)


def captioned_tile(pixels: Pixels, caption: str) -> Pixels:
    tile = resize(pixels, TILE).astype(np.uint8)
    tile[:17] //= 3
    return _captioned(tile, caption)


def _captioned(tile: Pixels, caption: str) -> Pixels:
    return cv2.putText(tile, caption, (4, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))


def write_sheet(tiles: Sequence[Pixels], file: Path, columns: int = _COLUMNS) -> None:
    """Writes RGB tiles in rows, as a PNG file."""
    columns = min(columns, len(tiles))
    height, width = TILE[0] + _GAP, TILE[1] + _GAP
    sheet = np.full(
        (-(-len(tiles) // columns) * height + _GAP, columns * width + _GAP, 3), 255, np.uint8
    )
    for number, tile in enumerate(tiles):
        top, left = number // columns * height + _GAP, number % columns * width + _GAP
        sheet[top : top + TILE[0], left : left + TILE[1]] = resize(tile, TILE).clip(0, 255)
    with atomic_file(file) as staging:
        staging.write_bytes(cv2.imencode(".png", sheet[..., ::-1])[1].tobytes())

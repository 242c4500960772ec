"""`vreid masks`: a mask for each crop, a manifest and a contact sheet."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import cv2
import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.masks import is_plausible
from keras_vreid.data.reading import Data, read_input
from keras_vreid.data.writing import as_listed_in, write_manifest
from keras_vreid.errors import ImageError, InputError
from keras_vreid.inference.masker import Masker
from keras_vreid.progress import progress_bar
from keras_vreid.reports.sheets import mask_tile, write_sheet
from keras_vreid.zoo.presets import ModelName

if TYPE_CHECKING:
    import keras

_SHEET_TILES, _MOST_IMPLAUSIBLE_TILES = 80, 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MaskFiles:
    """What `write_masks` wrote. `given` masks came with the data, and the rest were predicted."""

    manifest: Path
    sheet: Path
    count: int
    given: int
    implausible: int


def write_masks(
    data: Data,
    out: str | os.PathLike[str],
    model: Masker | ModelName | keras.Model = "segmenter",
    *,
    skip_bad: bool = False,
) -> MaskFiles:
    """Fills a new folder with `masks/`, `sightings.csv` and `contact-sheet.png`.

    Each mask is a PNG at its image's size: 255 on the vehicle, and 0 elsewhere. The sheet shows
    implausible masks first, and then an even sample, each with its mask file's number.

    Args:
        data: Crops: anything that `read_sightings` takes.
        out: A new folder.
        model: A segmenter, or a `Masker`.
        skip_bad: Logs unreadable images and goes on without them.

    Returns:
        The paths that were written, and counts of the masks.
    """
    sightings, out = read_input(data, skip_bad=skip_bad), Path(out)
    sample = set(np.linspace(0, len(sightings) - 1, _SHEET_TILES).astype(int).tolist())
    names: dict[int, str] = {}
    suspect_tiles, tiles = [], []
    given = implausible = 0
    with atomic_folder(out) as folder, progress_bar(len(sightings), "Masking") as bar:
        (folder / "masks").mkdir()
        masker = model if isinstance(model, Masker) else Masker(model)
        for row, result in enumerate(masker.mask_rows(sightings)):
            bar.update()
            if isinstance(result, ImageError):
                if not skip_bad:
                    raise result
                logger.warning(f"Skipped: {result}")
                continue
            # The number keeps apart images that have one name in different folders.
            names[row] = f"masks/{row:06}_{PureWindowsPath(sightings.path[row]).stem[:60]}.png"
            encoded = cv2.imencode(".png", result.mask.astype(np.uint8) * 255)[1]
            (folder / names[row]).write_bytes(encoded.tobytes())
            plausible = is_plausible(result.mask)
            given += result.given
            implausible += not plausible
            if not plausible and implausible <= _MOST_IMPLAUSIBLE_TILES:
                suspect_tiles.append(mask_tile(result.pixels, result.mask, False, str(row)))
            elif row in sample or len(names) == 1:
                tiles.append(mask_tile(result.pixels, result.mask, plausible, str(row)))
        if not names:
            raise InputError(f"No image of {sightings.source} can be read.")
        written = as_listed_in(out, sightings[list(names)]).replace(mask=list(names.values()))
        write_manifest(written, folder / "sightings.csv")
        write_sheet([*suspect_tiles, *tiles][:_SHEET_TILES], folder / "contact-sheet.png")
    return MaskFiles(
        out / "sightings.csv", out / "contact-sheet.png", len(names), given, implausible
    )

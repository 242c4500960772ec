"""Model-labelled masks from SAM, and the rule that drops its failures."""

import json
from pathlib import Path

import cv2
import numpy as np

import keras_vreid as vreid
from keras_vreid.data.images import read_row
from keras_vreid.data.masks import Mask, is_plausible, resize_mask
from keras_vreid.reports.sheets import mask_tile, write_sheet
from scripts.harness import run_peer

SIDE = 256


def choose(logits: np.ndarray, quality: np.ndarray) -> tuple[Mask, bool]:
    """Returns SAM's second candidate as one solid piece, and whether it is good.

    The first tends to take in road markings, and the third to leave parts out. A mask is good if
    SAM is sure of it, its edge is sharp, and one of those two agrees with it. A wide mask that
    sits to one side is a trailer without its cab.
    """
    levels = [cv2.resize(candidate, (SIDE, SIDE)) for candidate in logits]
    smooth = cv2.morphologyEx((levels[1] > 0).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    outlines, _ = cv2.findContours(smooth, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(outlines, key=cv2.contourArea)[-1:]
    mask = cv2.drawContours(np.zeros_like(smooth), largest, -1, 1, cv2.FILLED) > 0
    sharpness = iou(levels[1] > 1, levels[1] > -1)
    agreement = max(iou(mask, levels[other] > 0) for other in (0, 2))
    left, _, width, _ = cv2.boundingRect(mask.astype(np.uint8))
    is_lopsided = width > 0.6 * SIDE and abs(2 * left + width - SIDE) > 0.14 * SIDE
    return mask, bool(
        is_plausible(mask) and not is_lopsided and min(quality[1], sharpness, agreement) >= 0.9
    )


def iou(first: Mask, second: Mask) -> float:
    return float((first & second).sum() / max(1, (first | second).sum()))


def teacher_masks(data: Path, folder: Path, peer_python: str) -> vreid.Sightings:
    """Returns the rows whose mask is good, with a `mask` column. It also draws every mask."""
    sightings = vreid.read_sightings(data)
    folder.mkdir(parents=True, exist_ok=True)
    files = [sightings.file(row) for row in range(len(sightings))]
    if not (folder / f"{len(files) - 1}.npz").exists():
        (folder / "files.json").write_text(json.dumps(files))
        run_peer(peer_python, "sam_masks.py", folder / "files.json", folder)
    masks, tiles = {}, []
    for row in range(len(files)):
        with np.load(folder / f"{row}.npz") as candidates:
            mask, is_good = choose(**candidates)
        pixels = read_row(sightings, row)
        tiles.append(mask_tile(pixels, mask, is_good, str(row)))
        if is_good:
            masks[row] = folder.absolute() / f"{row}.png"
            cv2.imwrite(str(masks[row]), resize_mask(mask, pixels.shape[:2]).astype(np.uint8) * 255)
    for start in range(0, len(tiles), 108):
        write_sheet(tiles[start : start + 108], folder / f"sheet-{start}.png", columns=12)
    print(f"{data.name}: {len(masks)} of the teacher's {len(files)} masks are good.")
    return vreid.Sightings([files[row] for row in masks], mask=masks.values())

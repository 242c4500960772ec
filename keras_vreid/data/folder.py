"""Reads a folder of images, and the labels that its layout gives."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from keras_vreid.data.manifest import HEADERS, SPLIT_NAMES, VEHICLE_CLASSES
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.table import read_table
from keras_vreid.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff")
# What our commands call the manifest that they write beside their crops.
MANIFEST_FILE = "sightings.csv"

_UNREADABLE_SUFFIXES = (".heic", ".heif", ".avif", ".gif", ".jxl")
_VERI_NAME = re.compile(r"(\d+)_(c\d+)_(\d+)_\d+\.\w+")
_VERI_FRAMES_A_SECOND = 25
_CAMERA_FOLDER = re.compile(r"cam(era)?[ _-]?(\d+|[a-z])", re.IGNORECASE)
_PERIOD_FOLDER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|day[ _-]?\d*|night|morning|evening"
    r"|20\d\d[-_.]?[01]\d[-_.]?[0-3]\d.*|\d\d?[-_.]\d\d?[-_.]20\d\d|video-[0-9a-f]+",
    re.IGNORECASE,
)

logger = logging.getLogger(__name__)


def read_folder(folder: Path) -> Sightings:
    """Lists the images under `folder`, in name order."""
    names = _list_files(folder)
    paths = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]
    if left_out := [name for name in names if name.lower().endswith(_UNREADABLE_SUFFIXES)]:
        logger.warning(
            f"{folder}: left out {len(left_out)} image(s) in unsupported formats, such as "
            f"{left_out[0]}. Save them as JPEG or PNG."
        )
    for manifest in (name for name in names if name.endswith(f"/{MANIFEST_FILE}")):
        paths = _without_unlisted(paths, folder, manifest)
    if not paths:
        raise InputError(f"{folder} holds no JPEG, PNG, BMP, WebP or TIFF image.")
    paths, masks = _separate_masks(paths)
    from_names = veri_columns(paths)
    columns = _columns_from_folders(paths) | from_names
    sightings = Sightings(paths, mask=masks, root=folder, source=str(folder), **columns)
    sightings.vehicle_is_folder = not from_names
    return sightings


def _without_unlisted(paths: list[str], folder: Path, manifest: str) -> list[str]:
    """Beside its crops and their manifest, a command writes contact sheets and other pictures."""
    home = manifest.removesuffix(MANIFEST_FILE)
    table = read_table(folder / manifest, {"path": HEADERS["path"]})[0]
    listed = {(folder / home / path.replace("\\", "/")).resolve() for path in table["path"]}
    kept = [p for p in paths if not p.startswith(home) or (folder / p).resolve() in listed]
    if len(kept) < len(paths):
        logger.info(f"Left out {len(paths) - len(kept)} picture(s) that {manifest} does not list.")
    return kept


def _list_files(folder: Path) -> list[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}.")

    found: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        # Links are followed, so a folder can turn up twice, or inside itself.
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "__MACOSX")
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += [prefix + name for name in files if not name.startswith(".")]
    return sorted(found)


def _separate_masks(files: list[str]) -> tuple[list[str], list[str]]:
    """Pairs x.jpg with x_mask.png, as BoxCars does, or images/x.jpg with masks/x.png."""
    present, mask_of = set(files), {}
    for file in files:
        stem = file.rpartition(".")[0]
        places = [f"{stem}_mask.png"]
        if stem.startswith("images/"):
            places.append(f"masks/{stem.removeprefix('images/')}.png")
        mask_of[file] = next((place for place in places if place in present), "")
    masks = set(mask_of.values())
    images = [file for file in files if file not in masks]
    return images, [mask_of[image] for image in images]


def veri_columns(paths: list[str]) -> dict[str, Any]:
    """Reads vehicle, camera and time from VeRi-style names, if every name is one."""
    vehicles, cameras, times = [], [], []
    for path in paths:
        if not (match := _VERI_NAME.fullmatch(path.rpartition("/")[2])):
            return {}
        vehicles.append(match[1])
        cameras.append(match[2])
        times.append(int(match[3]) / _VERI_FRAMES_A_SECOND)
    return {"vehicle": vehicles, "camera": cameras, "time": times, "time_unit": "s"}


def _columns_from_folders(paths: list[str]) -> dict[str, Any]:
    """Reads each level of folders as the split, the camera or the vehicle."""
    parents = [path.split("/")[:-1] for path in paths]
    columns: dict[str, Any] = {}
    unexplained = []
    for depth in range(max(map(len, parents))):
        level = [parts[depth] if depth < len(parts) else "" for parts in parents]
        names = set(level) - {""}
        splits = {name: _split_in(name) for name in names}
        if all(splits.values()):
            columns["split"] = [splits.get(name, "") for name in level]
        elif all(_CAMERA_FOLDER.fullmatch(name) for name in names):
            columns["camera"] = level
        elif len(names) > 1 and 2 * sum(map(_is_no_vehicle, names)) < len(names):
            unexplained.append(level)
    # With two such levels, either could be the vehicle, and a wrong guess would go unnoticed.
    if len(unexplained) == 1:
        columns["vehicle"] = unexplained[0]
    return columns


def _split_in(name: str) -> str:
    """Returns the split that a name like `image_train` stands for, or ""."""
    words = re.split(r"[ _-]", name.lower())
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 and all(map(str.isalpha, words)) else ""


def _is_no_vehicle(name: str) -> bool:
    """Folders are also made for splits, classes, days and videos."""
    is_class = {name.lower(), name.lower().removesuffix("s")} & VEHICLE_CLASSES
    return bool(_split_in(name) or is_class or _PERIOD_FOLDER.fullmatch(name))

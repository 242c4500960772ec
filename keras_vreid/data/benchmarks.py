"""Reads the standard benchmarks, each recognised by its files and given its own protocol."""

import hashlib
import json
import os
import re
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from keras_vreid.data.folder import IMAGE_SUFFIXES, veri_columns
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.text import read_text
from keras_vreid.data.times import TimeSettings, read_times
from keras_vreid.errors import InputError

_LISTS = "train_test_split"
# For the two sets that publish no labelled test split.
_TEST_SHARE = 0.25


def read_benchmark(path: Path, *, complete: bool = True) -> Sightings | None:
    """Returns None unless `path` is a benchmark's folder, or one of its test lists.

    With `complete`, a listed image that is not there is an error.
    """
    root, test_list = (path.absolute().parents[1], path.name) if _is_test_list(path) else (path, "")
    if not root.is_dir():
        return None

    def has(*patterns: str) -> bool:
        return any(any(root.glob(pattern)) for pattern in patterns)

    if has("json_data/dataset.json", "json_data/classification_splits.json", "atlas.pkl"):
        name, reader = "BoxCars116k", _boxcars
    elif has(f"{_LISTS}/vehicle_info.txt", f"{_LISTS}/test_[0-9]*.txt") or (
        has(_LISTS) and has("images")
    ):
        name, reader = "VERI-Wild", _veri_wild
    elif has(_LISTS):
        name, reader = "VehicleID", _vehicle_id
    elif has("gt_index.txt", "jk_index.txt") or _has_veri_names(root):
        name, reader = "VeRi-776", _veri
    elif has("train_label.xml", "name_train.txt") or has(
        "image_train/[0-9][0-9][0-9][0-9][0-9][0-9].jpg"
    ):
        name, reader = "CityFlow-ReID", _cityflow
    elif has("bounding_box_test") and has("query"):
        name, reader = "Market-1501", _market
    else:
        return None
    download = _Download(root, name, test_list, complete)
    try:
        sightings = Sightings(**reader(download), root=root, source=f"{path} ({name})")
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, ElementTree.ParseError) as error:
        raise download.damaged(
            f"{download.last_read} is cut short or malformed ({error!r})"
        ) from error
    download.require_images(sightings)
    return sightings


def _has_veri_names(root: Path) -> bool:
    """CityFlow has the same folders and lists, but its images are only numbered."""
    for part in ("train", "query", "test"):
        listed = root / f"name_{part}.txt"
        names = read_text(listed).split()[:1] if listed.is_file() else []
        if veri_columns(
            names or [f.name for f in islice(root.glob(f"image_{part}/[0-9]*"), 1)] or [""]
        ):
            return True
    return False


def _is_test_list(path: Path) -> bool:
    return path.absolute().parent.name == _LISTS and bool(
        re.fullmatch(r"test_(list_)?\d+(_id)?\.txt", path.name)
    )


class _Download:
    """A benchmark's folder. Whatever it lacks is an error that says so."""

    def __init__(self, root: Path, name: str, test_list: str, complete: bool) -> None:
        self.root, self.name, self.test_list, self.complete = root, name, test_list, complete
        self.last_read = ""

    def damaged(self, problem: str) -> InputError:
        return InputError(f"{self.root} is a partial or damaged {self.name} download: {problem}.")

    def text(self, name: str, encoding: str = "utf-8-sig") -> str:
        if not (self.root / name).is_file():
            raise self.damaged(f"{name} is missing")
        self.last_read = name
        if not (text := read_text(self.root / name, encoding)).strip():
            raise self.damaged(f"{name} is empty")
        return text

    def rows(self, name: str) -> list[list[str]]:
        return [line.split() for line in self.text(name).splitlines() if line.strip()]

    def listing(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.root / folder)  # noqa: PTH208 - names suffice, and there are many
        except (FileNotFoundError, NotADirectoryError):
            return []

    def images(self, folder: str) -> list[str]:
        names = sorted(self.listing(folder))
        return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."]

    def require_images(self, sightings: Sightings) -> None:
        if not self.complete:
            return
        wanted = defaultdict(set)
        for path in sightings.path:
            folder, _, name = path.rpartition("/")
            wanted[folder].add(name)
        missing = [
            f"{f}/{name}"
            for f, names in wanted.items()
            for name in names.difference(self.listing(f))
        ]
        if missing:
            raise self.damaged(f"{len(missing)} image(s) are missing, such as {min(missing)}")


def _veri(download: _Download) -> dict[str, Any]:
    paths, splits = [], []
    for part, split in (("train", "train"), ("query", "query"), ("test", "gallery")):
        folder = f"image_{part}"
        if (download.root / f"name_{part}.txt").exists():
            names = [row[0] for row in download.rows(f"name_{part}.txt")]
        else:
            names = download.images(folder)
        if download.complete and not (download.root / folder).is_dir():
            raise download.damaged(f"{folder}/ is missing")
        if not names and part != "train":
            raise download.damaged(f"{folder}/ has no images")
        paths += [f"{folder}/{name}" for name in names]
        splits += [split] * len(names)
    if not (columns := veri_columns(paths)):
        odd = next(path for path in paths if not veri_columns([path]))
        raise download.damaged(f"{odd} is not named like 0002_c002_00030600_0.jpg")
    if (download.root / "test_track.txt").exists():
        lines = enumerate(download.rows("test_track.txt"), start=1)
        track_of = {name: number for number, names in lines for name in names}
        columns["track"] = [track_of.get(path.partition("/")[2]) for path in paths]
    return {"path": paths, "split": splits, **columns}


def _vehicle_id(download: _Download) -> dict[str, Any]:
    lists = {"train": "train_list.txt", "gallery": download.test_list or "test_list_800.txt"}
    rows = [
        (f"image/{image}.jpg", vehicle, split)
        for split, name in lists.items()
        for image, vehicle in download.rows(f"{_LISTS}/{name}")
    ]
    return _columns(rows, "path", "vehicle", "split") | {"protocol": "one-per-vehicle"}


def _veri_wild(download: _Download) -> dict[str, Any]:
    def first_present(*names: str) -> str:
        return next((n for n in names if (download.root / _LISTS / n).exists()), names[0])

    # The set has two releases, which name their lists differently.
    test = download.test_list or first_present("test_3000.txt", "test_3000_id.txt")
    lists = {
        "train": first_present("train_list.txt", "train_list_start0.txt"),
        "query": test.replace(".txt", "_query.txt"),
        "gallery": test,
    }
    keys = [
        (row[0].removesuffix(".jpg"), split)
        for split, name in lists.items()
        for row in download.rows(f"{_LISTS}/{name}")
    ]
    info = f"{_LISTS}/vehicle_info.txt"
    lines = (line.split(";") for line in download.text(info).splitlines())
    known = {
        c[0].strip().removesuffix(".jpg"): (c[1].strip(), c[2], n)
        for n, c in enumerate(lines, 1)
        if c[2:]
    }
    if unknown := [key for key, _ in keys if key not in known]:
        raise download.damaged(f"{info} lacks {len(unknown)} image(s), such as {unknown[0]}")
    rows = [(f"images/{key}.jpg", key.partition("/")[0], split, *known[key]) for key, split in keys]
    columns = _columns(rows, "path", "vehicle", "split", "camera", "time", "line")
    numbers = columns.pop("line")
    times = read_times(
        columns["time"], lambda row: f"{download.root / info}, row {numbers[row]}", TimeSettings()
    )
    return columns | {"time": times}


def _market(download: _Download) -> dict[str, Any]:
    """The layout that person re-identification tools ask for. Vehicle 0000 is a distractor."""
    rows = []
    folders = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
    for folder, split in folders.items():
        for name in download.images(folder):
            if not (match := re.match(r"(-1|\d+)_(c\d+)", name)):
                raise download.damaged(f"{folder}/{name} is not named like 0002_c1s1_000451_03.jpg")
            # Vehicle -1 is junk, which counts neither way.
            if match[1] != "-1":
                vehicle = match[1] if int(match[1]) else ""
                rows.append((f"{folder}/{name}", vehicle, match[2], split))
    if not rows:
        raise download.damaged("query/ has no images")
    return _columns(rows, "path", "vehicle", "camera", "split")


def _boxcars(download: _Download) -> dict[str, Any]:
    """A vehicle is one track, so its first image queries the rest, within its camera."""
    rows, present = [], {}
    for number, sample in enumerate(json.loads(download.text("json_data/dataset.json"))["samples"]):
        vehicle = str(sample.get("id", number))
        for position, instance in enumerate(sample["instances"]):
            path = f"images/{instance['path']}"
            split = ("gallery" if position else "query") if _is_for_testing(vehicle) else "train"
            folder, _, mask = f"{path.rpartition('.')[0]}_mask.png".rpartition("/")
            if folder not in present:
                present[folder] = set(download.listing(folder))
            mask = f"{folder}/{mask}" if mask in present[folder] else ""
            rows.append((path, vehicle, sample.get("camera"), split, mask))
    columns = _columns(rows, "path", "vehicle", "camera", "split", "mask")
    return columns | {"protocol": "within-camera"}


def _cityflow(download: _Download) -> dict[str, Any]:
    # The file declares gb2312, which Python's parser refuses unless it is given text.
    items = ElementTree.fromstring(download.text("train_label.xml", "gb18030").lstrip("\ufeff"))
    rows = []
    for item in items.iter("Item"):
        image, vehicle, camera = (
            item.attrib[key] for key in ("imageName", "vehicleID", "cameraID")
        )
        rows.append(
            (
                f"image_train/{image}",
                vehicle,
                camera,
                "gallery" if _is_for_testing(vehicle) else "train",
            )
        )
    return _columns(rows, "path", "vehicle", "camera", "split")


def _is_for_testing(vehicle: str) -> bool:
    """Splits by a hash of the label, which is the same on every machine and in every version."""
    return hashlib.sha256(f"0 {vehicle}".encode()).digest()[0] < 256 * _TEST_SHARE


def _columns(rows: list[Any], *names: str) -> dict[str, Any]:
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))

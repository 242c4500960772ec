"""Saves a simulated site as the standard benchmarks lay their files out."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError, require_choice


def save_as_benchmark(site: Sightings, layout: str, out: str | Path) -> None:
    """Copies what `simulate` returned into a new folder, which then reads as that benchmark.

    `layout` is one of `LAYOUTS`. Where it has a test split, every third vehicle is in it.
    """
    require_choice("layout", layout, LAYOUTS)
    if any(
        column is None for column in (site.vehicle, site.camera, site.time, site.track, site.mask)
    ):
        raise InputError("`site` must have every column that `simulate` gives.")
    with atomic_folder(out) as folder:
        LAYOUTS[layout](_Copier(site, folder))


class _Copier:
    def __init__(self, site: Sightings, folder: Path) -> None:
        self.site, self._folder, self.rows = site, folder, range(len(site))
        columns = site.columns()
        self.vehicle, self.camera = (
            label_codes(columns[name]) + 1 for name in ("vehicle", "camera")
        )
        self.seconds, self.track = columns["time"] - columns["time"].min(), site.track_codes()
        self.is_test = self.vehicle % 3 == 0
        self.is_query = self.is_test & np.isin(
            self.rows, np.unique(self.track, return_index=True)[1]
        )

    def copy(self, row: int, name: str, column: str = "path") -> None:
        shutil.copyfile(self.site.file(row, column), self._place(name))

    def write(self, name: str, lines: list[str]) -> None:
        self._place(name).write_bytes("".join(f"{line}\r\n" for line in lines).encode())

    def _place(self, name: str) -> Path:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name


def _veri(site: _Copier) -> None:
    frames = np.rint(25 * site.seconds).astype(int)
    names = [f"{site.vehicle[r]:04}_c{site.camera[r]:03}_{frames[r]:08}_{r}.jpg" for r in site.rows]
    for part, members in (
        ("train", ~site.is_test),
        ("query", site.is_query),
        ("test", site.is_test),
    ):
        site.write(f"name_{part}.txt", [names[row] for row in site.rows if members[row]])
        for row in np.flatnonzero(members).tolist():
            site.copy(row, f"image_{part}/{names[row]}")
    tracks = [np.flatnonzero(site.track == track) for track in np.unique(site.track[site.is_test])]
    site.write("test_track.txt", [" ".join(names[row] for row in rows) for rows in tracks])


def _vehicle_id(site: _Copier) -> None:
    lists = {"train_list": ~site.is_test}
    for size in (800, 1600, 2400):
        lists[f"test_list_{size}"] = site.is_test & (
            site.vehicle <= site.vehicle.max() * size / 2400
        )
    for name, members in lists.items():
        lines = [f"{row:07} {site.vehicle[row]}" for row in site.rows if members[row]]
        site.write(f"train_test_split/{name}.txt", lines)
    for row in site.rows:
        site.copy(row, f"image/{row:07}.jpg")


def _veri_wild(site: _Copier) -> None:
    keys = [f"{site.vehicle[row]:05}/{row:06}" for row in site.rows]
    info = ["id/image;Camera ID;Time;Model;Type;Color"]
    for row, key in enumerate(keys):
        site.copy(row, f"images/{key}.jpg")
        time = str(site.site.facts(row)["time"])[:19].replace("T", " ")
        info.append(f"{key};{site.camera[row]};{time};unknown;unknown;unknown")
    site.write("train_test_split/vehicle_info.txt", info)
    is_query = np.isin(site.rows, np.unique(site.vehicle, return_index=True)[1])
    lists = {
        "train_list": ~site.is_test,
        "test_3000": site.is_test & ~is_query,
        "test_3000_query": site.is_test & is_query,
    }
    for name, members in lists.items():
        site.write(f"train_test_split/{name}.txt", [keys[row] for row in site.rows if members[row]])


def _boxcars(site: _Copier) -> None:
    """As in the real set, each track is a sample, with no link to its vehicle's other tracks."""
    samples: dict[int, dict] = {}
    frames: Counter[int] = Counter()
    for row, track in enumerate(site.track.tolist()):
        camera = f"camera{site.camera[row]}"
        stem = f"{camera}/{track:06}_{frames[track]:03}"
        frames[track] += 1
        site.copy(row, f"images/{stem}.jpg")
        site.copy(row, f"images/{stem}_mask.png", "mask")
        sample = samples.setdefault(track, {"id": track, "camera": camera, "instances": []})
        sample["instances"].append({"path": f"{stem}.jpg"})
    site.write("json_data/dataset.json", [json.dumps({"samples": list(samples.values())})])


def _cityflow(site: _Copier) -> None:
    lines = ['<?xml version="1.0" encoding="gb2312"?>', "<TrainingImages><Items>"]
    for row in site.rows:
        site.copy(row, f"image_train/{row:06}.jpg")
        labels = f'vehicleID="{site.vehicle[row]:04}" cameraID="c{site.camera[row]:03}"'
        lines.append(f'<Item imageName="{row:06}.jpg" {labels} />')
    site.write("train_label.xml", [*lines, "</Items></TrainingImages>"])


LAYOUTS = {
    "VeRi-776": _veri,
    "VehicleID": _vehicle_id,
    "VERI-Wild": _veri_wild,
    "BoxCars116k": _boxcars,
    "CityFlow-ReID": _cityflow,
}

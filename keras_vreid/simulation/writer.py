"""Renders planned traffic into a folder of crops, masks and a manifest."""

import math
import os
import shutil
from collections import Counter
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.images import encode_image
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.writing import write_manifest
from keras_vreid.errors import InputError
from keras_vreid.progress import progress_bar
from keras_vreid.simulation.bodies import build_model
from keras_vreid.simulation.cameras import LANE_WIDTH, Lighting, paint_road
from keras_vreid.simulation.render import Pose, photograph
from keras_vreid.simulation.traffic import (
    CLIP_SECONDS,
    MAX_CAMERAS,
    MAX_STOPS,
    MAX_VEHICLES,
    Layout,
    Passage,
    Traffic,
    days_of,
    plan_traffic,
    require_range,
)

_MAX_CROPS = 1_000_000
_TRACK_SECONDS, _SPLIT_SECONDS = 0.4, 2.0


class _Shot(NamedTuple):
    """One crop to take. The fields are ordered so that shots sort by time."""

    milliseconds: int
    camera: str
    track: str
    frame: int
    vehicle: str
    pose: Pose
    copy_of: str = ""

    @property
    def image(self) -> str:
        return f"images/{self.track}_{self.frame:02d}.jpg"

    @property
    def mask(self) -> str:
        return f"masks/{self.track}_{self.frame:02d}.png"


def simulate(
    out: str | Path,
    *,
    vehicles: int = 60,
    cameras: int = 4,
    seed: int = 0,
    frames: int = 1,
    look_alikes: float = 0.2,
    seen_once: float = 0.0,
    viewpoint_spread: float = 35.0,
    minutes: float = 30.0,
    lighting: Lighting = "day",
    layout: Layout = "roads",
    varied: bool = False,
    loops: float = 0.0,
    parked: float = 0.0,
    split_tracks: float = 0.0,
    repeated: float = 0.0,
) -> Sightings:
    """Writes `images/`, `masks/` and `sightings.csv` for simulated traffic, and returns the rows.

    Args:
        out: A folder that is absent or empty.
        vehicles: How many vehicles drive through, up to 100,000.
        cameras: How many cameras watch, from 2 to 200.
        seed: Decides the site and the vehicles. The same arguments give the same files.
        frames: Crops in each track, up to 50. A run writes at most a million crops.
        look_alikes: The share of vehicles that differ from another only in small marks.
        seen_once: The share of vehicles that pass one camera only.
        viewpoint_spread: How many degrees a camera may be from a rear three-quarter view.
            180 gives every side.
        minutes: The period within which the vehicles set out.
        lighting: "lamps" gives each camera a dim light of its own colour. "night" is dim and grey.
        layout: "car-park" has two cameras, which see fronts come in and rears go out hours later.
            It runs for `minutes`, rounded up to whole days, and half of the vehicles return.
        varied: Draws many more body shapes, shades, camera heights, exposures and surroundings.
            Such a site is harder than a real one, and is meant for training.
        loops: The share of vehicles that drive twice as far, and may come back to a camera.
        parked: The share of vehicles that stand at one camera, with a new track every 5 minutes.
        split_tracks: The share of passes that get a second track, 2 s after the first.
        repeated: The share of tracks that come again 5 minutes later, byte for byte, as when a
            feed repeats a clip.

    Example:
        >>> sightings = simulate("site", vehicles=20)  # doctest: +SKIP
    """
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"`out` must be a folder's path. Received {out!r}.")
    require_range("frames", frames, 1, 50, whole=True)
    require_range("vehicles", vehicles, 1, MAX_VEHICLES, whole=True)
    require_range("cameras", cameras, 2, MAX_CAMERAS, whole=True)
    require_range("minutes", minutes, 1, 525_600)
    require_range("loops", loops, 0, 1)
    require_range("parked", parked, 0, 1)
    require_range("split_tracks", split_tracks, 0, 1)
    require_range("repeated", repeated, 0, 1)
    stops = 2 * days_of(minutes) if layout == "car-park" else min(int(cameras), MAX_STOPS)
    stops += math.ceil(2 * MAX_STOPS * loops + 60 * minutes / CLIP_SECONDS * parked)
    stops += math.ceil(2 * stops * (split_tracks + repeated))
    # Judged by the longest possible routes, so that the refusal need not wait for the plan.
    if (crops := int(vehicles) * stops * int(frames)) > _MAX_CROPS:
        raise InputError(
            f"`vehicles` and `frames` must give at most {_MAX_CROPS:,} crops. Received "
            f"{vehicles:,} vehicles and {frames} frames, which could give {crops:,}."
        )
    traffic = plan_traffic(
        vehicles=vehicles,
        cameras=cameras,
        seed=seed,
        look_alikes=look_alikes,
        seen_once=seen_once,
        viewpoint_spread=viewpoint_spread,
        minutes=minutes,
        lighting=lighting,
        layout=layout,
        varied=varied,
        loops=loops,
        parked=parked,
    )
    rng = np.random.default_rng(seed)
    shots = _plan_shots(traffic, frames, split_tracks, repeated, rng)
    sightings = Sightings(
        [shot.image for shot in shots],
        vehicle=[shot.vehicle for shot in shots],
        camera=[shot.camera for shot in shots],
        track=[shot.track for shot in shots],
        mask=[shot.mask for shot in shots],
        time=[shot.milliseconds / 1000 for shot in shots],
        clock="local",
        root=Path(out).resolve(),
        source=str(Path(out) / "sightings.csv"),
    )
    with atomic_folder(out) as folder:
        _write_crops(folder, traffic, shots, rng)
        write_manifest(sightings, folder / "sightings.csv")
    return sightings


def _plan_shots(
    traffic: Traffic, frames: int, split_tracks: float, repeated: float, rng: np.random.Generator
) -> list[_Shot]:
    """Returns every crop in time order. A track starts at the time of its passage."""
    lanes = {camera.name: camera.lanes for camera in traffic.cameras}
    speeds = {v.name: 0 if v.name in traffic.parked else v.speed for v in traffic.vehicles}
    passed: Counter[str] = Counter()
    spaces: dict[str, Pose] = {}
    shots: list[_Shot] = []

    def new_track(camera: str) -> str:
        passed[camera] += 1
        return f"{camera}_t{passed[camera]:05d}"

    def add_track(passage: Passage, start: Pose, delay: float) -> None:
        track, vehicle = new_track(passage.camera), passage.vehicle
        for frame in range(frames):
            elapsed = _TRACK_SECONDS * frame / frames
            pose = replace(start, along=start.along + speeds[vehicle] * elapsed)
            milliseconds = round(1000 * (passage.time + delay + elapsed))
            shots.append(_Shot(milliseconds, passage.camera, track, frame, vehicle, pose))

    faults = rng.spawn(1)[0].random((len(traffic.passages), 2)) < (split_tracks, repeated)
    for passage, (is_split, is_repeated) in zip(traffic.passages, faults, strict=True):
        lane = rng.integers(lanes[passage.camera]) - (lanes[passage.camera] - 1) / 2
        along, drift, heading = rng.uniform((-3.5, -0.5, -3), (0.5, 0.5, 3))
        pose = Pose(along, lane * LANE_WIDTH + drift, heading)
        if passage.vehicle in traffic.parked:
            pose = spaces.setdefault(passage.vehicle, pose)
        add_track(passage, pose, 0)
        if is_repeated:
            track, late = new_track(passage.camera), 1000 * CLIP_SECONDS
            shots += [
                shot._replace(
                    milliseconds=shot.milliseconds + late, track=track, copy_of=shot.track
                )
                for shot in shots[-frames:]
            ]
        if is_split:
            further = replace(pose, along=pose.along + speeds[passage.vehicle] * _TRACK_SECONDS)
            add_track(passage, further, _SPLIT_SECONDS)
    return sorted(shots)


def _write_crops(
    folder: Path,
    traffic: Traffic,
    shots: list[_Shot],
    rng: np.random.Generator,
) -> None:
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    views = {camera.name: (camera, paint_road(camera)) for camera in traffic.cameras}
    fleet = {vehicle.name: vehicle for vehicle in traffic.vehicles}
    bar = progress_bar(len(shots), "Drawing")
    # Vehicle by vehicle, so that each model is built once and only one is held.
    by_vehicle = sorted(shots, key=lambda shot: shot.vehicle)
    for name, its_shots in groupby(by_vehicle, key=lambda shot: shot.vehicle):
        model = build_model(fleet[name])
        for shot in its_shots:
            if shot.copy_of:
                original = shot._replace(track=shot.copy_of)
                shutil.copyfile(folder / original.image, folder / shot.image)
                shutil.copyfile(folder / original.mask, folder / shot.mask)
            else:
                crop, mask = photograph(model, shot.pose, *views[shot.camera], rng)
                (folder / shot.image).write_bytes(encode_image(crop, ".jpg", quality=92))
                (folder / shot.mask).write_bytes(cv2.imencode(".png", mask)[1].tobytes())
            bar.update()
    bar.close()

"""Brings a folder's scans up to date with a list of videos. `crop` and `survey` start here."""

from __future__ import annotations

import hashlib
import inspect
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, fields
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from filelock import FileLock

from keras_vreid.atomic import require_unused, staging_folder
from keras_vreid.data.images import Pixels, encode_image
from keras_vreid.data.times import Moment, TimeSettings
from keras_vreid.errors import InputError
from keras_vreid.inference.detector import Detector
from keras_vreid.progress import progress_bar
from keras_vreid.threads import in_order
from keras_vreid.video import scanning
from keras_vreid.video.box_files import (
    NO_BOXES,
    BoxSettings,
    NoVehicleBoxes,
    boxes_digest,
    read_boxes,
)
from keras_vreid.video.boxes import Detections, detections
from keras_vreid.video.catalogue import Catalogue, Entry
from keras_vreid.video.classes import Classes
from keras_vreid.video.clips import CATALOGUE_FILE, Clip, list_clips
from keras_vreid.video.frames import Video, VideoError
from keras_vreid.video.scans import SCAN_FILE, VIEW_FILE, Scan
from keras_vreid.workflows.ray_cluster import a_worker_a_node, connected

AnyDetector: TypeAlias = Detector | Callable[[Pixels], Any] | str | os.PathLike[str]

# Part of each scan's name. Raise it when scanning gives other results, and videos are read again.
_METHOD = 1
_LOCK, _STAGING = ".lock", ".staging"
_MIN_SCORE, _RATE = 0.25, 3.0

logger = logging.getLogger(__name__)


@dataclass
class Scanner:
    """The options that `survey` and `crop` share, and the work that they do with them."""

    camera: str | None = None
    start: Moment = None
    boxes: str | os.PathLike[str] | None = None
    name_pattern: str | None = None
    day_first: bool | None = None
    time_zone: str | tzinfo | None = None
    skip_bad: bool = False
    detector: AnyDetector = "detr"
    detector_size: int | None = None
    rate: float | None = None
    classes: Classes | None = None
    min_score: float | None = None
    per_track: int = 3
    ray: str | None = None
    box_settings: BoxSettings = field(default_factory=BoxSettings)

    @classmethod
    def of(cls, options: dict[str, Any]) -> Scanner:
        about_boxes = {each.name for each in fields(BoxSettings)}
        settings = BoxSettings(**{name: options[name] for name in about_boxes & options.keys()})
        others = {name: value for name, value in options.items() if name not in about_boxes}
        return cls(**others, box_settings=settings)

    def __post_init__(self) -> None:
        self.classes = None if self.classes is None else [str(each) for each in self.classes]
        if self.per_track < 1:
            raise InputError(f"`per_track` must be 1 or more. Received {self.per_track}.")
        if self.rate is not None and not 0.1 <= self.rate <= 1000:
            raise InputError(f"`rate` must be 0.1 frames a second or more. Received {self.rate}.")

    def clips(self, videos: str | os.PathLike[str]) -> list[Clip]:
        times = TimeSettings(self.day_first, zone=self.time_zone)
        return list_clips(videos, times, self.camera, self.start, self.boxes, self.name_pattern)

    def entries(self, clips: list[Clip], catalogue: Catalogue, is_folder: bool) -> list[Entry]:
        """Names each readable clip's scan. A folder's newest file may still be being written."""
        entries = []
        detection = None if all(clip.boxes for clip in clips) else _identity(self._loaded())
        for clip in clips:
            try:
                footage = catalogue.footage_of(clip.file)
            except VideoError as error:
                if not (self.skip_bad or is_folder):
                    raise
                logger.warning(f"Skipped: {error}")
                continue
            source: object = detection, self.rate
            if clip.boxes:
                source = boxes_digest(Path(clip.boxes), Path(clip.file)), self.box_settings
            settings = self.classes, self.min_score, self.per_track
            text = repr((_METHOD, clip.camera, footage, source, settings))
            name = f"video-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
            entries.append(Entry(clip, footage, name))
        if not entries:
            raise InputError("None of the videos can be read.")
        return entries

    def scan_missing(self, entries: list[Entry], scans: Path) -> set[Entry]:
        """Scans the entries that have no scan yet, and returns them."""
        waiting = [each for each in entries if not (scans / each.folder / SCAN_FILE).exists()]
        if len(entries) > 1:
            logger.info(f"Reading {len(waiting)} of {len(entries)} videos.")
        if waiting and self.ray:
            _scan_on_ray(self, waiting, scans.absolute(), self.ray, len(entries) > 1)
        for entry in () if self.ray else waiting:
            self.scan(entry, scans, may_be_empty=len(entries) > 1)
        with suppress(OSError):
            (scans / _STAGING).rmdir()
        return set(waiting)

    def scan(self, entry: Entry, scans: Path, may_be_empty: bool) -> None:
        """Writes the scan's folder, whole or not at all."""
        video = Video(Path(entry.clip.file))
        min_score = _MIN_SCORE if self.min_score is None else self.min_score
        if entry.clip.boxes:
            source, settings = Path(entry.clip.boxes), (self.box_settings, self.classes, min_score)
            try:
                boxes = read_boxes(source, video, entry.footage.frames, *settings)
            except NoVehicleBoxes as error:
                if not may_be_empty:
                    raise
                logger.warning(error)
                boxes = NO_BOXES
            keyframes: Any = scanning.given(video, boxes)
        elif isinstance(detector := self._loaded(), Detector):
            min_score = detector.min_score
            keyframes = scanning.detected(video, detector, self.rate or detector.rate, in_order)
        else:
            keyframes = scanning.detected(video, self._run_function, self.rate or _RATE)
        with staging_folder(scans / _STAGING / "scan") as staging:
            passes = scanning.scan(video, keyframes, staging, min_score, self.per_track)
            (staging / VIEW_FILE).write_bytes(encode_image(video.first.rgb(), ".jpg", 80))
            Scan.of(video.size, video.seconds, passes).write(staging)
            # Ray may repeat a task that it thinks was lost.
            if not (scans / entry.folder / SCAN_FILE).exists():
                staging.rename(scans / entry.folder)

    def _loaded(self) -> Any:
        if not callable(self.detector):
            self.detector = Detector(
                self.detector,
                classes=self.classes,
                min_score=self.min_score,
                size=self.detector_size,
            )
        return self.detector

    def _run_function(self, frame: Pixels) -> Detections:
        result = self._loaded()(frame)
        try:
            if not isinstance(result, tuple):
                rows = np.asarray(result, np.float64)
                rows = np.atleast_2d(rows) if rows.size else np.empty((0, 4))
                result = rows[:, :4], *rows.T[4:5], *rows.T[5:6].astype(int)
            found = detections(*result)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A detector must return (boxes, scores, classes), with a row of left, top, right "
                f"and bottom for each box. Received {result!r:.200}."
            ) from error
        is_kept = np.isfinite(found.boxes).all(axis=1)
        if self.classes is not None:
            is_kept &= np.isin(found.classes, list(self.classes))
        return found.rows(is_kept)


def _identity(detector: Any) -> str:
    """Returns a detector's `identity` or, for a bare function, its source and plain settings."""
    if identity := getattr(detector, "identity", None):
        return str(identity)
    if isinstance(detector, partial):
        return _identity(detector.func) + _plain([*detector.args, *detector.keywords.values()])
    function = detector if inspect.isroutine(detector) else type(detector).__call__
    owner = getattr(detector, "__self__", detector)
    with suppress(OSError, TypeError):
        outer, own = inspect.getclosurevars(function), getattr(owner, "__dict__", {})
        values = [*(outer.globals | outer.nonlocals | own).values(), *(function.__defaults__ or ())]  # type: ignore
        return inspect.getsource(function) + _plain(values)
    # Nothing tells whether it has changed, so its videos are read again.
    return os.urandom(8).hex()


def _plain(values: list[Any]) -> str:
    return repr(sorted(repr(v) for v in values if isinstance(v, str | int | float | Path)))


@contextmanager
def catalogue_in(folder: Path, command: str, is_earlier: bool = False) -> Iterator[Catalogue]:
    """Yields the catalogue of a new or earlier output, which no other run changes meanwhile.

    `is_earlier` vouches for a folder that has no catalogue.
    """
    if not (is_earlier or (folder / CATALOGUE_FILE).exists()):
        require_unused(folder, but=_LOCK)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        catalogue = Catalogue.read(folder) or Catalogue(command)
        if catalogue.command != command and catalogue.entries:
            raise InputError(
                f"{folder} is from `vreid {catalogue.command}`. Choose another folder."
            )
        for leftover in list(folder.rglob(".partial-*")) if catalogue.is_unfinished else ():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink(missing_ok=True)
        catalogue.command, catalogue.is_unfinished = command, True
        catalogue.write(folder)
        yield catalogue
        catalogue.is_unfinished = False
        catalogue.write(folder)


def _scan_on_ray(
    scanner: Scanner, entries: list[Entry], scans: Path, address: str, may_be_empty: bool
) -> None:
    with (
        # Ray reports a lost worker on standard output, which is for results.
        redirect_stdout(sys.stderr),
        connected(address) as ray,
        progress_bar(len(entries), "Reading", "video") as bar,
    ):
        # `ray.data.range` would wait for a core of its own, and the workers hold them all.
        numbers = [{"id": number} for number in range(len(entries))]
        tasks = ray.data.from_items(numbers, override_num_blocks=len(entries))
        work = tasks.map_batches(
            _Worker,
            batch_size=None,
            fn_constructor_args=(scanner, entries, scans, may_be_empty),
            **a_worker_a_node(ray, len(entries)),
        )
        for result in work.iter_rows():
            if result["error"]:
                raise InputError(result["error"])
            bar.update()
    if not all((scans / entry.folder / SCAN_FILE).exists() for entry in entries):
        raise InputError(f"Some videos did not appear in {scans}. Every node must share its disk.")


@dataclass
class _Worker:
    scanner: Scanner
    entries: list[Entry]
    scans: Path
    may_be_empty: bool

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        try:
            for number in batch["id"]:
                self.scanner.scan(self.entries[number], self.scans, self.may_be_empty)
        except InputError as error:
            # Returned, not raised, so that the user gets a message and no remote traceback.
            return {"error": [str(error)]}
        return {"error": [""]}

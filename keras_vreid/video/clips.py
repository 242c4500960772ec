"""Lists the videos that a user names, each with its camera and the time of its first frame."""

import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.data.clocks import Clock, require_comparable, spell_time
from keras_vreid.data.labels import tidy_label
from keras_vreid.data.table import WORKBOOK_SUFFIXES, read_table
from keras_vreid.data.times import Moment, TimeSettings, read_time, read_times
from keras_vreid.errors import InputError
from keras_vreid.video.frames import VideoError, video_stream

# Marks a folder that `crop` or `survey` wrote.
CATALOGUE_FILE = ".videos.json"

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOK_SUFFIXES)
_VIDEO_SUFFIXES = re.compile(
    r"\.(mp4|m4v|mov|avi|mkv|webm|ts|mts|m2ts|mpe?g|wmv|asf|flv|3gp|dav|h?26[45]|hevc|mjpe?g)", re.I
)
_HEADERS = {
    "video": "video file path filename",
    "camera": "camera cam cameraid cameraname",
    "start": "start starttime time",
    "boxes": "boxes labels detections tracks",
}
_DATE = re.compile(r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d")
_YEAR_FIRST = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)(?!\d)(Z?)"
)
_PATTERN_FIELDS = {"Y": "year", "m": "month", "d": "day", "H": "hour", "M": "minute", "S": "second"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clip:
    """One video of one camera.

    Attributes:
        name: The video as the user spelled it.
        start: The first frame's time, on `clock`. None if no video has one.
        boxes: Another tool's boxes for it.
    """

    name: str
    file: str
    camera: str
    start: float | None = None
    clock: Clock = "seconds"
    utc_offset: float = 0.0
    boxes: str | None = None

    def spell(self, seconds: float) -> str | float:
        """Spells a time on its clock."""
        return spell_time(round(seconds, 3), self.clock, self.utc_offset)

    def crop_time(self, seconds: float) -> str | float:
        """Spells a time for a manifest, where it must compare with those of other videos."""
        return "" if self.start is None else self.spell(seconds)


def list_clips(
    videos: str | os.PathLike[str],
    times: TimeSettings,
    camera: str | None = None,
    start: Moment = None,
    boxes: str | os.PathLike[str] | None = None,
    name_pattern: str | None = None,
) -> list[Clip]:
    """Reads a video, a folder of them or a table. `survey` describes the arguments."""
    source = Path(videos)
    cells, places = _cells_of(source)
    root = source if source.is_dir() else source.parent
    if (start is not None or boxes is not None) and (source.is_dir() or _is_table(source)):
        raise InputError("--start and --boxes are for one video. For several, use a table.")
    pattern = None if name_pattern is None else _compile_pattern(name_pattern)

    clips, starts = [], []
    for number, place in enumerate(places):
        row = {column: values[number] for column, values in cells.items()}
        file = _existing(root, row["video"], place)
        in_name = _read_name(file, pattern)
        label = row.get("camera") or camera or in_name.get("camera")
        if not label and "camera" in row:
            raise InputError(f"{place}: `camera` is empty.")
        label = tidy_label(str(label or _camera_by_place(source, row["video"])))
        own_boxes = str(_existing(Path(), os.fspath(boxes), "--boxes")) if boxes else None
        if row.get("boxes"):
            own_boxes = str(_existing(root, row["boxes"], place))
        clips.append(Clip(row["video"], str(file), label, boxes=own_boxes))
        starts.append(row.get("start") or in_name.get("start") or "")

    if start is not None:
        seconds, clock, offset = read_time(start, "start", times)
        return [replace(clips[0], start=seconds, clock=clock, utc_offset=offset)]
    clips = _with_starts(clips, starts, places, times)
    recorded = [_recorded_start(Path(c.file)) if c.start is None else "" for c in clips]
    clips = _with_starts(clips, recorded, places, times)
    require_comparable(*((clip.clock, clip.name) for clip in clips if clip.start is not None))
    return clips


def _with_starts(
    clips: list[Clip], starts: list[str], places: list[str], times: TimeSettings
) -> list[Clip]:
    if not any(starts):
        return clips
    read = read_times(starts, places.__getitem__, times, cameras=[clip.camera for clip in clips])
    offsets = np.zeros(len(clips)) if read.utc_offset is None else read.utc_offset
    return [
        clip if np.isnan(start) else replace(clip, start=start, clock=read.clock, utc_offset=offset)
        for clip, start, offset in zip(clips, read.seconds.tolist(), offsets.tolist(), strict=True)
    ]


def _camera_by_place(source: Path, video: str) -> str:
    """Names a camera after its subfolder, or else after the folder, table or video."""
    if not source.is_dir():
        return source.stem
    folders = (name for name in video.split("/")[:-1] if not _DATE.fullmatch(name))
    return next(folders, source.resolve().name)


def require_starts(clips: list[Clip]) -> None:
    """Refuses clips of which only some have a start, as the others have no place among them."""
    untimed = [clip for clip in clips if clip.start is None]
    advice = "Give starts in a table's `start` column, by --name-pattern or by --start."
    if untimed and len(untimed) < len(clips):
        raise InputError(f"{untimed[0].name} has no start time, as other videos do. {advice}")
    if untimed:
        logger.info(f"No start time is known, so times count from each video's start. {advice}")


def _is_table(source: Path) -> bool:
    return source.suffix.lower() in _TABLE_SUFFIXES


def _cells_of(source: Path) -> tuple[dict[str, list[str]], list[str]]:
    """Returns a table's columns, and where each row came from, for messages."""
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if source.is_file() and _is_table(source):
        cells, rows = read_table(source, _HEADERS)
        return cells, [f"{source}, row {row}" for row in rows]
    if source.is_file():
        return {"video": [source.name]}, [str(source)]
    names = []
    for parent, folders, files in os.walk(source):
        # A survey's own folder holds annotated videos.
        folders[:] = [
            n for n in folders if n[0] != "." and not Path(parent, n, CATALOGUE_FILE).exists()
        ]
        names += [
            Path(parent, name).relative_to(source).as_posix()
            for name in files
            if name[0] != "." and _VIDEO_SUFFIXES.fullmatch(Path(name).suffix)
        ]
    if not names:
        raise InputError(f"{source} holds no videos.")
    names.sort()
    return {"video": names}, [str(source / name) for name in names]


def _existing(root: Path, name: str, place: str) -> Path:
    for spelling in (name, name.replace("\\", "/")):
        if (path := root / spelling).exists():
            return Path(os.path.abspath(path))  # noqa: PTH100 - drops "..", but keeps links' names
    raise InputError(f"{place}: {root / name} does not exist.")


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    """Turns a pattern such as {camera}_%d%m%Y_%H%M into an expression for a file's stem."""
    parts = {"{camera}": "(?P<camera>.+?)", "*": ".*?", "%y": r"(?P<year>\d\d)"}
    for letter, field in _PATTERN_FIELDS.items():
        parts[f"%{letter}"] = rf"(?P<{field}>\d{{{4 if letter == 'Y' else 2}}})"
    pieces = re.split(r"(\{camera\}|\*|%.)", pattern)
    with suppress(re.error):
        compiled = re.compile("".join(parts.get(piece, re.escape(piece)) for piece in pieces))
        fields = set(compiled.groupindex) - {"camera", "second"}
        if fields in (set(), {"year", "month", "day", "hour", "minute"}) and compiled.groups:
            return compiled
    raise InputError(
        "--name-pattern must hold {camera}, or each of %Y %m %d %H %M once, or both, like "
        f'{{camera}}_%d%m%Y_%H%M%S. Received "{pattern}".'
    )


def _read_name(file: Path, pattern: re.Pattern[str] | None) -> dict[str, Any]:
    """Returns the `camera` and the `start` that a file's name gives."""
    found: dict[str, Any] = {}
    if pattern:
        if not (match := pattern.fullmatch(file.stem) or pattern.fullmatch(file.name)):
            raise InputError(f"The name of {file} does not fit --name-pattern.")
        found = match.groupdict()
    if "year" in found:
        year, *rest = (int(found.get(field, 0)) for field in _PATTERN_FIELDS.values())
        try:
            found["start"] = datetime(year + 2000 * (year < 100), *rest).isoformat()  # type: ignore[arg-type]
        except ValueError as error:
            raise InputError(f"By --name-pattern, {file} has no real time: {error}.") from error
    elif match := _YEAR_FIRST.search(file.stem):
        with suppress(ValueError):
            moment = datetime(*map(int, match.groups()[:6]))  # type: ignore[arg-type]
            found["start"] = moment.isoformat() + match[7]
    return found


def _recorded_start(file: Path) -> str:
    """Returns the container's creation time, unless that is an unset clock's."""
    with suppress(VideoError), video_stream(file) as stream:
        created = stream.container.metadata.get("creation_time", "")
        return created if re.match(r"20\d\d-", created) else ""
    return ""

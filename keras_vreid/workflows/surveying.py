"""`vreid survey`: from video to passes, counts and journeys."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from keras_vreid.atomic import atomic_file
from keras_vreid.data.clocks import require_comparable
from keras_vreid.data.distances import Distances, read_distances
from keras_vreid.data.folder import MANIFEST_FILE
from keras_vreid.data.images import read_image
from keras_vreid.data.writing import write_rows
from keras_vreid.errors import InputError, suggest
from keras_vreid.model_choice import AnyModel
from keras_vreid.reports.annotation import annotate_video
from keras_vreid.reports.camera_view import draw_camera
from keras_vreid.reports.workbook import write_workbook
from keras_vreid.traffic.decisions import Decision, Decisions, read_decisions
from keras_vreid.video.catalogue import Entry, merged
from keras_vreid.video.clips import Clip, require_starts
from keras_vreid.video.counting import CameraCount, Row
from keras_vreid.video.crop_choice import best_crops
from keras_vreid.video.crossings import Line
from keras_vreid.video.frames import Video
from keras_vreid.video.lines import EVERY_CAMERA, read_lines, read_regions
from keras_vreid.video.scans import VIEW_FILE, Scan
from keras_vreid.workflows.scanning import Scanner, catalogue_in
from keras_vreid.workflows.site_files import Site
from keras_vreid.workflows.survey_answers import (
    OwnColumns,
    on_listed_crops,
    read_own_columns,
    require_known,
    with_own_columns,
)
from keras_vreid.workflows.survey_journeys import trip_rows, update_journeys

Shape = TypeVar("Shape")

SCANS = "crops"

_PASS_TIMES = "first_time last_time score given_track"
_COLUMNS = {
    "counts": "camera line direction class start end count footage_seconds",
    "crossings": "video camera line direction class time track",
    "passes": f"video camera track class direction {_PASS_TIMES}",
    "ignored": f"video camera track class direction {_PASS_TIMES}",
    "stationary": f"video camera track class x y {_PASS_TIMES}",
    "trips": "vehicle origin destination departure arrival seconds origin_track destination_track",
    "videos": "video camera start seconds status",
}
# A user may add columns to these, which later runs keep.
_OF_PASSES = ("stationary", "ignored", "passes")
# Recorders overlap their files by a second or two.
_USUAL_OVERLAP_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    """What `survey` found. Each table is a list of rows, and a CSV file of its name in `folder`.

    Attributes:
        pictures: Each camera's view, with a grid, its lines and its trajectories.
        new_videos: How many videos this run read. The others were done before.
        site: The journeys between cameras, if there are several and their times are known.
    """

    folder: Path
    pictures: dict[str, Path]
    new_videos: int
    site: Site | None = field(repr=False)
    counts: list[Row] = field(repr=False)
    crossings: list[Row] = field(repr=False)
    passes: list[Row] = field(repr=False)
    ignored: list[Row] = field(repr=False)
    stationary: list[Row] = field(repr=False)
    trips: list[Row] = field(repr=False)
    videos: list[Row] = field(repr=False)

    def totals(self) -> list[Row]:
        """Returns the counts by camera, line and direction, over all classes and intervals."""
        totals: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for row in self.counts:
            totals[row["camera"], row["line"], row["direction"]][row["class"]] += row["count"] or 0
        return [
            dict(zip(("camera", "line", "direction"), key, strict=True))
            | {"count": classes.total(), "classes": dict(+classes)}
            for key, classes in totals.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        sizes = {name: len(getattr(self, name)) for name in _COLUMNS if name != "counts"}
        return {"folder": self.folder, "pictures": self.pictures, **sizes} | {
            "new_videos": self.new_videos,
            "totals": self.totals(),
            "journeys": self.site and self.site.to_dict(),
        }


def survey(
    videos: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    lines: str | os.PathLike[str] | None = None,
    exclude: str | os.PathLike[str] | None = None,
    interval: float = 15,
    annotate: bool = False,
    journeys: bool = True,
    model: AnyModel | None = None,
    distances: Distances | str | os.PathLike[str] | None = None,
    known: str | None = None,
    decisions: Decisions | None = None,
    clock_offsets: Mapping[str, float] | None = None,
    **options: Any,
) -> Survey:
    """Counts the vehicles in videos, and finds their journeys between cameras.

    Args:
        videos: A video, a folder, or a table of `video`, `camera`, `start` and perhaps `boxes`.
        out: A new folder, or an earlier survey's. Only new and changed videos are read.
        lines: A table of `camera`, `line`, `x1`, `y1`, `x2` and `y2`, in pixels. A camera with
            no line has its passes counted by their main direction.
        exclude: A table of `camera`, `region`, `x` and `y`: the corners of places to leave out.
        interval: The minutes in each period of the counts.
        annotate: Also writes each video with boxes, ids, lines and running counts.
        journeys: Links the passes of several cameras.
        model: What embeds the crops for that, by default `default`.
        distances: As for `link`.
        known: A column that you added to an earlier run's `passes.csv`, such as plates, or
            `given_track`. Passes that share a value are one vehicle.
        decisions: As for `link`. An ignored pass is also left out of the counts.
        clock_offsets: As for `link`. They correct the journeys, and not the counts.

    Keyword Args:
        camera (str): The camera of videos that have none in a table. `crop` takes all of these too.
        start (str): For one video, its first frame's time.
        boxes (Path): For one video, another tool's boxes.
        name_pattern (str): How file names read, like {camera}_%d%m%Y_%H%M%S.
        detector (str): What `Detector` takes, or a function from an RGB frame to (boxes, scores,
            classes). A box is left, top, right and bottom, in pixels.
        detector_size (int): The longer side that frames are resized to.
        classes (list[str]): The classes to keep, also from `boxes`.
        min_score (float): The score from which a box starts a track.
        rate (float): Frames a second to detect. The default suits the detector.
        per_track (int): How many crops a pass keeps at most.
        day_first (bool): As for `read_sightings`.
        time_zone (str): As for `read_sightings`.
        skip_bad (bool): Lists a table's unreadable videos, and goes on. A folder's always are.
        ray (str): The address of a Ray cluster to spread the videos over, or "local".
        box_format (str): What wrote a nine-column box file. This and the next four are asked for
            only where a box file does not say.
        box_size (tuple[int, int]): The frame size that the boxes were made at.
        first_frame (int): Whether the boxes' frames count from 0 or 1.
        stride (int): The frame stride, if it renumbered the boxes' frames.
        sixth_column (str): What follows the box in YOLO labels: "score" or "track".

    Returns:
        The tables, the pictures' paths and the journeys.
    """
    if not 1 / 60 <= interval <= 1e6:
        raise InputError(f"`interval` must be minutes, and a second at least. Received {interval}.")
    folder, scanner = Path(out), Scanner.of(options)
    clips = scanner.clips(videos)
    cameras, is_folder = sorted({clip.camera for clip in clips}), Path(videos).is_dir()
    all_lines = _by_camera(read_lines(lines) if lines else {}, cameras, lines)
    all_regions = _by_camera(read_regions(exclude) if exclude else {}, cameras, exclude)
    if isinstance(distances, str | os.PathLike):
        distances = read_distances(Path(distances))
    decided = [] if decisions is None else read_decisions(decisions)

    with catalogue_in(folder, "survey") as catalogue:
        files = [folder / f"{name}.csv" for name in _OF_PASSES]
        own = read_own_columns(files, " ".join(map(_COLUMNS.__getitem__, _OF_PASSES)).split())
        require_known(known, own, files[-1])
        asked = scanner.entries(clips, catalogue, is_folder)
        _require_lines_in_view(asked, all_lines)
        # A recorder deletes its old files, and their counts cannot be made again.
        deleted = _deleted(catalogue.entries, asked, Path(videos)) if is_folder else []
        require_starts([entry.clip for entry in (*deleted, *asked)])
        require_comparable(*((e.clip.clock, e.clip.name) for e in (*deleted[:1], asked[0])))
        used, repeats = merged(deleted, asked)
        scanned = scanner.scan_missing(used, folder / SCANS)
        scans: dict[str, dict[Entry, Scan]] = defaultdict(dict)
        for entry in sorted(used, key=lambda entry: entry.clip.camera):
            scans[entry.clip.camera][entry] = Scan.read(folder / SCANS / entry.folder)
        counts = [
            CameraCount(of_camera, all_lines[name], all_regions[name], round(60 * interval))
            for name, of_camera in scans.items()
        ]
        for count in counts:
            _check_videos(count, scans[count.camera])
        crops = _sighting_rows(counts, scanner.per_track, own, known)
        decided, ignored = _set_aside(counts, crops, decided)
        tables = {
            "ignored": ignored,
            "counts": [row for count in counts for row in count.count_rows()],
            "crossings": [row for count in counts for row in count.crossing_rows()],
            "passes": [row for count in counts for row in count.pass_rows(moving=True)],
            "stationary": [row for count in counts for row in count.pass_rows(moving=False)],
            "videos": _video_rows(clips, counts, repeats, deleted),
        }
        tables |= {name: with_own_columns(tables[name], own) for name in _OF_PASSES}
        for name, rows in tables.items():
            _write_table(folder, name, rows, own if name in _OF_PASSES else {})
        with atomic_file(folder / MANIFEST_FILE) as staging:
            write_rows(staging, crops)
        catalogue.entries = used
        catalogue.write(folder)
        catalogue.remove_other_scans(folder / SCANS)
        pictures = _draw(counts, folder, annotate)
        site = update_journeys(
            folder,
            counts if journeys else [],
            model,
            distances=distances,
            known=known,
            decisions=decided,
            clock_offsets=clock_offsets,
        )
        tables["trips"] = trip_rows(site, counts, clock_offsets or {})
        _write_table(folder, "trips", tables["trips"], {})
        sheets = {name: tables[name] for name in _COLUMNS}
        for name, rows in site.sheets().items() if site else ():
            sheets[f"site_{name}" if name in sheets else name] = rows
        write_workbook(folder / "tables.xlsx", sheets)
    return Survey(folder, pictures, len(scanned), site, **tables)


def _by_camera(
    shapes: dict[str, list[Shape]], cameras: list[str], file: object
) -> dict[str, list[Shape]]:
    """Adds the shapes for every camera to each one's own, and refuses a mistyped camera."""
    unknown = sorted(shapes.keys() - {*cameras, EVERY_CAMERA})
    if unknown and (bare := [camera for camera in cameras if camera not in shapes]):
        raise InputError(
            f'{file}: no video is of camera "{unknown[0]}". {suggest(unknown[0], bare)}\n'
            'To name the videos\' cameras, use a table, --camera or --name-pattern "{camera}".'
        )
    common = shapes.get(EVERY_CAMERA, [])
    return defaultdict(lambda: common, {name: own + common for name, own in shapes.items() if name})


def _require_lines_in_view(entries: list[Entry], lines: dict[str, list[Line]]) -> None:
    for camera, entry in {entry.clip.camera: entry for entry in entries}.items():
        width, height = Video(Path(entry.clip.file)).size if lines[camera] else (0, 0)
        for line in lines[camera]:
            if not line.is_in_view((width, height)):
                raise InputError(
                    f'The line "{line.name}" does not cross the view of camera "{camera}", which '
                    f"is {width} x {height}. Give its ends in those pixels."
                )


def _deleted(earlier: list[Entry], asked: list[Entry], source: Path) -> list[Entry]:
    """Returns the folder's earlier videos that are gone, and have not only been renamed."""
    present, root = {entry.footage for entry in asked}, Path(os.path.abspath(source))  # noqa: PTH100
    return [
        entry
        for entry in earlier
        if (file := Path(entry.clip.file)).is_relative_to(root)
        and not file.exists()
        and entry.footage not in present
    ]


def _check_videos(count: CameraCount, scans: dict[Entry, Scan]) -> None:
    for number, (earlier, later) in enumerate(pairwise(count.entries)):
        names = f"{earlier.clip.name} and {later.clip.name}"
        if scans[earlier].size != scans[later].size and (count.lines or count.regions):
            raise InputError(
                f'{names} differ in size, so the pixels of camera "{count.camera}" mean two '
                "things. Give each size a camera name of its own."
            )
        overlap = min(count.ends[number : number + 2]) - count.starts[number + 1]
        if later.clip.start is not None and overlap > _USUAL_OVERLAP_SECONDS:
            logger.warning(
                f"{names} overlap by {overlap:.0f} s. A vehicle in both is counted once. "
                "If they show different times, correct their starts."
            )


def _video_rows(
    clips: list[Clip], counts: list[CameraCount], repeats: dict[Entry, Entry], deleted: list[Entry]
) -> list[Row]:
    seconds = {
        entry.clip: round(end - start, 3)
        for count in counts
        for entry, start, end in zip(count.entries, count.starts, count.ends, strict=True)
    }
    statuses = dict.fromkeys(clips, "unreadable") | dict.fromkeys(seconds, "counted")
    statuses |= {e.clip: "counted, and since deleted" for e in deleted if e.clip in seconds}
    statuses |= {entry.clip: f"repeats {used.clip.name}" for entry, used in repeats.items()}
    return [
        {"video": clip.name, "camera": clip.camera}
        | {"start": None if clip.start is None else clip.spell(clip.start)}
        | {"seconds": seconds.get(clip), "status": status}
        for clip, status in statuses.items()
    ]


def _sighting_rows(
    counts: list[CameraCount], per_track: int, own: OwnColumns, known: str | None
) -> list[list[Any]]:
    """Lists each pass's best crops, below a header, with the column of known values if any."""
    header = ["path", "camera", "time", "track", "class", "direction"]
    rows: list[list[Any]] = [header + ([known] if known else [])]
    for count in counts:
        moving = [each for each in count.passes if each.moves]
        for each, row in zip(moving, with_own_columns(count.pass_rows(True), own), strict=True):
            vehicle, clip = each.vehicle, count.entries[each.vehicle.clip].clip
            labels = [row[name] for name in rows[0][3:]]
            rows += [
                [f"{SCANS}/{crop.file}", count.camera, clip.crop_time(crop.seconds), *labels]
                for crop in best_crops(vehicle.crops, per_track)
            ]
    return rows


def _set_aside(
    counts: list[CameraCount], crops: list[list[Any]], decisions: list[Decision]
) -> tuple[list[Decision], list[Row]]:
    """Takes the passes that are no vehicle out of `counts`. Returns the decisions, and those."""
    passes = {f"{SCANS}/{c.file}": p for n in counts for p in n.passes for c in p.vehicle.crops}
    decisions = on_listed_crops(decisions, passes, {row[0]: row[3] for row in crops[1:]})
    tracks, ignored = {passes[d.a].track for d in decisions if d.decision == "ignore"}, []
    for count in counts if tracks else ():
        ignored += [row for row in count.pass_rows(moving=True) if row["track"] in tracks]
        count.passes = [each for each in count.passes if each.track not in tracks]
    return decisions, ignored


def _write_table(folder: Path, name: str, rows: list[Row], own: OwnColumns) -> None:
    header = [*_COLUMNS[name].split(), *own]
    with atomic_file(folder / f"{name}.csv") as staging:
        write_rows(staging, [header, *([row[column] for column in header] for row in rows)])


def _draw(counts: list[CameraCount], folder: Path, annotate: bool) -> dict[str, Path]:
    pictures = {}
    for count, name in zip(counts, _file_names([count.camera for count in counts]), strict=True):
        pictures[count.camera] = folder / "cameras" / f"{name}.png"
        view = read_image(folder / SCANS / count.entries[0].folder / VIEW_FILE)
        draw_camera(view, count, pictures[count.camera])
        stems = _file_names([Path(entry.clip.name).stem for entry in count.entries])
        for clip, stem in enumerate(stems if annotate else ()):
            if Path(count.entries[clip].clip.file).exists():
                annotate_video(count, clip, folder / "annotated" / name / f"{stem}.mp4")
    return pictures


def _file_names(labels: list[str]) -> list[str]:
    """Returns a different, safe file name for each label, on any system."""
    names, taken = [], Counter[str]()
    for label in labels:
        name = re.sub(r"[^\w-]+", "_", label)[:60]
        taken[name.lower()] += 1
        names.append(name if taken[name.lower()] == 1 else f"{name} ({taken[name.lower()]})")
    return names

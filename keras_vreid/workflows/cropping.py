"""`vreid crop`: from video to crops and a manifest."""

import csv
import hashlib
import io
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keras_vreid.atomic import atomic_file
from keras_vreid.data.clocks import require_comparable
from keras_vreid.data.folder import MANIFEST_FILE
from keras_vreid.data.images import Pixels, read_image
from keras_vreid.data.text import FORMULA, read_text
from keras_vreid.data.times import read_time
from keras_vreid.data.writing import write_rows
from keras_vreid.errors import InputError
from keras_vreid.reports.sheets import captioned_tile, write_sheet
from keras_vreid.video.catalogue import Entry, merged
from keras_vreid.video.clips import CATALOGUE_FILE, Clip, require_starts
from keras_vreid.video.scans import Scan
from keras_vreid.workflows.scanning import Scanner, catalogue_in

_COLUMNS = ["path", "camera", "time", "track"]
# A manifest from version 0.3 goes on without these.
_LATER_COLUMNS = ["class", "stationary"]
_SHEET_TILES = 240


@dataclass(frozen=True)
class Cropped:
    """What one video gave. If the manifest had it already, as it is now, `is_new` is False.

    There is no file at `sheet` if the video gave no crops.
    """

    video: Path
    manifest: Path
    sheet: Path
    crops: int
    tracks: int
    is_new: bool


def crop(
    video: str | os.PathLike[str],
    boxes: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Cropped:
    """Cuts each vehicle's best crops from one video, and adds them to `out/sightings.csv`.

    Args:
        video: The file.
        boxes: Another tool's boxes. Without them, the detector finds the vehicles.
        out: A new folder, or one that earlier videos went to.
        **options: Those of `survey`, such as `camera`, `start` and `detector`.

    Returns:
        The `manifest`, the contact `sheet`, and how many `crops` and `tracks` there are.
    """
    if out is None:
        raise InputError("`out` must name a folder for the crops.")
    return crop_videos(video, out, boxes=boxes, **options)[0]


def crop_videos(
    table: str | os.PathLike[str],
    out: str | os.PathLike[str],
    **options: Any,
) -> list[Cropped]:
    """Cuts each vehicle's best crops from videos, and lists them in `out/sightings.csv`.

    A video that is there already is cut again only if it, its boxes or the settings have changed.
    Its new rows then replace the old.

    Args:
        table: A table of `video`, `camera` and `start`, a folder of videos, or one video.
        out: A new folder, or one that earlier videos went to.
        **options: Those of `survey`, such as `detector` and `per_track`.

    Returns:
        A result for each video, as from `crop`.
    """
    folder, scanner = Path(out), Scanner.of(options)
    clips = scanner.clips(table)
    # Reading the manifest refuses another command's, before anything is written beside it.
    is_old = not (folder / CATALOGUE_FILE).exists() and bool(_Manifest(folder / MANIFEST_FILE).rows)
    with catalogue_in(folder, "crop", is_earlier=is_old) as catalogue:
        manifest = _Manifest(folder / MANIFEST_FILE)
        asked = scanner.entries(clips, catalogue, Path(table).is_dir())
        require_starts([entry.clip for entry in asked])
        manifest.require_clock(asked[0].clip)
        # Version 0.3 kept no catalogue, so its videos are known by their folders alone.
        has_old = bool(manifest.rows.keys() - {entry.folder for entry in catalogue.entries})
        old = {e: name for e in asked if has_old and (name := _old_name(e.clip)) in manifest.rows}
        used, repeats = merged(catalogue.entries, [entry for entry in asked if entry not in old])
        before, current = set(catalogue.entries), set(asked).intersection(used)
        for gone in {entry.folder for entry in before} - {entry.folder for entry in used}:
            manifest.remove(gone)
        changed = scanner.scan_missing([entry for entry in used if entry in current], folder)
        times_before = {entry.folder: replace(entry.clip, name="", file="") for entry in before}
        for entry in (entry for entry in used if entry in current):
            is_same = times_before.get(entry.folder) == replace(entry.clip, name="", file="")
            is_listed = is_same and entry not in changed and entry.folder in manifest.rows
            if not is_listed and (rows := _rows_and_sheet(entry, folder)):
                manifest.put(entry.folder, rows)
                changed.add(entry)
        manifest.write()
        catalogue.entries = used
        catalogue.write(folder)
        catalogue.remove_other_scans(folder)

    results = []
    for entry in asked:
        name = old.get(entry) or repeats.get(entry, entry).folder
        rows, sheet = manifest.rows.get(name, []), folder / f"{name}.png"
        counts = len(rows), len({row[3] for row in rows})
        results.append(
            Cropped(Path(entry.clip.file), manifest.file, sheet, *counts, entry in changed)
        )
    return results


class _Manifest:
    """The manifest's cells by video folder, with any columns that the user has added."""

    def __init__(self, file: Path) -> None:
        self.file, self.header = file, _COLUMNS + _LATER_COLUMNS
        self.rows: dict[str, list[list[Any]]] = defaultdict(list)
        self._is_changed = not file.exists()
        if file.exists():
            self.header, *rows = [*csv.reader(io.StringIO(read_text(file)))] or [[]]
            if self.header[: len(_COLUMNS)] != _COLUMNS:
                raise InputError(
                    f"{file} must start with the columns {','.join(_COLUMNS)}. "
                    "Choose another folder."
                )
            for row in filter(any, rows):
                cells = [c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in row]
                self.rows[row[0].partition("/")[0]].append(cells + [""] * (4 - len(cells)))
        has_later = self.header[len(_COLUMNS) :][: len(_LATER_COLUMNS)] == _LATER_COLUMNS
        self._ours = len(_COLUMNS) + has_later * len(_LATER_COLUMNS)

    def require_clock(self, clip: Clip) -> None:
        times = (row[2] for rows in self.rows.values() for row in rows if row[2])
        if clip.start is not None and (first := next(times, None)):
            clock = read_time(first, f"time in {self.file}")[1]
            require_comparable((clock, str(self.file)), (clip.clock, "`start`"))

    def put(self, folder: str, rows: list[list[Any]]) -> None:
        added = {row[0]: row[self._ours :] for row in self.rows.get(folder, [])}
        self.rows[folder] = [[*row[: self._ours], *added.get(row[0], [])] for row in rows]
        self._is_changed = True

    def remove(self, folder: str) -> None:
        if any(any(row[self._ours :]) for row in self.rows.pop(folder, [])):
            raise InputError(
                f"New crops would replace those of {folder}, whose rows in {self.file} have values "
                "of your own. Delete those rows first, or choose another folder."
            )
        self._is_changed = True

    def write(self) -> None:
        if self._is_changed:
            with atomic_file(self.file) as staging:
                write_rows(
                    staging, [self.header, *(r for rows in self.rows.values() for r in rows)]
                )


def _rows_and_sheet(entry: Entry, folder: Path) -> list[list[Any]]:
    """Draws the video's contact sheet, and returns its rows for the manifest."""
    clip, name = entry.clip, entry.folder
    passes = enumerate(Scan.read(folder / name).passes(), start=1)
    rows: list[list[Any]] = []
    tiles: list[Pixels] = []
    for number, each in passes:
        labels = f"{name}-{number}", each.vehicle_class, "no" if each.moves else "yes"
        for crop in each.crops:
            time = clip.crop_time((clip.start or 0) + crop.seconds)
            rows.append([f"{name}/{crop.file}", clip.camera, time, *labels])
            if len(tiles) < _SHEET_TILES:
                pixels = read_image(folder / name / crop.file)
                tiles.append(captioned_tile(pixels, f"{number}: {crop.seconds:.1f} s"))
    if tiles:
        write_sheet(tiles, folder / f"{name}.png", columns=12)
    return rows


def _old_name(clip: Clip) -> str:
    with Path(clip.file).open("rb") as stream:
        facts = Path(clip.file).stat().st_size, clip.camera, clip.start
        identity = stream.read(1 << 20) + repr(facts).encode()
    return f"video-{hashlib.sha256(identity).hexdigest()[:10]}"

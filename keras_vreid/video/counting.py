"""One camera's passes, crossings and counts, from the scans of its videos."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from keras_vreid.data.clocks import DAY
from keras_vreid.video.boxes import lower_middles
from keras_vreid.video.catalogue import Entry
from keras_vreid.video.clips import Clip
from keras_vreid.video.crossings import Crossing, Line, crossings_of
from keras_vreid.video.lines import Region
from keras_vreid.video.mending import parts_of_passes
from keras_vreid.video.passes import Pass, joined
from keras_vreid.video.scans import Scan

Row = dict[str, Any]


@dataclass(frozen=True)
class Counted:
    """A pass, under a name that stays the same as videos are added. Crops' files have folders."""

    track: str
    vehicle: Pass
    moves: bool
    crossings: list[Crossing]


class CameraCount:
    """Mends one camera's passes across its videos, and counts them.

    Attributes:
        entries: Its videos, in order of time. `starts` and `ends` are theirs.
        passes: All outside the regions, in order of time, with those that never move.
    """

    def __init__(
        self, scans: dict[Entry, Scan], lines: list[Line], regions: list[Region], interval: float
    ) -> None:
        self.entries = sorted(scans, key=lambda entry: (entry.clip.start or 0, entry.clip.name))
        self.camera, self.size = self.entries[0].clip.camera, scans[self.entries[0]].size
        self.lines, self.regions, self._interval = lines, regions, interval
        self._is_timed = self.entries[0].clip.start is not None
        self.starts = [entry.clip.start or 0.0 for entry in self.entries]
        self.ends = [s + scans[e].seconds for s, e in zip(self.starts, self.entries, strict=True)]
        names, parts = [], []
        for clip, entry in enumerate(self.entries):
            for number, part in enumerate(scans[entry].passes(self.starts[clip], clip), start=1):
                crops = [crop._replace(file=f"{entry.folder}/{crop.file}") for crop in part.crops]
                names.append(f"{entry.folder}-{number}")
                parts.append(replace(part, crops=crops))
        groups = [[number] for number in range(len(parts))]
        if self._is_timed:
            groups = parts_of_passes(parts, across_clips=True)
        found = (self._count(names[group[0]], [parts[n] for n in group]) for group in groups)
        self.passes = [each for each in found if each]

    def clip_at(self, seconds: float, vehicle: Pass) -> int:
        """Returns the number of the video that shows a pass at this time."""
        if not self._is_timed or seconds < self.ends[vehicle.clip]:
            return vehicle.clip
        return bisect_right(self.starts, seconds) - 1

    def events_of(self, each: Counted) -> list[Crossing]:
        """Returns what is counted of a pass: its crossings or, with no lines, its middle."""
        if self.lines or not each.moves:
            return each.crossings
        middle = each.vehicle.path[len(each.vehicle.path) // 2]
        return [Crossing(float(middle[0]), "", each.vehicle.direction, *lower_middles(middle[1:]))]

    def pass_rows(self, moving: bool) -> list[Row]:
        rows = []
        for each in (each for each in self.passes if each.moves == moving):
            vehicle, clip = each.vehicle, self._clip(each.vehicle.first, each.vehicle)
            x, y = np.median(lower_middles(vehicle.path[:, 1:]), axis=0).round().astype(int)
            rows.append(
                {"video": clip.name, "camera": self.camera, "track": each.track}
                | {"class": vehicle.vehicle_class}
                | ({"direction": vehicle.direction} if moving else {"x": int(x), "y": int(y)})
                | {"first_time": clip.spell(vehicle.first), "last_time": clip.spell(vehicle.last)}
                | {"score": round(vehicle.score, 3)}
                | {"given_track": " ".join(map(str, vehicle.given_ids))}
            )
        return rows

    def crossing_rows(self) -> list[Row]:
        rows = []
        events = [(crossing, each) for each in self.passes for crossing in each.crossings]
        for crossing, each in sorted(events, key=lambda event: event[0]):
            clip = self._clip(crossing.seconds, each.vehicle)
            rows.append(
                {"video": clip.name, "camera": self.camera, "line": crossing.line}
                | {"direction": crossing.direction, "class": each.vehicle.vehicle_class}
                | {"time": clip.spell(crossing.seconds), "track": each.track}
            )
        return rows if self._is_timed else sorted(rows, key=lambda row: row["video"])

    def count_rows(self) -> list[Row]:
        """Counts by line, direction, class and interval. With no footage, the count is empty."""
        counts: Counter[tuple[float, str, str, str]] = Counter()
        for each in self.passes:
            for seconds, line, direction, *_ in self.events_of(each):
                began = self._interval_start(seconds, self._clip(seconds, each.vehicle))
                counts[began, line, direction, each.vehicle.vehicle_class] += 1
        ways = [(line.name, way) for line in self.lines for way in sorted(line.directions)]
        ways = ways or sorted({key[1:3] for key in counts}) or [("", "")]
        classes = sorted({key[3] for key in counts}) or [""]
        return [
            {"camera": self.camera, "line": line, "direction": direction, "class": kind}
            | {"start": clip.spell(began), "end": clip.spell(began + self._interval)}
            | {"count": counts[began, line, direction, kind] or (0 if seconds else None)}
            | {"footage_seconds": round(seconds, 1)}
            for began, (seconds, clip) in sorted(self._footage().items())
            for (line, direction), kind in product(ways, classes)
        ]

    def _count(self, name: str, parts: list[Pass]) -> Counted | None:
        whole = joined(parts)
        outside = whole.path[self._is_outside(lower_middles(whole.path[:, 1:]))]
        if not len(outside):
            return None
        vehicle = replace(whole, path=outside)
        if not vehicle.moves:
            return None if whole.moves else Counted(name, vehicle, False, [])
        crossings = [each for line in self.lines for each in crossings_of(whole, line)]
        kept = [c for c in crossings if self._is_outside(np.array([[c.x, c.y]]))[0]]
        return Counted(name, vehicle, True, kept)

    def _is_outside(self, points: np.ndarray) -> np.ndarray:
        # A box at the frame's edge ends on it, and a region drawn to that edge must hold it.
        points = points.clip(1, np.subtract(self.size, 1.5))
        return ~np.any([np.zeros(len(points), bool), *(r.holds(points) for r in self.regions)], 0)

    def _clip(self, seconds: float, vehicle: Pass) -> Clip:
        return self.entries[self.clip_at(seconds, vehicle)].clip

    def _interval_start(self, seconds: float, clip: Clip) -> float:
        """Intervals follow the wall clock, so that quarters start on the hour in any zone."""
        return (seconds + clip.utc_offset) // self._interval * self._interval - clip.utc_offset

    def _footage(self) -> dict[float, tuple[float, Clip]]:
        """Returns the seconds of video in each interval, and a clip that has its clock."""
        footage: dict[float, tuple[float, Clip]] = {}
        covered_until = -np.inf
        for entry, start, end in zip(self.entries, self.starts, self.ends, strict=True):
            # A gap of up to a day is listed, as intervals with no footage.
            since = covered_until if 0 < start - covered_until <= DAY else start
            start = max(start, covered_until) if self._is_timed else start
            first = self._interval_start(since, entry.clip)
            for began in np.arange(first, end, self._interval).tolist():
                seconds = max(0.0, min(end, began + self._interval) - max(start, began))
                before, clip = footage.get(began, (0.0, entry.clip))
                footage[began] = before + seconds, clip
            covered_until = max(covered_until, end)
        return footage

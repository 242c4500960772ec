"""Reads count lines, and regions to leave out."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_vreid.data.labels import tidy_label
from keras_vreid.data.table import read_table
from keras_vreid.errors import InputError
from keras_vreid.video.boxes import Numbers
from keras_vreid.video.crossings import Line

# Rows with no camera are for every camera.
EVERY_CAMERA = ""

_CAMERA = "camera cam cameraid cameraname"


class Region(NamedTuple):
    """A polygon in pixels, as rows of x and y."""

    name: str
    corners: Numbers

    def holds(self, points: Numbers) -> np.ndarray:
        """Says of each point whether a ray from it leaves the polygon an odd number of times."""
        x, y = points[:, :1], points[:, 1:]
        (x1, y1), (x2, y2) = self.corners.T, np.roll(self.corners, 1, axis=0).T
        is_left = (x - x1) * (y2 - y1) < (x2 - x1) * (y - y1)
        return (((y1 > y) != (y2 > y)) & (is_left == (y2 > y1))).sum(axis=1) % 2 == 1


def read_lines(file: str | os.PathLike[str]) -> dict[str, list[Line]]:
    """Reads a table of `camera`, `line`, `x1`, `y1`, `x2` and `y2`, by camera."""
    lines: dict[str, list[Line]] = defaultdict(list)
    for place, camera, name, ends in _read_shapes(Path(file), "line", ["x1", "y1", "x2", "y2"]):
        if ends[:2] == ends[2:]:
            raise InputError(f"{place}: the line's two ends are the same point.")
        if name in (line.name for line in lines[camera]):
            raise InputError(f'{place}: the camera already has a line "{name}". Name each one.')
        lines[camera].append(Line(name, *ends))
    return dict(lines)


def read_regions(file: str | os.PathLike[str]) -> dict[str, list[Region]]:
    """Reads a table of `camera`, `region`, `x` and `y`. Two points are a rectangle's corners."""
    points = defaultdict(list)
    for _, camera, name, point in _read_shapes(Path(file), "region", ["x", "y"]):
        points[camera, name].append(point)
    regions = defaultdict(list)
    for (camera, name), corners in points.items():
        if len(corners) == 1:
            raise InputError(f'{file}: the region "{name}" has one point. Give a row for each.')
        if len(corners) == 2:
            (x1, y1), (x2, y2) = corners
            corners = [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]
        regions[camera].append(Region(name, np.array(corners)))
    return dict(regions)


def _read_shapes(file: Path, kind: str, axes: list[str]) -> list[tuple[str, str, str, list[float]]]:
    """Returns each row's place for messages, its camera, its name and its coordinates."""
    headers = {axis: axis for axis in axes} | {"camera": _CAMERA, kind: f"{kind} {kind}name name"}
    cells, rows = read_table(file, headers, required=len(axes))
    shapes = []
    for index, row in enumerate(rows):
        try:
            numbers = [float(cells[axis][index].replace(",", ".")) for axis in axes]
        except ValueError:
            numbers = [np.nan]
        if not np.isfinite(numbers).all():
            raise InputError(f"{file}, row {row}: {', '.join(axes)} must be numbers of pixels.")
        camera, name = (tidy_label(cells[c][index]) if c in cells else "" for c in ("camera", kind))
        shapes.append((f"{file}, row {row}", camera, name or kind, numbers))
    return shapes

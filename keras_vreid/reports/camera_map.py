"""Lays out a map of cameras and routes, for a page or a plot to draw. Units are pixels."""

import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

Points = NDArray[np.float64]

FONT_SIZE, LINE_HEIGHT, RADIUS = 13, 15, 10

_NEIGHBOURS_SHOWN = 2
_MARGIN, _BULGE, _HEAD = 70, 30, 11
_NAME_WIDTH, _NAME_LINES = 16, 3
_AROUND = [(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)]
# The points of an arrow's curve, and those at which its label is tried.
_ALONG = np.linspace(0, 1, 13)[:, None]
_LABEL_POINTS = [6, 5, 7, 4, 8, 3, 9]


class Flow(NamedTuple):
    """Traffic in one direction between two cameras, and its typical travel time."""

    origin: str
    destination: str
    trips: float
    seconds: float


class Arrow(NamedTuple):
    """A flow as drawn: the points of its curve, the corners of its head, and its width."""

    flow: Flow
    curve: Points
    head: Points
    width: float


class Label(NamedTuple):
    """Lines of text around a centre: a camera's name, or a travel time."""

    x: float
    y: float
    lines: list[str]
    is_name: bool


@dataclass(frozen=True)
class CameraMap:
    """No label covers another label or a camera.

    Attributes:
        size: The width and height.
        places: Each camera's centre.
        arrows: One for each direction that is shown.
        labels: The names and travel times that have room.
        numbers: A number to write on each camera whose name has no room, and to list in a key.
    """

    size: tuple[int, int]
    places: dict[str, Points]
    arrows: list[Arrow]
    labels: list[Label]
    numbers: dict[str, int]


def camera_map(cameras: list[str], flows: Iterable[Flow]) -> CameraMap:
    """Shows each camera's busiest routes, both ways. Cameras lie closer where travel is quicker."""
    shown = _busiest(flows)
    width = int(np.clip(190 * len(cameras) ** 0.5, 620, 2200))
    room = np.array([width, 0.72 * width]) - 2 * _MARGIN
    points = _filling(room, _layout(cameras, shown))
    size = width, int(np.ptp(points[:, 1])) + 2 * _MARGIN
    places = dict(zip(cameras, points + np.divide(size, 2), strict=True))
    most = max((flow.trips for flow in shown), default=1)
    arrows = [_arrow(flow, places, 1 + 4 * flow.trips / most) for flow in shown]

    labeller, numbers = _Labeller(size, places.values(), arrows), dict[str, int]()
    for camera, centre in places.items():
        if not labeller.add_name(camera, centre):
            numbers[camera] = len(numbers) + 1
    for arrow in arrows:
        labeller.add([duration(arrow.flow.seconds)], arrow.curve[_LABEL_POINTS], is_name=False)
    return CameraMap(size, places, arrows, labeller.labels, numbers)


def duration(seconds: float, like: float | None = None) -> str:
    """Spells a length of time, as in "45 s" or "3.1 min", in the unit that suits it or `like`."""
    if (size := seconds if like is None else like) < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if size < 7200 else f"{seconds / 3600:.1f} h"


def _busiest(flows: Iterable[Flow]) -> list[Flow]:
    shown, met, is_shown = [], Counter[str](), dict[frozenset[str], bool]()
    for flow in sorted(flows, key=lambda flow: -flow.trips):
        if len(ends := frozenset(flow[:2])) < 2:
            continue
        if ends not in is_shown:
            is_shown[ends] = min(met[camera] for camera in ends) < _NEIGHBOURS_SHOWN
            met.update(ends)
        if is_shown[ends]:
            shown.append(flow)
    return shown


def _layout(cameras: list[str], flows: list[Flow]) -> Points:
    """Places the cameras by stress majorization, from classical scaling's start."""
    if len(cameras) < 2:
        return np.zeros((len(cameras), 2))
    number, lengths = {name: n for n, name in enumerate(cameras)}, np.zeros((len(cameras),) * 2)
    for flow in flows:
        # The root keeps cameras that are seconds apart from overlapping.
        lengths[number[flow.origin], number[flow.destination]] = (max(flow.seconds, 0) + 5) ** 0.4
    wanted = shortest_path(lengths, directed=False)
    wanted[np.isinf(wanted)] = max(1, wanted[np.isfinite(wanted)].max() / 2, 1.5 * lengths.max())
    centring = np.eye(len(cameras)) - 1 / len(cameras)
    values, vectors = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    points = vectors[:, -2:][:, ::-1] * np.sqrt(np.abs(values[-2:][::-1]))
    points += np.random.default_rng(0).normal(0, 0.1, points.shape)
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    for _ in range(200):
        pushes = weights * wanted / (cdist(points, points) + 1e-9)
        moved = (weights - pushes) @ points + pushes.sum(axis=1, keepdims=True) * points
        points = (points + moved / weights.sum(axis=1, keepdims=True)) / 2
    return points


def _filling(room: Points, points: Points) -> Points:
    """Centres the points, and turns them to the angle at which they can be drawn largest."""

    def scale(turned: Points) -> float:
        return (room / np.maximum(np.ptp(turned, axis=0), 1e-9)).min()

    angles = np.linspace(0, np.pi, 36, endpoint=False)
    turns = ([[c, s], [-s, c]] for c, s in zip(np.cos(angles), np.sin(angles), strict=True))
    best = max((points @ turn for turn in turns), key=scale)
    return (best - (best.min(axis=0) + best.max(axis=0)) / 2) * scale(best)


def _arrow(flow: Flow, places: dict[str, Points], width: float) -> Arrow:
    """Bends to its own right, so that the two directions of a road lie apart."""

    def unit(vector: Points) -> Points:
        return vector / (np.hypot(*vector) + 1e-9)

    def right_of(vector: Points) -> Points:
        return unit(vector)[::-1] * (-1, 1)

    start, end = places[flow.origin], places[flow.destination]
    bend = (start + end) / 2 + min(_BULGE, np.hypot(*end - start) / 4) * right_of(end - start)
    heading = unit(end - bend)
    start, tip = start + (RADIUS + 2) * unit(bend - start), end - (RADIUS + 2) * heading
    base, wing = tip - _HEAD * heading, (3 + width / 2) * right_of(heading)
    curve = (1 - _ALONG) ** 2 * start + 2 * _ALONG * (1 - _ALONG) * bend + _ALONG**2 * base
    return Arrow(flow, curve, np.array([tip, base + wing, base - wing]), width)


def _half_size(lines: list[str]) -> Points:
    """Errs on the large side, as the reader's font is not known."""

    def ems(letter: str) -> float:
        if letter in "MWmw@%&#" or unicodedata.east_asian_width(letter) != "Na":
            return 1.1
        return 0.48 if letter in " .,'fijlrtI" else 0.85 if letter.isupper() else 0.72

    width = FONT_SIZE * max(sum(map(ems, line)) for line in lines)
    return np.array([width, LINE_HEIGHT * len(lines) + 2]) / 2


class _Labeller:
    """Puts each label at the first of its spots that is free."""

    def __init__(self, size: tuple[int, int], cameras: Iterable[Points], arrows: list[Arrow]):
        self.labels: list[Label] = []
        self._size, self._cameras = size, np.array(list(cameras))
        self._centres = self._cameras
        self._halves = np.full_like(self._centres, RADIUS)
        self._roads = np.reshape([[*arrow.curve, *arrow.head] for arrow in arrows], (-1, 2))

    def add_name(self, name: str, centre: Points) -> bool:
        lines = textwrap.wrap(name, _NAME_WIDTH)
        if not 0 < len(lines) <= _NAME_LINES:
            return False
        half = _half_size(lines)
        spots = centre + _AROUND * (half + RADIUS + 2)
        near = self._roads[(np.abs(self._roads - centre) < 2 * (half + RADIUS + 2)).all(axis=1)]
        covered = (np.abs(spots[:, None] - near) < half + 2).all(axis=2).sum(axis=1)
        # A name beside two cameras could be either's.
        beside = (
            (np.abs(spots[:, None] - self._cameras) < half + 3 * RADIUS).all(axis=2).sum(axis=1)
        )
        return self.add(lines, spots[np.lexsort((covered, beside))], is_name=True)

    def add(self, lines: list[str], spots: Points, is_name: bool) -> bool:
        half = _half_size(lines)
        for spot in spots.clip(half, self._size - half):
            if not (np.abs(spot - self._centres) < half + self._halves).all(axis=1).any():
                self._centres = np.vstack([self._centres, spot])
                self._halves = np.vstack([self._halves, half])
                self.labels.append(Label(spot[0], spot[1], lines, is_name))
                return True
        return False

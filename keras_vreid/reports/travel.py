"""Draws what a spatio-temporal model has learned.

A large site has hundreds of panels and labels. Matplotlib spends tens of milliseconds on each
set of axes, so these figures have none: they are collections and text, placed in pixels.
"""

import textwrap
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from keras_vreid.atomic import atomic_file
from keras_vreid.matching.gaps import GapBins
from keras_vreid.matching.routes import Route
from keras_vreid.reports.camera_map import (
    FONT_SIZE,
    LINE_HEIGHT,
    RADIUS,
    Flow,
    camera_map,
    duration,
)

_TICKS = {60: "1 min", 600: "10 min", 3600: "1 h", 86_400: "1 d", 2_592_000: "30 d"}
_FEWEST_TRIPS_BACK = 3
_PANEL, _PANEL_GAP, _TITLE_LETTERS = np.array([380, 130]), np.array([44, 62]), 44
_BLUE, _PALE, _GREY = "#1f4e8c", "#8fa9cf", "#525c69"


def plot_camera_graph(cameras: list[str], routes: list[Route], bins: GapBins, file: Path) -> None:
    """Draws each camera's busiest routes, with an arrow and a time for each direction."""
    drawn = camera_map(cameras, [flow for route in routes for flow in _flows(route, bins)])
    width, height = drawn.size
    # The no-break space keeps each number with its name.
    entries = ",   ".join(f"{number}:\u00a0{name}" for name, number in drawn.numbers.items())
    key = textwrap.wrap(entries, width // 9)
    canvas = _Canvas(width, height + LINE_HEIGHT * (len(key) + 1), above=30)
    title = "Each camera's busiest routes, with typical travel times"
    canvas.text(width / 2, -10, title if routes else "The times show no pattern of travel", size=16)
    widths = [arrow.width for arrow in drawn.arrows]
    canvas.add(LineCollection([arrow.curve for arrow in drawn.arrows], color=_PALE, lw=widths))
    canvas.add(PolyCollection([arrow.head for arrow in drawn.arrows], color=_PALE, lw=0))
    angles = np.linspace(0, 2 * np.pi, 32)
    circle = RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    canvas.add(PolyCollection([circle + at for at in drawn.places.values()], color=_BLUE, lw=0))
    for name, number in drawn.numbers.items():
        x, y = drawn.places[name]
        canvas.text(x, y, str(number), color="white", size=10)
    backing = {"fc": "white", "ec": "none", "pad": 0.5, "alpha": 0.85}
    for x, y, lines, is_name in drawn.labels:
        style = {"weight": "bold"} if is_name else {"color": _GREY, "bbox": backing}
        canvas.text(x, y, "\n".join(lines), **style)
    canvas.text(10, height, "\n".join(key), ha="left", va="top", size=12, linespacing=1.15)
    canvas.save(file)


def plot_travel_times(routes: list[Route], bins: GapBins, file: Path) -> None:
    """Draws a histogram for each route. Trips in the other direction lie to the left."""
    columns, step = min(4, len(routes)), _PANEL + _PANEL_GAP
    width, height = step * (columns, -(-len(routes) // columns)) + (30, 60)
    canvas = _Canvas(width, height)
    edges = np.linspace(0, _PANEL[0], len(bins) + 1)
    ticks = {0.0: "0"} | {
        sign * seconds: name
        for seconds, name in _TICKS.items()
        for sign in (-1, 1)
        if seconds <= bins.edges[-1]
    }
    tick_places = np.interp(list(ticks), bins.edges, edges)
    bars, grid = [], []
    for number, route in enumerate(routes):
        left, top = step * (number % columns, number // columns) + (50, 50)
        bottom, peak = top + _PANEL[1], route.by_gap.max()
        heights = np.pad(np.repeat(route.by_gap / peak, 2), 1)
        bars.append(np.column_stack([left + np.repeat(edges, 2), bottom - _PANEL[1] * heights]))
        grid += [[(left + x, top), (left + x, bottom + 4)] for x in tick_places]
        grid += [[(left, y), (left + _PANEL[0], y)] for y in (top, bottom)]
        title = f"{route.origin} to {route.destination}: {duration(route.typical_seconds)}"
        lines = textwrap.wrap(title, max(_TITLE_LETTERS, len(title) // 2))
        size = 14 * min(1, _TITLE_LETTERS / max(map(len, lines)))
        canvas.text(left + _PANEL[0] / 2, top - 5, "\n".join(lines), va="bottom", size=size)
        canvas.text(left - 4, top, f"{peak:.{int(peak < 10)}f}", ha="right", color=_GREY, size=11)
        # A column's panels share their time axis.
        if number + columns >= len(routes):
            for x, name in zip(tick_places, ticks.values(), strict=True):
                style = {"color": _GREY, "size": 10, "rotation": 45, "va": "top"}
                canvas.text(left + x, bottom + 5, name, **style)
    canvas.add(LineCollection(grid, color="#d5dae1", lw=1))
    canvas.add(PolyCollection(bars, color=_BLUE, lw=0))
    canvas.text(width / 2, height - 14, "Travel time; left of 0 is the other direction")
    canvas.text(12, height / 2, "Matches beyond chance", rotation=90)
    canvas.save(file)


def _flows(route: Route, bins: GapBins) -> list[Flow]:
    back = route.by_gap[: bins.side][::-1]
    flows = [Flow(route.origin, route.destination, route.trips - back.sum(), route.typical_seconds)]
    if back.sum() >= _FEWEST_TRIPS_BACK:
        below = np.concatenate([[0], np.cumsum(back)])
        median = float(np.interp(below[-1] / 2, below, bins.edges[bins.side + 1 :]))
        flows.append(Flow(route.destination, route.origin, below[-1], median))
    return flows


class _Canvas:
    """A figure in pixels, counted from the top left, with a strip `above` for a title."""

    def __init__(self, width: float, height: float, above: int = 0) -> None:
        # At 72 dots an inch, a point is a pixel.
        self._figure = Figure((width / 72, (height + above) / 72), dpi=72)
        self._pixels = Affine2D().scale(1, -1).translate(0, height)

    def add(self, collection: LineCollection | PolyCollection) -> None:
        collection.set(transform=self._pixels, zorder=1)
        self._figure.add_artist(collection)

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"ha": "center", "va": "center", "size": FONT_SIZE, **style}
        # Matplotlib would read a name between dollar signs as a formula.
        self._figure.text(x, y, text, transform=self._pixels, parse_math=False, **style)

    def save(self, file: Path) -> None:
        canvas = FigureCanvasAgg(self._figure)
        canvas.draw()
        # OpenCV encodes a PNG several times faster than `savefig` does.
        pixels = cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
        with atomic_file(file) as staging:
            staging.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())

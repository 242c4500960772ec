"""Draws what a spatio-temporal model has learned."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

from keras_vreid.matching.gaps import GapBins
from keras_vreid.matching.routes import Route
from keras_vreid.reports.plots import save_figure

_ROUTES_FROM_A_CAMERA = 2
_MOST_LABELLED_ROUTES = 40
_TICKS = {60: "1m", 600: "10m", 3600: "1h", 86_400: "1d", 2_592_000: "30d"}


def camera_map(cameras: list[str], routes: list[Route]) -> tuple[list[Route], dict[str, Any]]:
    """Returns each camera's busiest routes, and its place. `routes` come busiest first."""
    drawn, met = [], Counter[str]()
    for route in routes:
        if min(met[route.origin], met[route.destination]) < _ROUTES_FROM_A_CAMERA:
            drawn.append(route)
        met.update((route.origin, route.destination))
    return drawn, dict(zip(cameras, _layout(cameras, drawn), strict=True))


def plot_camera_graph(cameras: list[str], routes: list[Route], file: Path) -> None:
    """Draws each camera's busiest routes. Cameras lie closer where travel is quicker."""
    drawn, place = camera_map(cameras, routes)
    side = min(20, 4 + 1.2 * len(cameras) ** 0.5)
    figure = Figure((side, 0.8 * side), layout="constrained")
    axes = figure.subplots()
    for route in drawn:
        start, end = place[route.origin], place[route.destination]
        width = 0.7 + 4 * route.trips / routes[0].trips
        arrow = {"arrowstyle": "-|>", "lw": width, "color": "#7f9cc4", "shrinkA": 16, "shrinkB": 16}
        axes.annotate("", end, start, arrowprops=arrow, zorder=1)
        if len(drawn) <= _MOST_LABELLED_ROUTES:
            box = {"fc": "white", "ec": "none", "pad": 1}
            axes.text(
                *(start + end) / 2,
                duration(route.typical_seconds),
                size=8,
                ha="center",
                va="center",
                bbox=box,
            )  # type: ignore[call-arg]
    for camera, (x, y) in place.items():
        box = {"boxstyle": "round", "fc": "#1f4e8c", "ec": "none"}
        axes.text(x, y, camera, color="white", ha="center", va="center", bbox=box, parse_math=False)
    axes.plot(*np.transpose(list(place.values())), alpha=0)
    axes.margins(0.1)
    axes.axis("off")
    found = "Each camera's busiest routes, with typical travel times"
    axes.set_title(found if routes else "The times show no pattern of travel")
    save_figure(figure, file)


def plot_travel_times(routes: list[Route], bins: GapBins, file: Path) -> None:
    """Draws a histogram for each route. Trips in the other direction lie to the left."""
    columns = min(4, len(routes))
    rows = -(-len(routes) // columns)
    height = 2.0 * rows + 0.6
    figure = Figure((3.6 * columns + 0.6, height))
    figure.subplots_adjust(0.2 / columns, 0.7 / height, 0.98, 1 - 0.35 / height, 0.2, 0.6)
    centres = (bins.edges[1:] + bins.edges[:-1]) / 2
    places = np.arange(len(bins))
    for number, route in enumerate(routes, start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.stairs(route.by_gap, np.arange(len(bins) + 1) - 0.5, fill=True)
        ticks = {
            sign * s: f"{'-' * (sign < 0)}{name}" for s, name in _TICKS.items() for sign in (-1, 1)
        }
        shown = {0: "0"} | {s: name for s, name in ticks.items() if abs(s) <= centres[-1]}
        axes.set_xticks(np.interp(list(shown), centres, places), list(shown.values()), size=7)
        title = f"{route.origin} to {route.destination}: {duration(route.typical_seconds)}"
        axes.set_title(title, size=10, parse_math=False)
    figure.supxlabel("Travel time; negative is the other direction", size=10)
    figure.supylabel("Matches beyond chance", size=10)
    save_figure(figure, file)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _layout(cameras: list[str], routes: list[Route]) -> NDArray[np.float64]:
    """Places the cameras by stress majorization, from classical scaling's start."""
    number, lengths = {name: n for n, name in enumerate(cameras)}, np.zeros((len(cameras),) * 2)
    for route in routes:
        # The root keeps cameras that are seconds apart from overlapping.
        lengths[number[route.origin], number[route.destination]] = (
            route.typical_seconds + 5
        ) ** 0.4
    wanted = shortest_path(lengths, directed=False)
    wanted[np.isinf(wanted)] = max(1, wanted[np.isfinite(wanted)].max())
    centring = np.eye(len(cameras)) - 1 / len(cameras)
    values, vectors = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    points = vectors[:, -2:][:, ::-1] * np.sqrt(np.abs(values[-2:][::-1]))
    points += np.random.default_rng(0).normal(0, 0.1, points.shape)
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)[..., None]
    for _ in range(200):
        offsets = points[:, None] - points
        pushes = (
            wanted[..., None] * offsets / (np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9)
        )
        points = (points + (weights * (points + pushes)).sum(axis=1) / weights.sum(axis=1)) / 2
    return points

"""A camera's view with a pixel grid, its count lines and its trajectories."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from keras_vreid.atomic import atomic_file
from keras_vreid.data.images import Pixels
from keras_vreid.video.boxes import lower_middles
from keras_vreid.video.counting import CameraCount

COLOURS = {"down": "#00e5ff", "up": "#ff9d00", "left": "#ff5cf0", "right": "#7dff4d"}

_MOST_TRAJECTORIES = 300
_LABEL = {"boxstyle": "round,pad=0.25", "facecolor": "black", "alpha": 0.7, "linewidth": 0}


def draw_camera(view: Pixels, count: CameraCount, file: Path) -> None:
    """Writes a PNG file from which a user can choose lines, and check them."""
    width, height = count.size
    figure = Figure((10, min(14, 9.4 * height / width + 1.1)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(view, extent=(0, width, height, 0))
    moving = [each.vehicle for each in count.passes if each.moves]
    shown = moving[:: -(-len(moving) // _MOST_TRAJECTORIES) or 1]
    for direction, colour in COLOURS.items():
        if paths := [lower_middles(p.path[:, 1:]) for p in shown if p.direction == direction]:
            total = sum(each.direction == direction for each in moving)
            label = f"{total} going {direction}"
            alpha = 0.9 if len(shown) < 50 else 0.5
            axes.add_collection(
                LineCollection(paths, colors=colour, lw=1, alpha=alpha, label=label)
            )
    if still := [each.vehicle.path[0, 1:] for each in count.passes if not each.moves]:
        label = f"{len(still)} that never moved"
        axes.plot(*lower_middles(np.array(still)).T, "x", color="#ff4040", ms=4, label=label)
    for region in count.regions:
        axes.add_patch(Polygon(region.corners, facecolor="#00000060", edgecolor="w", hatch="//"))
    for line in count.lines:
        ways = [c.direction for p in count.passes for c in p.crossings if c.line == line.name]
        text = f"{line.name}: " + ", ".join(f"{ways.count(way)} {way}" for way in line.directions)
        axes.plot([line.x1, line.x2], [line.y1, line.y2], "o-", color="yellow", lw=2.5)
        middle = np.clip([(line.x1 + line.x2) / 2, (line.y1 + line.y2) / 2], 0, count.size)
        style = {"color": "yellow", "ha": "center", "bbox": _LABEL, "parse_math": False}
        axes.annotate(text, middle, (0, 10), textcoords="offset points", **style)  # type: ignore[arg-type]
    axes.set(xlim=(0, width), ylim=(height, 0), xlabel="x (pixels)", ylabel="y (pixels)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(20, steps=[1, 2, 5, 10], integer=True))
    axes.grid(color="white", alpha=0.35, lw=0.6)
    axes.set_title(f"{count.camera}: the path of each box's lower middle", parse_math=False)
    if count.passes:
        figure.legend(loc="outside lower center", ncols=5, facecolor="0.2", labelcolor="white")
    with atomic_file(file) as staging:
        figure.savefig(staging, dpi=110, pil_kwargs={"compress_level": 1})

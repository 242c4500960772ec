"""Plots, drawn without a screen."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from keras_vreid.atomic import atomic_file, is_marked, output_file, require_suffix
from keras_vreid.matching.scores import Scores

# In each file's metadata, by which a command knows its own earlier output.
CMC_TITLE, EXPLANATION_TITLE = "keras-vreid CMC curves", "keras-vreid explanation of a match"


def plot_history(history: list[dict[str, Any]], file: str | Path) -> None:
    """Draws each network's loss by epoch and, if it was validated, its mAP."""
    panels = {"loss": ("Training loss", 1), "val_mAP": ("Validation mAP (%)", 100)}
    shown = [name for name in panels if name == "loss" or any(name in row for row in history)]
    networks = list(dict.fromkeys(row["network"] for row in history))
    figure = Figure((5 * len(shown), 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        title, scale = panels[name]
        for network in networks:
            rows = [row for row in history if row["network"] == network]
            values = [scale * row[name] for row in rows]
            axes.plot([row["epoch"] for row in rows], values, ".-", label=network)
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        if len(networks) > 1:
            axes.legend()
    save_figure(figure, file)


def plot_cmc(panels: Mapping[str, Mapping[str, Scores]], file: str | Path, ranks: int = 20) -> None:
    """Draws CMC curves: a panel for each title, and in it a curve for each name."""
    figure = Figure((4.6 * len(panels), 3.8), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for axes, (title, curves) in zip(row, panels.items(), strict=True):
        for name, scores in curves.items():
            label = f"{name} (mAP {100 * scores.mAP:.1f})"
            axes.plot(range(1, ranks + 1), 100 * scores.cmc[:ranks], ".-", label=label)
        axes.set(title=title, xlabel="Rank")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right", fontsize="small")
    row[0].set_ylabel("Queries with a match by this rank (%)")
    save_figure(figure, file, CMC_TITLE)


def plot_confusions(panels: Mapping[str, NDArray[Any]], names: list[str], file: str | Path) -> None:
    """Draws confusion matrices from counts, each row as percentages of that dataset."""
    side = 3.2 + 0.45 * len(names)
    figure = Figure((side * len(panels) + 1, side), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, counts) in zip(row, panels.items(), strict=True):
        shares = 100 * counts / counts.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        for (true, guess), share in np.ndenumerate(shares):
            colour = "white" if share > 60 else "black"
            axes.text(guess, true, f"{share:.0f}%", ha="center", va="center", color=colour)
        # Matplotlib would read a name between dollar signs as a formula.
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right", parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        accuracy = f"{np.diag(shares).mean():.0f}% right; chance is {100 / len(names):.0f}%"
        axes.set(title=f"{title}\n{accuracy}", xlabel="Predicted dataset", ylabel="True dataset")
    save_figure(figure, file)


def save_figure(figure: Figure, file: str | Path, title: str = "keras-vreid plot") -> None:
    """Writes the figure whole, in the format that its suffix names."""
    with atomic_file(file) as staging:
        figure.savefig(staging, dpi=110, metadata={"Title": title})


def plot_output(file: str | os.PathLike[str], title: str) -> AbstractContextManager[Path]:
    """Yields the path to draw a user's plot at. It replaces only a plot with the same title."""
    return output_file(require_suffix(file, ".png", ".svg", ".pdf"), is_marked(title))


def plot_explanation(
    crops: list[Any], maps: list[Any], score: float, directions: dict[str, float], file: Path
) -> None:
    """Draws each crop beside its map, above each direction's part of the score."""
    figure = Figure((11, 4.2 + 0.3 * len(directions)), layout="constrained")
    rows = [["crop0", "map0", "crop1", "map1"], *[["bars"] * 4] * bool(directions)]
    heights = [3.2, 0.3 * len(directions)][: len(rows)]
    axes = figure.subplot_mosaic(rows, height_ratios=heights)  # type: ignore[arg-type]
    for number, (crop, values) in enumerate(zip(crops, maps, strict=True)):
        plain, marked = axes[f"crop{number}"], axes[f"map{number}"]
        plain.imshow(crop.astype("uint8"))
        marked.imshow(crop.mean(axis=2), cmap="gray", vmin=-60, vmax=255)
        marked.imshow(values, cmap="bwr", vmin=-1, vmax=1, alpha=0.8 * abs(values).clip(0, 1))
        plain.axis("off")
        marked.axis("off")
    if directions:
        bars = axes["bars"].barh(list(directions), list(directions.values()), color="#c2410c")
        axes["bars"].bar_label(bars, fmt="%.3f", padding=3)
        axes["bars"].set(xlim=(min(0, *directions.values()), 1), xlabel="part of the score")
        axes["bars"].invert_yaxis()
    figure.suptitle(f"Score {score:.3f}. Red regions raise it, and blue ones lower it.")
    save_figure(figure, file, EXPLANATION_TITLE)

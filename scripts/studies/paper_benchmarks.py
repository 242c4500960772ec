"""Regenerates both papers' benchmark tables, beside their published figures. Rerun it to resume.

Give the folders of any of VeRi-776, VehicleID and BoxCars116k. Or, with --simulate, it makes a
simulated site in each layout and trains small networks, which takes minutes on a CPU.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.matching import Scores
from keras_vreid.matching.protocol import scored_rows
from keras_vreid.simulation import save_as_benchmark
from keras_vreid.training import Recipe, load_recipe
from scripts.harness import markdown_table, publish_tables
from scripts.runs import trained

VERI, VEHICLE_ID, BOXCARS = SETS = "VeRi-776", "VehicleID", "BoxCars116k"
# The papers' own mAP, rank-1 and rank-5. None is a figure that they do not give.
QD_DLF_PUBLISHED = {
    (VERI, None): (61.83, 88.50, 94.46),
    (VEHICLE_ID, 800): (76.54, 72.32, 92.48),
    (VEHICLE_ID, 1600): (74.63, 70.66, 88.90),
    (VEHICLE_ID, 2400): (68.41, 64.14, 83.37),
}
SIAMESE_PUBLISHED = {
    (VERI, VERI): (None, (48.39, 73.56, 84.52)),
    (VERI, VEHICLE_ID): ((None, 30.19, 37.9), (42.46, 54.19, 69.40)),
    (BOXCARS, VERI): ((None, 35.25, 41.82), (44.53, 56.01, 70.40)),
    (VERI, BOXCARS): ((None, 28.19, 32.17), (41.27, 51.91, 66.50)),
}
SMALL = {"epochs": 8, "model": {"input_size": 64}}


def cell(figures: Scores | tuple | None) -> str:
    if isinstance(figures, Scores):
        figures = tuple(100 * np.array([figures.mAP, *figures.cmc[[0, 4]]]))
    return " / ".join("-" if x is None else f"{x:.1f}" for x in figures) if figures else "-"


def simulated_benchmarks(out: Path) -> dict[str, Path]:
    for seed, name in enumerate(SETS, start=41):
        if not (out / name).exists():
            if not (site := out / f"site-{seed}").exists():
                vreid.simulate(
                    site, vehicles=150, cameras=4, frames=2, viewpoint_spread=20, seed=seed
                )
            save_as_benchmark(vreid.read_sightings(site / "sightings.csv"), name, out / name)
    return {name: out / name for name in SETS}


def qd_dlf_table(folders: dict[str, Path], out: Path, small: bool) -> str:
    @cache
    def embedder(name: str) -> vreid.Embedder:
        recipe = "qd-dlf-veri" if name == VERI else "qd-dlf-vehicleid"
        chosen = load_recipe("qd-dlf-small", **SMALL) if small else load_recipe(recipe)
        return vreid.Embedder(trained(folders[name], chosen, out / f"qd-dlf-{name}"))

    rows = []
    for (name, size), published in QD_DLF_PUBLISHED.items():
        if name in folders:
            subset = f"train_test_split/test_list_{size}.txt" if size else ""
            test = scored_rows(vreid.read_sightings(folders[name] / subset))
            features = embedder(name).embed(test, normalize=False)
            scores = vreid.evaluate_embeddings(features, test, metric="euclidean")
            rows.append([f"{name} Test{size}" if size else name, cell(scores), cell(published)])
    return markdown_table(["trained and tested on", "ours", "the paper's"], rows)


def siamese_table(folders: dict[str, Path], out: Path, recipe: Recipe) -> str:
    rows = []
    for source, folder in folders.items():
        embedder = vreid.Embedder(trained(folder, recipe, out / f"siamese-{source}"))
        for target in folders:
            test = scored_rows(vreid.read_sightings(folders[target]))
            features = embedder.embed(test)
            fused = [
                "no timestamps"
                if test.time is None
                else cell(vreid.evaluate_embeddings(features, test, fuse=mode))
                for mode in ("paper", True)
            ]
            published = map(cell, SIAMESE_PUBLISHED.get((source, target), (None, None)))
            rows.append(
                [
                    source,
                    target,
                    cell(vreid.evaluate_embeddings(features, test)),
                    *fused,
                    *published,
                ]
            )
    ours = ["visual", "fused, paper's mode", "fused, default"]
    return markdown_table(
        ["source", "target", *ours, "the paper's, visual", "the paper's, fused"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in SETS:
        parser.add_argument(f"--{name.lower()}", dest=name, type=Path, metavar="FOLDER")
    parser.add_argument("--simulate", action="store_true", help="uses simulated sites instead")
    parser.add_argument("-o", "--out", type=Path, required=True, help="for the runs and results")
    arguments = parser.parse_args()
    out, small = arguments.out, arguments.simulate
    folders = {name: folder for name in SETS if (folder := getattr(arguments, name))}
    if bool(folders) == small:
        parser.error("give benchmarks' folders, or --simulate")
    if small:
        folders = simulated_benchmarks(out)
    for folder in folders.values():
        # A partial download is reported now, and not after days of training on another set.
        vreid.read_sightings(folder)

    trunk = {"start": "resnet18", "stages": 3, **SMALL["model"]}
    siamese = (
        load_recipe("siamese-small", **SMALL | {"model": trunk})
        if small
        else load_recipe("siamese")
    )
    note = " Ours are small networks on simulated sites: they cannot be compared with the papers'."
    sections = [
        f"Each cell is mAP / rank-1 / rank-5.{note * small}",
        f"QD-DLF, Tables II and III\n\n{qd_dlf_table(folders, out, small)}",
        f"Siamese network, Tables 3 to 5\n\n{siamese_table(folders, out, siamese)}",
    ]
    publish_tables(sections, out)


if __name__ == "__main__":
    try:
        main()
    except vreid.InputError as error:
        raise SystemExit(f"Error: {error}") from None

"""Regenerates QD-DLF's Tables IV to VI and its CMC figures on any dataset. Rerun it to resume."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.matching import Scores
from keras_vreid.matching.protocol import scored_rows
from keras_vreid.reports.plots import plot_cmc
from keras_vreid.training import load_recipe
from scripts.harness import hardware, markdown_table, median_seconds, publish_tables
from scripts.runs import trained

JOINED = {"QD": "HVDA", "DAH": "DAH", "DA": "DA"}
DENSE_SIZES = (128, 256, 512, 1024)
TIMED_IMAGES = 64


def score_table(scores: dict[str, Scores], names: list[str]) -> str:
    rows = [
        [f"{name}-DLF" if name[0] != "F" else name]
        + [f"{100 * value:.1f}" for value in (scores[name].mAP, *scores[name].cmc[[0, 4]])]
        for name in names
    ]
    return markdown_table(["features", "mAP", "rank-1", "rank-5"], rows)


def time_table(embedders: dict[str, vreid.Embedder]) -> str:
    size = embedders["QD"].input_size
    images = np.random.default_rng(0).integers(256, size=(TIMED_IMAGES, *size, 3), dtype=np.uint8)
    jobs = {f"{n}-DLF": partial(embedders[n].embed, images) for n in ("D", "A", "H", "V", "QD")}
    rows = [[n, f"{1000 * time / len(images):.2f}"] for n, time in median_seconds(jobs, 5).items()]
    return markdown_table(["features", "ms an image"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="labelled crops to train on")
    parser.add_argument("test", type=Path, help="labelled crops of other vehicles")
    parser.add_argument("-o", "--out", type=Path, required=True, help="for the runs and results")
    parser.add_argument("--recipe", default="qd-dlf-veri", help="a QD-DLF recipe's name or file")
    arguments = parser.parse_args()
    out, test = arguments.out, scored_rows(vreid.read_sightings(arguments.test))

    joined = vreid.from_preset(
        trained(arguments.train, load_recipe(arguments.recipe), out / "qd-dlf")
    )
    models = {"QD": joined, **{letter: joined.get_layer(f"{letter}DFLN") for letter in "HVDA"}}
    dense = [f"F-DLF-{size}" for size in DENSE_SIZES]
    for name, size in zip(dense, DENSE_SIZES, strict=True):
        recipe = load_recipe(arguments.recipe, model={"start": "fdlf", "features": size})
        models[name] = trained(arguments.train, recipe, out / f"fdlf-{size}")

    embedders = {name: vreid.Embedder(model) for name, model in models.items()}
    features = {name: each.embed(test, normalize=False) for name, each in embedders.items()}
    features |= {name: np.hstack([features[d] for d in ds]) for name, ds in JOINED.items()}
    scores = {
        n: vreid.evaluate_embeddings(f, test, metric="euclidean") for n, f in features.items()
    }

    panels = {"Each direction": "DAHV", "Joined": [*JOINED, "D"], "Dense layer": ["QD", *dense]}
    curves = {title: {name: scores[name] for name in names} for title, names in panels.items()}
    plot_cmc(curves, out / "cmc.png")
    sections = [
        f"Protocol: {scores['QD'].protocol}. {hardware()}.",
        f"Table IV\n\n{score_table(scores, [*JOINED, 'D'])}",
        f"Table V\n\n{score_table(scores, ['QD', *'DAHV', *dense])}",
        f"Table VI\n\n{time_table(embedders)}",
    ]
    publish_tables(sections, out)


if __name__ == "__main__":
    main()

"""Scores the presets, writes their cards, and generates the zoo's table.

With no names, it only generates the table.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.sightings import label_codes
from keras_vreid.training.simulated import simulated_site, stacked
from keras_vreid.workflows.quantization import attach, measure
from keras_vreid.zoo.catalog import preset_aliases
from keras_vreid.zoo.presets import locate
from scripts.harness import GeneratedTable

# int8 is a preset's default only within these, on val.
MOST_MAP_LOST, LOWEST_COSINE = 0.003, 0.99
REAL_SCORES = {
    "gate": "gate",
    "gate-adapted": "gate, adapted",
    "val": "val",
    "new-camera": "new camera",
}
HEADER = ["preset", *REAL_SCORES.values(), "embedding size", "MB"]
CHOSE_SETTINGS = (
    "val chose every preset's settings, and gate also chose the transformers'. new-camera chose "
    "nothing. Gate is scored against the other camera only; adapted means after site fit."
)

Sets = dict[str, vreid.Sightings]


def scored(embeddings: np.ndarray, sightings: vreid.Sightings, **options: bool) -> dict[str, Any]:
    """Scores with a 95% bootstrap interval that resamples whole vehicles."""
    scores = vreid.evaluate_embeddings(embeddings, sightings, **options)
    return {
        "mAP": round(scores.mAP, 4),
        "mAP_interval": [round(bound, 4) for bound in scores.intervals()["mAP"]],
        "rank1": round(float(scores.cmc[0]), 4),
        "queries": scores.queries,
    }


def int8_cost(
    exact: np.ndarray, rounded: np.ndarray, sightings: vreid.Sightings
) -> dict[str, float]:
    labels = 2 * [label_codes(sightings.vehicle)] + 2 * [label_codes(sightings.camera)]
    pairs = (exact, exact), (rounded, rounded), (rounded, exact)
    base, *others = (vreid.evaluate(-q @ g.T, *labels).mAP for q, g in pairs)
    lost = dict(
        zip(("mAP_lost", "mAP_lost_on_float32_gallery"), base - np.array(others), strict=True)
    )
    return {
        k: round(float(v), 4)
        for k, v in (lost | {"lowest_cosine": (exact * rounded).sum(1).min()}).items()
    }


def float32_embeddings(name: str, split: str, sets: Sets, runs: Path) -> np.ndarray:
    """Embeds a set once, and keeps the result in `runs`."""
    file = runs / f"{vreid.read_card(name).fingerprint}-{split}.npy"
    if not file.exists():
        np.save(file, vreid.Embedder(name, precision="float32").embed(sets[split]))
    return np.load(file)


def measure_scores(name: str, sets: Sets, runs: Path) -> None:
    card, gate = vreid.read_card(name), float32_embeddings(name, "gate", sets, runs)
    card.about["scores"] = {
        "gate": scored(gate, sets["gate"], other_cameras=True),
        "gate-adapted": scored(gate, sets["gate"], other_cameras=True, adapt=True),
    } | {
        split: scored(float32_embeddings(name, split, sets, runs), sets[split])
        for split in ("val", "new-camera")
    }
    card.about["chose_settings"] = CHOSE_SETTINGS
    card.write(locate(name))


def measure_int8(name: str, sets: Sets, runs: Path) -> None:
    card, (ranges, _) = (
        vreid.read_card(name),
        measure(name, stacked([sets["train"], simulated_site(0)])),
    )
    attach(ranges, card, locate(name))
    rounded = vreid.Embedder(name, precision="int8").embed(sets["val"])
    cost = int8_cost(float32_embeddings(name, "val", sets, runs), rounded, sets["val"])
    lost = max(cost["mAP_lost"], cost["mAP_lost_on_float32_gallery"])
    is_default = cost["lowest_cosine"] >= LOWEST_COSINE and lost < MOST_MAP_LOST
    card.about["int8"] = {"is_default": is_default, "val": cost}
    attach(replace(ranges, is_default=is_default), card, locate(name))


STEPS = {"scores": measure_scores, "int8": measure_int8}


def folders_of(name: str) -> set[Path]:
    """Returns the folders that hold a preset's weights: its own, and those of its parts."""
    return {locate(name)}.union(*map(folders_of, vreid.read_card(name).parts))


def zoo_rows() -> list[list[str]]:
    alias_of, rows = {preset: alias for alias, preset in preset_aliases().items()}, []
    cards = [vreid.read_card(name) for name in vreid.list_presets() if name not in preset_aliases()]
    for card in sorted(
        (card for card in cards if card.task == "embedding"),
        key=lambda card: -card.about["scores"]["gate-adapted"]["mAP"],
    ):
        size = sum(f.stat().st_size for folder in folders_of(card.name) for f in folder.iterdir())
        scores = card.about["scores"]
        real = [
            "{:.1f} ({:.0f} to {:.0f})".format(
                *(100 * x for x in (scores[s]["mAP"], *scores[s]["mAP_interval"]))
            )
            for s in REAL_SCORES
        ]
        name = f"`{card.name}`" + (f" (`{alias_of[card.name]}`)" if card.name in alias_of else "")
        rows.append([name, *real, f"{card.features:,}", f"{size / 1e6:.0f}"])
    return rows


def read_sets(data: Path) -> Sets:
    manifests = {s: data / "two-camera" / f"{s}.csv" for s in ("train", "val", "new-camera")}
    manifests["gate"] = data / "gate" / "gate.csv"
    return {name: vreid.read_sightings(manifest) for name, manifest in manifests.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds two-camera and gate")
    parser.add_argument("presets", nargs="*")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where work is kept")
    arguments = parser.parse_args()
    for name in arguments.presets:
        arguments.runs.mkdir(parents=True, exist_ok=True)
        sets = read_sets(arguments.data)
        for step in arguments.steps:
            STEPS[step](name, sets, arguments.runs)
            print(name, vreid.read_card(name).about[step], flush=True)
    GeneratedTable("zoo.md").write(HEADER, zoo_rows())


if __name__ == "__main__":
    main()

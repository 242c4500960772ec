"""Calibrates, scores and times the presets, writes their cards, and generates the zoo's table.

Run it on a quiet machine. With no names, it only generates the table.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.sightings import label_codes
from keras_vreid.workflows.quantization import attach, measure
from keras_vreid.zoo.presets import locate, preset_aliases
from scripts.harness import GeneratedTable, hardware, median_seconds
from scripts.presets.mixed_training import joined, simulated_sites

UNSEEN_SITES = {
    "simulated": {"vehicles": 200, "cameras": 8, "seed": 201},
    "simulated-every-side": {"vehicles": 200, "cameras": 8, "seed": 202, "viewpoint_spread": 180},
}
# int8 is a preset's default only within these, on val and on the simulated sites.
MOST_MAP_LOST, LOWEST_COSINE = 0.003, 0.99
HEADER = [
    "preset",
    "values",
    "MB",
    "val",
    "new camera",
    "simulated",
    "simulated, every side",
    "images a second",
]


def scored(embeddings: np.ndarray, sightings: vreid.Sightings) -> dict[str, Any]:
    """Scores with a 95% bootstrap interval that resamples whole vehicles."""
    scores = vreid.evaluate_embeddings(embeddings, sightings)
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


def measure_embedder(name: str, sets: dict[str, vreid.Sightings], crops: vreid.Sightings) -> None:
    card, (calibration, _) = vreid.read_card(name), measure(name, crops)
    attach(calibration, card, locate(name))
    exact, rounded = (vreid.Embedder(name, precision=each) for each in ("float32", "int8"))
    vectors = {split: exact.embed(sightings) for split, sightings in sets.items()}
    costs = {
        split: int8_cost(vectors[split], rounded.embed(sets[split]), sets[split])
        for split in ("val", *UNSEEN_SITES)
    }
    is_default = all(
        cost["lowest_cosine"] >= LOWEST_COSINE
        and max(cost["mAP_lost"], cost["mAP_lost_on_float32_gallery"]) < MOST_MAP_LOST
        for cost in costs.values()
    )
    card.about["scores"] = {split: scored(vectors[split], sets[split]) for split in sets}
    card.about["int8"] = {"is_default": is_default, **costs}
    attach(replace(calibration, is_default=is_default), card, locate(name))


def measure_speed(name: str, val: vreid.Sightings) -> None:
    card = vreid.read_card(name)
    if card.task == "embedding":
        runner = vreid.Embedder(name)
        work = partial(runner.embed, val[np.tile(np.arange(len(val)), 2)])
    else:
        runner = vreid.Masker(name)
        work = lambda: [list(runner.mask_rows(val)) for _ in range(2)]  # noqa: E731
    rate = round(2 * len(val) / median_seconds({"": work}, 3)[""])
    card.about["speed"] = {
        "images_a_second": rate,
        "precision": runner.precision,
        "hardware": hardware(),
    }
    card.write(locate(name))


def zoo_rows() -> list[list[str]]:
    alias_of, rows = {preset: alias for alias, preset in preset_aliases().items()}, []
    cards = [vreid.read_card(name) for name in vreid.list_presets() if name not in preset_aliases()]
    for card in sorted(
        (c for c in cards if c.task == "embedding"), key=lambda c: -c.about["scores"]["val"]["mAP"]
    ):
        size = sum(
            f.stat().st_size for name in card.parts or [card.name] for f in locate(name).iterdir()
        )
        scores, speed = card.about["scores"], card.about["speed"]
        real = [
            "{:.1f} ({:.0f} to {:.0f})".format(
                *(100 * x for x in (scores[s]["mAP"], *scores[s]["mAP_interval"]))
            )
            for s in ("val", "new-camera")
        ]
        name = f"`{card.name}`" + (f" (`{alias_of[card.name]}`)" if card.name in alias_of else "")
        simulated = [f"{100 * scores[site]['mAP']:.1f}" for site in UNSEEN_SITES]
        rate = f"{speed['images_a_second']:,} in {speed['precision']}"
        rows.append([name, f"{card.features:,}", f"{size / 1e6:.1f}", *real, *simulated, rate])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("presets", nargs="*")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where drawn sites are kept"
    )
    arguments = parser.parse_args()
    if arguments.presets:
        sets = {
            s: vreid.read_sightings(arguments.data / f"{s}.csv")
            for s in ("train", "val", "new-camera")
        }
        for name, site in UNSEEN_SITES.items():
            if not (arguments.runs / name).exists():
                vreid.simulate(arguments.runs / name, **site)
            sets[name] = vreid.read_sightings(arguments.runs / name / "sightings.csv")
        crops = joined(
            [sets.pop("train"), *(site[::20] for site in simulated_sites(arguments.runs))]
        )
    for name in arguments.presets:
        if vreid.read_card(name).task == "embedding":
            measure_embedder(name, sets, crops)
        measure_speed(name, sets["val"])
        print(
            name, {key: vreid.read_card(name).about.get(key) for key in ("scores", "int8", "speed")}
        )
    GeneratedTable("zoo.md").write(HEADER, zoo_rows())


if __name__ == "__main__":
    main()

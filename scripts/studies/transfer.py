"""Trains on motorcycles alone, with and without simulated vehicles, and scores cars and trucks."""

import argparse
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from scripts.harness import markdown_table
from scripts.presets.mixed_training import Plan, joined, mixed_batches, simulated_sites, train_mixed

# Each sees the same number of real crops.
PLANS = {
    "ImageNet weights, untrained": None,
    "motorcycles": Plan(steps=400, learning_rate=1e-3, simulated=0),
    "motorcycles and simulated vehicles": Plan(steps=400, learning_rate=1e-3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where drawn sites are kept"
    )
    arguments, rows = parser.parse_args(), []
    train, val = (vreid.read_sightings(arguments.data / f"{name}.csv") for name in ("train", "val"))
    in_train, in_val = (np.array(["motorcycle" in path for path in t.path]) for t in (train, val))
    others = joined([train[~in_train], val[~in_val]])
    others.camera = np.concatenate([train.camera[~in_train], val.camera[~in_val]])
    for name, plan in PLANS.items():
        network = vreid.models.DirectionalHead(vreid.models.ResNet(18, stages=3, input_size=128))
        if plan:
            train_mixed(
                network,
                mixed_batches(train[in_train], simulated_sites(arguments.runs), (128, 128), plan),
                plan,
            )
        embedder = vreid.Embedder(network)
        rows.append(
            [
                name,
                *(
                    f"{100 * vreid.evaluate_model(each, embedder).mAP:.1f}"
                    for each in (val[in_val], others)
                ),
            ]
        )
    print(
        markdown_table(
            ["trained on", "val's motorcycles", f"{len(set(others.vehicle))} other vehicles"], rows
        )
    )


if __name__ == "__main__":
    main()

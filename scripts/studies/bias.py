"""Runs the bias study on two real cameras, on simulated sites, and on halves of one dataset."""

import argparse
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from scripts.harness import markdown_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled crops from two cameras or more")
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    real, out = vreid.read_sightings(arguments.data), arguments.out
    vehicles = label_codes(real.vehicle)
    half = np.random.default_rng(0).permutation(vehicles.max() + 1)[vehicles] % 2
    studies = {
        "real cameras": {name: real[real.camera == name] for name in sorted(set(real.camera))},
        "simulated sites": {
            f"site {seed}": vreid.simulate(out / f"site-{seed}", vehicles=120, seed=seed)
            for seed in (61, 62, 63)
        },
        "halves of the real vehicles": {f"half {side + 1}": real[half == side] for side in (0, 1)},
    }
    rows = []
    for title, datasets in studies.items():
        for name, dataset in datasets.items():
            dataset.source = name
        study = vreid.measure_bias(list(datasets.values()), out / title)
        results = [(each.accuracy, *each.interval) for each in (study.before, study.after)]
        cells = ["{:.0%} ({:.0%} to {:.0%})".format(*result) for result in results]
        rows.append([f"{len(datasets)} {title}", f"{1 / len(datasets):.0%}", *cells])
    print(markdown_table(["datasets", "chance", "before augmentation", "after"], rows))


if __name__ == "__main__":
    main()

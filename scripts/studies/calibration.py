"""Measures the false-match rates that a calibration gives on real crops."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from scripts.harness import markdown_table

DRAWS = 50


def false_matches(val: vreid.Sightings, vectors: np.ndarray) -> Iterator[list[object]]:
    """Calibrates on half of the vehicles. The others' crops search a gallery of half of them."""
    vehicles, count = label_codes(val.vehicle), len(set(val.vehicle))
    for labelled in (True, False):
        for rate in (0.06, 0.1, 0.2):
            false, found = [], []
            for seed in range(DRAWS):
                group = (np.random.default_rng(seed).permutation(count) % 4)[vehicles]
                known = val[group < 2]
                known.vehicle = known.vehicle if labelled else None
                calibration = vreid.MatchCalibration.fit(vectors[group < 2], known)
                if rate < calibration.lowest_rate(size := int((group == 2).sum())):
                    continue
                bar, stored = calibration.threshold(rate, size), vectors[group == 2]
                false.append(((vectors[group == 3] @ stored.T).max(axis=1) > bar).mean())
                cosines = stored @ stored.T - 9 * np.eye(size)
                is_right = vehicles[group == 2][cosines.argmax(axis=1)] == vehicles[group == 2]
                found.append((is_right & (cosines.max(axis=1) > bar)).mean())
            low, high = binomtest(round(np.mean(false) * count), count).proportion_ci(
                method="wilson"
            )
            measured = f"{np.mean(false):.1%} ({low:.1%} to {high:.1%})"
            yield [
                "labels" if labelled else "no labels",
                f"{rate:.0%}",
                measured,
                f"{np.mean(found):.0%}",
                len(false),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path, help="the two-camera data's val.csv")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    embedder = vreid.Embedder(arguments.model)
    val = vreid.read_sightings(arguments.val)
    vectors = embedder.embed(val)
    header = ["calibrated with", "rate asked for", "measured", "present vehicles found", "draws"]
    print(markdown_table(header, false_matches(val, vectors)))


if __name__ == "__main__":
    main()

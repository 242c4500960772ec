"""Scores `link` on simulated sites and on real crops, and "no match" on real crops.

None of these sites was used to choose a setting. Rerun it to reuse the drawn crops.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.traffic.journeys import site_tables
from scripts.harness import GeneratedTable, markdown_table

ROADS = {"vehicles": 1000, "cameras": 8}
SITES = {
    "roads, 8 cameras": ROADS | {"seed": 401},
    "roads, 10 cameras, 3 crops a track": ROADS | {"seed": 402, "cameras": 10, "frames": 3},
    "roads, 12 cameras": ROADS | {"seed": 403, "cameras": 12},
    "80% seen once": ROADS | {"seed": 404, "seen_once": 0.8},
    "grey night images": ROADS | {"seed": 405, "lighting": "night"},
    "car park, 3 days": {"vehicles": 300, "seed": 406, "layout": "car-park", "minutes": 3 * 1440},
}
HEADER = [
    "site",
    "vehicles",
    "count",
    "with unsure links",
    "precision",
    "recall",
    "F1",
    "largest error of a median",
]
DRAWS, FEWEST_TRIPS = 50, 20


def pairwise(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns precision, recall and F1 over all pairs."""

    def pairs(codes: np.ndarray) -> int:
        sizes = np.unique(codes, return_counts=True)[1]
        return max(1, (sizes * (sizes - 1) // 2).sum())

    both, put, due = map(pairs, (found * (truth.max() + 1) + truth, found, truth))
    return np.array([both / put, both / due, 2 * both / (put + due)])


def simulated_row(name: str, folder: Path, embedder: vreid.Embedder) -> list[object]:
    if not folder.exists():
        vreid.simulate(folder, **SITES[name])
    sightings = vreid.read_sightings(folder / "sightings.csv")
    linking = vreid.link_sightings(embedder.embed(sightings), sightings)
    truth = np.empty_like(linking.of_track)
    truth[linking.tracks.of_row] = label_codes(sightings.vehicle)
    found, due = (
        {(row["origin"], row["destination"]): row for row in site_tables(each).travel_times}
        for each in (linking, replace(linking, of_track=truth))
    )
    errors = [
        abs(found[leg]["median_seconds"] / row["median_seconds"] - 1)
        for leg, row in due.items()
        if row["trips"] >= FEWEST_TRIPS and found.get(leg, {}).get("median_seconds")
    ]
    busy = sum(row["trips"] >= FEWEST_TRIPS for row in due.values())
    error = f"{max(errors):.1%}, on {len(errors)} of {busy} routes" if errors else "none reported"
    scores = (f"{x:.2f}" for x in pairwise(linking.of_track, truth))
    return [
        f"{name}, simulated",
        truth.max() + 1,
        linking.count,
        linking.likely_vehicles,
        *scores,
        error,
    ]


def real_row(val: vreid.Sightings, vectors: np.ndarray) -> list[object]:
    vehicles, cameras, results = label_codes(val.vehicle), label_codes(val.camera), []
    for seed in range(DRAWS):
        rng, count = np.random.default_rng(seed), vehicles.max() + 1
        is_lone = rng.permutation(count) < count // 3
        rows = rng.permutation(
            np.flatnonzero(~is_lone[vehicles] | (cameras == rng.integers(2, size=count)[vehicles]))
        )
        linking = vreid.link_sightings(
            vectors[rows], vreid.Sightings(rows, camera=val.camera[rows])
        )
        results.append(
            [linking.count, linking.likely_vehicles, *pairwise(linking.vehicles, vehicles[rows])]
        )
    means, lowest = np.mean(results, axis=0), np.min(results, axis=0)
    figures = [*(f"{x:.0f}" for x in means[:2]), *(f"{x:.2f}" for x in means[2:])]
    figures[-1] += f" (lowest {lowest[-1]:.2f})"
    return [f"val, a third seen once, mean of {DRAWS} draws", count, *figures, "no times"]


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
    parser.add_argument(
        "--runs", type=Path, default=Path("runs"), help="where drawn sites are kept"
    )
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    embedder = vreid.Embedder(arguments.model)
    val = vreid.read_sightings(arguments.val)
    vectors = embedder.embed(val)
    rows = [
        simulated_row(name, arguments.runs / f"site-{site['seed']}", embedder)
        for name, site in SITES.items()
    ]
    GeneratedTable("sites.md").write(HEADER, [*rows, real_row(val, vectors)])
    header = ["calibrated with", "rate asked for", "measured", "present vehicles found", "draws"]
    print(markdown_table(header, false_matches(val, vectors)))


if __name__ == "__main__":
    main()

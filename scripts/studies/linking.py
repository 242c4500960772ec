"""Scores `link` on simulated sites and real crops: its links, its range, its nulls and its review.

A rerun reuses crops and embeddings.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.traffic.decisions import Decision
from keras_vreid.traffic.linking import Linking
from keras_vreid.traffic.review import review_order
from keras_vreid.traffic.tables import site_tables
from scripts.harness import GeneratedTable, markdown_table

ROADS = {"vehicles": 400, "cameras": 8}
UNTIDY = {"loops": 0.3, "parked": 0.03, "split_tracks": 0.1, "repeated": 0.05}
SITES = {
    "day": ROADS | {"vehicles": 500, "seed": 421},
    "night": ROADS | {"seed": 415, "lighting": "night"},
    "car park, 3 days": {"vehicles": 200, "seed": 416, "layout": "car-park", "minutes": 3 * 1440},
    "80% seen once": ROADS | {"vehicles": 700, "seed": 414, "seen_once": 0.8},
    "loops, parked, split and repeated": ROADS | UNTIDY | {"vehicles": 250, "seed": 417},
}
HEADER = [
    "site",
    "draws",
    "vehicles",
    "count",
    "range",
    "holds the truth",
    "precision",
    "recall",
    "F1",
    "medians",
]
ANSWERS, FEWEST_TRIPS = 100, 15

Draw = Callable[[vreid.Embedded, np.random.Generator], vreid.Embedded]


def pair_counts(found: np.ndarray, truth: np.ndarray) -> list[int]:
    """Counts the pairs that are rightly together, together, and truly one vehicle."""
    sizes = (
        np.unique(x, return_counts=True)[1] for x in (found * len(truth) + truth, found, truth)
    )
    return [int((size * (size - 1) // 2).sum()) for size in sizes]


def pairwise(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Returns precision, recall and F1 over all pairs."""
    both, put, due = np.maximum(pair_counts(found, truth), 1)
    return np.array([both / put, both / due, 2 * both / (put + due)])


def most_vehicles(data: vreid.Embedded, rng: np.random.Generator) -> vreid.Embedded:
    vehicles = label_codes(data.sightings.vehicle)
    return data[(rng.random(vehicles.max() + 1) < 0.8)[vehicles]]


def seen_once(
    data: vreid.Embedded, rng: np.random.Generator, share: float = 1 / 3
) -> vreid.Embedded:
    """Keeps this share of a two-camera set's vehicles in one camera only."""
    vehicles, cameras = label_codes(data.sightings.vehicle), label_codes(data.sightings.camera)
    count = vehicles.max() + 1
    is_lone, kept = rng.permutation(count) < round(count * share), rng.integers(2, size=count)
    return data[rng.permutation(np.flatnonzero(~is_lone[vehicles] | (cameras == kept[vehicles])))]


def linked(data: vreid.Embedded, decisions: list[Decision] | None = None) -> Linking:
    return vreid.link_sightings(
        data.embeddings, data.sightings, site_fit=True, decisions=decisions or ()
    )


def true_vehicles(data: vreid.Embedded, linking: Linking) -> np.ndarray:
    truth = np.empty_like(linking.of_track)
    truth[linking.tracks.of_row] = label_codes(data.sightings.vehicle)
    return np.unique(truth, return_inverse=True)[1]


def median_errors(data: vreid.Embedded, linking: Linking) -> list[float]:
    """Returns each busy route's error, or NaN where no time was published."""
    truth = true_vehicles(data, linking)
    perfect = replace(
        linking, of_track=truth, confirmed=truth, names=truth.astype(str).astype(object)
    )
    found, due = (
        {(r["origin"], r["destination"]): r for r in site_tables(data.sightings, x).travel_times}
        for x in (linking, perfect)
    )
    return [
        abs((found.get(route, {}).get("median_seconds") or np.nan) / row["median_seconds"] - 1)
        for route, row in due.items()
        if row["trips"] >= FEWEST_TRIPS
    ]


def site_row(name: str, data: vreid.Embedded, draw: Draw, draws: int) -> list[object]:
    results, errors = [], []
    for seed in range(draws):
        linking = linked(drawn := draw(data, np.random.default_rng(seed)))
        count, (fewest, most) = len(set(drawn.sightings.vehicle)), linking.vehicles_range
        scores = pairwise(linking.of_track, true_vehicles(drawn, linking))
        results.append([count, linking.count, fewest, most, fewest <= count <= most, *scores])
        errors += median_errors(drawn, linking)
    count, found, fewest, most, holds, *scores = np.mean(results, axis=0)
    medians = "no times"
    if errors:
        error, share = np.nanmean(errors), np.isfinite(errors).mean()
        medians = f"{error:.1%} off, {share:.0%} published"
    counts = f"{count:.0f}", f"{found:.0f}", f"{fewest:.0f} to {most:.0f}", f"{holds:.0%}"
    return [name, draws, *counts, *(f"{score:.2f}" for score in scores), medians]


def strangers_row(name: str, data: vreid.Embedded, draws: int) -> list[object]:
    """Puts each vehicle in one camera only, at a random time in half an hour."""
    shares, published = [], 0
    for seed in range(draws):
        drawn = seen_once(data, rng := np.random.default_rng(seed), share=1)
        drawn.sightings = drawn.sightings.replace(time=rng.uniform(0, 1800, len(drawn)))
        linking = linked(drawn)
        shares.append(np.mean(np.bincount(linking.vehicles)[linking.vehicles] > 1))
        routes = site_tables(drawn.sightings, linking).travel_times
        published += any(row["median_seconds"] is not None for row in routes)
    return [name, draws, f"{np.mean(shares):.2%}", f"{max(shares):.1%}", published]


def review_row(name: str, data: vreid.Embedded) -> list[object]:
    """Answers pairs truthfully, links again, and counts the pairs of tracks that are wrong."""
    linking, labels = linked(data), data.sightings.vehicle
    row_of = np.unique(linking.tracks.of_row, return_index=True)[1]

    def errors(places: np.ndarray) -> int:
        decisions = [
            Decision(*data.paths[rows], "same" if len(set(labels[rows])) == 1 else "different")
            for rows in row_of[np.stack(linking.pairs[:2])[:, places]].T
        ]
        again = linked(data, decisions)
        both, put, due = pair_counts(again.of_track, true_vehicles(data, again))
        return put + due - 2 * both

    links, before = np.flatnonzero(linking.is_linked), errors(np.arange(0))
    at_random = [errors(np.random.default_rng(n).permutation(links)[:ANSWERS]) for n in range(3)]
    offered = errors(review_order(linking)[:ANSWERS])
    return [name, before, before - offered, f"{before - np.mean(at_random):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds two-camera/ and gate/")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where inputs are kept")
    parser.add_argument("--model", default="default")
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()

    def embedded(name: str, manifest: Path) -> vreid.Embedded:
        if not (file := arguments.runs / f"{name}-{arguments.model}.npz").exists():
            vreid.embed(manifest, file, arguments.model)
        return vreid.Embedded.read(file)

    def simulated() -> Iterator[tuple[str, vreid.Embedded]]:
        for name, options in SITES.items():
            if not (folder := arguments.runs / f"site-{options['seed']}").exists():
                vreid.simulate(folder, **options)
            yield f"{name}, simulated", embedded(folder.name, folder / "sightings.csv")

    sites, draws = dict(simulated()), arguments.draws
    val, train = (embedded(x, arguments.data / "two-camera" / f"{x}.csv") for x in ("val", "train"))
    gate = embedded("gate", arguments.data / "gate" / "gate.csv")
    rows = [
        site_row("val, a third seen once", val, seen_once, 5 * draws),
        site_row("the gate", gate, most_vehicles, draws),
        *(site_row(name, data, most_vehicles, draws) for name, data in sites.items()),
    ]
    print(markdown_table(HEADER, rows), flush=True)
    GeneratedTable("methods.md", "linking").write(HEADER, rows)
    GeneratedTable("methods.md", "strangers").write(
        ["crops", "draws", "tracks linked", "in the worst draw", "draws with a travel time"],
        [strangers_row("val", val, 5 * draws), strangers_row("train", train, 5 * draws)],
    )
    GeneratedTable("methods.md", "review").write(
        ["site", "wrong pairs of tracks", "removed by the first 100", "by 100 random links"],
        [review_row(name, data) for name, data in list(sites.items())[1:4]],
    )


if __name__ == "__main__":
    main()

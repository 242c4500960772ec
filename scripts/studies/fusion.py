"""Scores each step of fusion on simulated sites, and on any other manifest with embeddings."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from scripts.harness import markdown_table

SITES = {
    "simulated, 6 cameras": {"vehicles": 300, "cameras": 6, "seed": 51},
    "simulated, 80% seen once": {"vehicles": 700, "cameras": 5, "seed": 52, "seen_once": 0.8},
}


def at_random_times(data: vreid.Sightings) -> vreid.Sightings:
    """Moves each vehicle's pass by each camera to a time of its own."""
    moved, order = data[:], np.lexsort((data.time, label_codes(data.vehicle + " " + data.camera)))
    same = (data.vehicle + " " + data.camera)[order]
    is_first = np.r_[True, (same[1:] != same[:-1]) | (np.diff(data.time[order]) > 30)]
    starts = data.time[order][is_first]
    shifts = np.random.default_rng(0).uniform(starts.min(), starts.max(), len(starts)) - starts
    moved.time[order] += shifts[np.cumsum(is_first) - 1]
    return moved


def row(name: str, vectors: np.ndarray, data: vreid.Sightings) -> list[str]:
    fused = vreid.evaluate_embeddings(vectors, data, fuse=True)
    others = [
        vreid.evaluate_embeddings(vectors, at_random_times(data), fuse=True),
        vreid.evaluate_embeddings(vectors, data, fuse=True, rerank=True),
        vreid.evaluate_embeddings(vectors, data, fuse="paper"),
    ]
    return [name, *(f"{100 * s.mAP:.1f}" for s in (*fused.steps.values(), fused, *others))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs=2, action="append", default=[], metavar=("CSV", "NPZ"))
    rows = []
    for manifest, file in parser.parse_args().data:
        data, vectors = vreid.Embeddings.read(file).join(vreid.read_sightings(manifest))
        rows.append(row(manifest, vectors, data))
    for name, options in SITES.items():
        with tempfile.TemporaryDirectory() as folder:
            site = vreid.simulate(Path(folder), viewpoint_spread=15, **options)
            rows.append(row(name, vreid.Embedder("resnet18_h.two_camera").embed(site), site))
    steps = ["visual", "other cameras only", "without time", "fused"]
    others = ["fused, at random times", "fused, `--rerank`", "paper's mode"]
    print(markdown_table(["data", *steps, *others], rows))


if __name__ == "__main__":
    main()

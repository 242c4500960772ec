"""Checks `vreid convert` against fast-reid's own models with random weights, and times both."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import hardware, markdown_table, median_seconds, run_peer

import keras_vreid as vreid
from keras_vreid.matching import unit_vectors

IMAGES = 24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a manifest or folder of crops")
    parser.add_argument("--peer-python", required=True, help="the peers' interpreter")
    arguments = parser.parse_args()
    sightings = vreid.read_sightings(arguments.data)
    files = [sightings.file(row) for row in range(0, len(sightings), len(sightings) // IMAGES)]
    agreement, speed = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "files.json").write_text(json.dumps(files))
        rates = run_peer(arguments.peer_python, "fastreid_reference.py", folder)
        for name, theirs in rates.items():
            for statistics in ("random", "settled"):
                model = folder / f"{name}-{statistics}"
                vreid.convert(model.with_suffix(".pth"), model)
                expected = unit_vectors(np.load(model.with_suffix(".npy")))
                exact, fast = vreid.Embedder(model, precision="float32"), vreid.Embedder(model)
                cases = (exact, np.load(folder / "pixels.npy")), (exact, files), (fast, files)
                lowest = [(e.embed(images) * expected).sum(axis=1).min() for e, images in cases]
                agreement.append([name, statistics, *(f"{x:.5f}" for x in lowest), fast.precision])
                ours = 2 * len(files) / median_seconds({"": partial(fast.embed, 2 * files)}, 1)[""]
                for mode, rate in theirs.items():
                    rows = f"{name}, {statistics}", mode, f"{rate:.1f}", f"{ours:.1f}"
                    speed.append([*rows, f"{ours / rate:.1f}x"])
    print(f"{len(files)} files; {hardware()}\n")
    header = ["model", "statistics", "same pixels", "from files", "from files, `auto`", "`auto` is"]
    print(markdown_table(header, agreement), end="\n\n")
    print(markdown_table(["model", "fast-reid", "its images a second", "ours", "ratio"], speed))


if __name__ == "__main__":
    main()

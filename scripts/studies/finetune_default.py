"""Runs the manual's ten lines on 300 vehicles of a simulated night site, and scores 100 others."""

import contextlib
import re
import tempfile
import time
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.writing import write_manifest
from scripts.harness import markdown_table, seconds

PAGE = Path(__file__).resolve().parents[2] / "docs" / "training.md"
# The ten lines were chosen on the site of seed 7.
SEED = 11


def main() -> None:
    lines = re.search(r"in ten lines\n.*?```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        site = vreid.simulate(folder, vehicles=400, seed=SEED, lighting="night").replace(mask=None)
        trains = np.isin(site.vehicle, np.unique(site.vehicle)[:300])
        write_manifest(site[trains], Path("crops.csv"))
        names, began = {}, time.process_time()
        elapsed = seconds(lambda: exec(lines, names))
        print(f"The lines took {elapsed:.0f} s, and {time.process_time() - began:.0f} CPU-seconds.")
        before, after = (
            vreid.Embedder(m).embed(site[~trains]) for m in ("default", names["model"])
        )
    # Scaling each network's part of the embedding to unit length gives them equal shares.
    parts = np.split(before, [names["transformer"].output_shape[1]], axis=1)
    equal = np.hstack([vreid.matching.unit_vectors(part) for part in parts])
    rows = []
    for name, embeddings in {
        "`default`": before,
        "equal shares": equal,
        "fine-tuned": after,
    }.items():
        scores = vreid.evaluate_embeddings(embeddings, site[~trains])
        rows.append([name, f"{100 * scores.mAP:.1f}", f"{100 * scores.cmc[0]:.1f}"])
    print(markdown_table(["model", "mAP", "rank-1"], rows))


if __name__ == "__main__":
    main()

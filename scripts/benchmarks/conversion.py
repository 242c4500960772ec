"""Checks `vreid convert` against fast-reid's own models with random weights, and times both."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import median_seconds, run_peer

import keras_vreid as vreid
from benchmarks import Bench, Row
from keras_vreid.matching import unit_vectors

IMAGES = 24


def measure(bench: Bench) -> Iterator[Row]:
    folder, files = bench.scratch, bench.files("val")[::8][:IMAGES]
    (folder / "files.json").write_text(json.dumps(files))
    for name, rates in run_peer(bench.peer_python, "fastreid_reference.py", folder).items():
        for statistics in ("settled", "random"):
            model = folder / f"{name}-{statistics}"
            vreid.convert(model.with_suffix(".pth"), model)
            expected = unit_vectors(np.load(model.with_suffix(".npy")))
            exact = vreid.Embedder(model, precision="float32")
            cases = np.load(folder / "pixels.npy"), files
            lowest = [(exact.embed(images) * expected).sum(axis=1).min() for images in cases]
            result = "lowest cosine {:.5f} on the same pixels, {:.5f} from files".format(*lowest)
            yield Row(f"converted {name.upper()}", f"{statistics} statistics", result, "fast-reid")
        fast = vreid.Embedder(model)
        ours = 2 * len(files) / median_seconds({"": partial(fast.embed, 2 * files)}, 1)[""]
        for mode, rate in rates.items():
            own = f"{ours:.1f}/s in {fast.precision}"
            yield Row(
                f"converted {name.upper()}",
                f"{len(files)} JPEG files",
                own,
                f"fast-reid {mode}: {rate:.1f}/s",
                ours / rate,
            )

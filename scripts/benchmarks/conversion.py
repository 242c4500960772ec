"""Checks `vreid convert` against fast-reid's own models with random weights, and times both."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

import keras_vreid as vreid
from keras_vreid.matching import unit_vectors
from scripts.benchmarks import Bench, Row
from scripts.harness import run_peer, seconds


def measure(bench: Bench) -> Iterator[Row]:
    folder, files = bench.scratch, bench.files("val")[::8][: bench.size(16, 3)]
    (folder / "files.json").write_text(json.dumps(files))
    for name, theirs in run_peer(bench.peer_python, "fastreid_reference.py", folder).items():
        vreid.convert(folder / f"{name}.pth", folder / name)
        embedder = vreid.Embedder(folder / name)
        cosines = (embedder.embed(files) * unit_vectors(np.load(folder / f"{name}.npy"))).sum(1)
        ours = len(files) / seconds(partial(embedder.embed, files))
        yield Row(
            f"fast-reid's {name.upper()} model, converted",
            f"{len(files)} JPEG files",
            f"{ours:.1f}/s in {embedder.precision}, lowest cosine {cosines.min():.5f}",
            f"fast-reid as shipped: {theirs:.1f}/s",
            ours / theirs,
        )

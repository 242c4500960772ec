"""Checks `vreid convert` against fast-reid's own models with random weights, and times both."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

import keras_vreid as vreid
from keras_vreid.matching import unit_vectors
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_peer

IMAGES = 24


def measure(bench: Bench) -> Iterator[Row]:
    folder, files = bench.scratch, bench.files("val")[::8][:IMAGES]
    (folder / "files.json").write_text(json.dumps(files))
    for name, rates in run_peer(bench.peer_python, "fastreid_reference.py", folder).items():
        for statistics in ("random", "settled"):
            model = folder / f"{name}-{statistics}"
            vreid.convert(model.with_suffix(".pth"), model)
            expected, autocast = (
                unit_vectors(np.load(f"{model}{end}.npy")) for end in ("", "-autocast")
            )
            peers = {
                "auto": (rates["shipped"], "as shipped"),
                "bfloat16": (rates["autocast"], f"under autocast, {_lowest(autocast, expected)}"),
            }
            for precision, (rate, mode) in peers.items():
                embedder = vreid.Embedder(model, precision=precision)
                own = len(files) / median_seconds({"": partial(embedder.embed, files)}, 3)[""]
                agreement = _lowest(embedder.embed(files), expected)
                yield Row(
                    f"converted {name.upper()}, `{precision}`",
                    f"{len(files)} JPEG files, {statistics} statistics",
                    f"{own:.1f}/s in {embedder.precision}, {agreement}",
                    f"fast-reid {mode}: {rate:.1f}/s",
                    own / rate,
                )


def _lowest(embeddings: np.ndarray, expected: np.ndarray) -> str:
    return f"lowest cosine {(embeddings * expected).sum(axis=1).min():.5f}"

"""Checks each precision of OpenVINO against float32 Keras, on real crops."""

from collections.abc import Iterator

import keras_vreid as vreid
from keras_vreid.inference.hardware import cpu_has_bfloat16
from scripts.benchmarks import Bench, Row

PRESETS = "fast", "default"
PRECISIONS = "float32", *["bfloat16"] * cpu_has_bfloat16(), "int8"


def prepare(bench: Bench) -> None:
    for preset in PRESETS:
        for precision in PRECISIONS:
            vreid.Embedder(preset, precision=precision)


def measure(bench: Bench) -> Iterator[Row]:
    val = bench.sightings("val")[: bench.size(None, 8)]
    for preset in PRESETS:
        reference = vreid.Embedder(preset, engine="keras", precision="float32").embed(val)
        baseline = vreid.evaluate_embeddings(reference, val).mAP
        for precision in PRECISIONS:
            embedder = vreid.Embedder(preset, precision=precision)
            embeddings = embedder.embed(val)
            change = 100 * (vreid.evaluate_embeddings(embeddings, val).mAP - baseline)
            lowest = (embeddings * reference).sum(axis=1).min()
            yield Row(
                f"`{preset}` in {embedder.precision}",
                f"val, {len(val)} crops",
                f"lowest cosine {lowest:.5f}, mAP {change:+.2f}",
                "float32 Keras",
            )

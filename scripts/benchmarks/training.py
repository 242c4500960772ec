"""Times `model.fit`, with its input pipeline, beside a bare PyTorch step on the same network."""

from collections.abc import Iterator
from functools import partial

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_peer


def measure(bench: Bench) -> Iterator[Row]:
    training, layers, steps = vreid.training, vreid.layers, bench.size(6, 1)
    theirs = run_peer(bench.peer_python, "pytorch_training.py", steps)
    model = training.training_copy(vreid.from_preset("fast"))
    model.compile("adamw", training.Contrastive())
    augment = [layers.RandomViewpoint(), layers.RandomCameraResponse(), layers.RandomOcclusion()]
    batches = training.identity_dataset(
        bench.sightings("train"), model, vehicles=32, views=2, augment=augment
    )
    fit = partial(model.fit, batches.take(steps), shuffle=False, verbose=0)
    ours = 64 * steps / median_seconds({"": fit}, bench.size(3, 1))[""]
    yield Row(
        "`model.fit` on `fast`, with decoding and augmentation",
        "batches of 64",
        f"{ours:.0f}/s",
        f"PyTorch's step alone: {theirs:.0f}/s",
        ours / theirs,
    )

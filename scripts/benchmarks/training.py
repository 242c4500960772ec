"""Times training beside PyTorch: one step, the input pipeline, and the time to the usual mAP."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np

import keras_vreid as vreid
from keras_vreid.models import preprocessing_of
from keras_vreid.training import assembly, load_recipe, training_copy
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_peer, seconds

RECIPE = "imagenet"
SHORT_RUN_EPOCHS = 20


def step_rates(bench: Bench) -> Iterator[Row]:
    recipe, train = load_recipe(RECIPE), bench.sightings("train")
    network = training_copy(assembly.starting_model(recipe.model))
    model = assembly.training_model(network, len(set(train.vehicle)), 100, recipe)
    plain, replacing = (
        assembly.recipe_batches(train, preprocessing_of(network), changed).dataset()
        for changed in (load_recipe(recipe, augment={"background": share}) for share in (0, 0.5))
    )
    batches = list(plain)
    fit = partial(model.fit, shuffle=False, verbose=0)
    jobs = {
        "a training step": lambda: [model.train_on_batch(*batch) for batch in batches],
        "the input pipeline alone": lambda: sum(1 for _ in plain),
        "`model.fit` on that pipeline": partial(fit, plain),
        "the same, with background replacement": partial(fit, replacing),
    }
    peer = run_peer(bench.peer_python, "pytorch_training.py", "step")
    images = sum(len(images) for images, _ in batches)
    for name, time in median_seconds(jobs, 3).items():
        rate = images / time
        yield Row(
            name, "batches of 64", f"{rate:.0f}/s", f"PyTorch's step: {peer:.0f}/s", rate / peer
        )


def race(bench: Bench) -> Iterator[Row]:
    """Our time is the whole call, with reading, tracing and saving. The peer's is its loop."""
    train, val, scratch = bench.sightings("train"), bench.sightings("val"), bench.scratch
    for name, sightings in (("train", train), ("val", val)):
        rows = [[sightings.file(i), vehicle] for i, vehicle in enumerate(sightings.vehicle)]
        (scratch / f"{name}.json").write_text(json.dumps(rows))
    recipe = load_recipe(
        RECIPE, epochs=SHORT_RUN_EPOCHS, validation={"keep": "last", "hold_out": 0}
    )
    ours = seconds(lambda: vreid.train(None, train, recipe, out=scratch / "run"))
    our_score = vreid.evaluate_model(val, scratch / "run").mAP
    theirs = run_peer(bench.peer_python, "pytorch_training.py", "usual", scratch)
    their_score = vreid.evaluate_embeddings(np.load(scratch / "val.npy"), val).mAP
    results = (
        f"{100 * our_score:.1f} mAP in {ours:.0f} s",
        f"the usual recipe: {100 * their_score:.1f} in {theirs:,.0f} s",
    )
    yield Row(f"`{RECIPE}`, {SHORT_RUN_EPOCHS} epochs", "train, then val", *results, theirs / ours)

"""Times training beside PyTorch: one step, the input pipeline, and the time to the usual mAP."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import hardware, markdown_table, median_seconds, run_peer, seconds

import keras_vreid as vreid
from keras_vreid.training import assembly, load_recipe, training_copy

RECIPE = "imagenet"
SHORT_RUN_EPOCHS = 20


def step_rates(train: vreid.Sightings, peer_python: str) -> str:
    recipe = load_recipe(RECIPE)
    network = training_copy(assembly.starting_model(recipe.model))
    model = assembly.training_model(network, len(set(train.vehicle)), 100, recipe)
    plain, replacing = (
        assembly.recipe_batches(train, network.input_shape[1:3], changed).dataset()
        for changed in (load_recipe(recipe, augment={"background": share}) for share in (0, 0.5))
    )
    batches = list(plain)
    fit = partial(model.fit, shuffle=False, verbose=0)
    jobs = {
        "our step": lambda: [model.train_on_batch(*batch) for batch in batches],
        "our input pipeline alone": lambda: sum(1 for _ in plain),
        "`model.fit` on that pipeline": partial(fit, plain),
        "the same, with background replacement": partial(fit, replacing),
    }
    peer = run_peer(peer_python, "pytorch_training.py", "step")
    images = sum(len(images) for images, _ in batches)
    rates = {"PyTorch's default step": peer}
    rates |= {name: images / time for name, time in median_seconds(jobs, 3).items()}
    rows = [[name, f"{value:.0f}", f"{value / peer:.1f}x"] for name, value in rates.items()]
    return markdown_table(["", "images a second", "against PyTorch"], rows)


def race(train: vreid.Sightings, val: vreid.Sightings, peer_python: str, scratch: Path) -> str:
    """Our time is the whole call, with reading, tracing and saving. The peer's is its loop."""
    for name, sightings in (("train", train), ("val", val)):
        rows = [[sightings.file(i), vehicle] for i, vehicle in enumerate(sightings.vehicle)]
        (scratch / f"{name}.json").write_text(json.dumps(rows))
    recipe = load_recipe(
        RECIPE, epochs=SHORT_RUN_EPOCHS, validation={"keep": "last", "hold_out": 0}
    )
    ours = seconds(lambda: vreid.train(None, train, recipe, out=scratch / "run"))
    our_score = vreid.evaluate_model(val, scratch / "run").mAP
    theirs = run_peer(peer_python, "pytorch_training.py", "usual", scratch)
    their_score = vreid.evaluate_embeddings(np.load(scratch / "val.npy"), val).mAP
    rows = [
        ["the usual recipe in PyTorch, 30 epochs", f"{100 * their_score:.1f}", f"{theirs:.0f}"],
        [f"`{RECIPE}`, {SHORT_RUN_EPOCHS} epochs", f"{100 * our_score:.1f}", f"{ours:.0f}"],
    ]
    return markdown_table(["recipe", "val mAP", "seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="labelled crops to train on")
    parser.add_argument("val", type=Path, help="labelled crops of other vehicles")
    parser.add_argument("--peer-python", required=True, help="the peers' interpreter")
    parser.add_argument("--race", action="store_true", help="trains both recipes in full instead")
    arguments = parser.parse_args()
    train, val = map(vreid.read_sightings, (arguments.train, arguments.val))
    print(hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.race:
            print(race(train, val, arguments.peer_python, Path(folder)))
        else:
            print(step_rates(train, arguments.peer_python))


if __name__ == "__main__":
    main()

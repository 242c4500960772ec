"""Trains one network under each augmentation, over three seeds. Rerun it to resume."""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.training import load_recipe
from scripts.harness import markdown_table
from scripts.runs import trained

SEEDS = (0, 1, 2)
# Smaller and shorter than the `fast` preset's run, so that thirty runs suit a CPU.
BASE = load_recipe(
    "imagenet", epochs=20, model={"input_size": 64}, validation={"keep": "last", "hold_out": 0}
)
PAPERS = asdict(load_recipe("siamese").augment)
OURS = asdict(BASE.augment)
ARMS = {
    "none": {key: type(value)() for key, value in OURS.items()} | {"crop": 1.0},
    "the paper's, without replacement": PAPERS | {"background": 0},
    "the paper's, in full": PAPERS,
    "ours, without replacement": OURS | {"background": 0},
    "ours, with replacement": OURS | {"background": 0.5},
}


def simulated_site(folder: Path, seed: int) -> Path:
    """Returns a site's manifest without its exact masks, which a user would not have."""
    if not folder.exists():
        vreid.simulate(folder, vehicles=150, cameras=4, seed=seed)
    lines = (folder / "sightings.csv").read_text().splitlines()
    (folder / "crops.csv").write_text("".join(f"{line.rpartition(',')[0]}\n" for line in lines))
    return folder / "crops.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("-o", "--out", type=Path, required=True, help="where the runs are kept")
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out
    source, target = (simulated_site(out / f"site-{seed}", seed) for seed in (21, 22))
    studies = {
        "real": (data / "train.csv", [data / "val.csv", data / "new-camera.csv", target]),
        "simulated": (source, [target]),
    }
    rows = []
    for number, (arm, augment) in enumerate(ARMS.items()):
        scores = [[] for _ in SEEDS]
        for name, (train, tests) in studies.items():
            for seed, of_seed in zip(SEEDS, scores, strict=True):
                recipe = load_recipe(BASE, seed=seed, augment=augment)
                run = trained(train, recipe, out / f"{name}-{number}-{seed}")
                embedder = vreid.Embedder(run, engine="keras")
                of_seed += [100 * vreid.evaluate_model(test, embedder).mAP for test in tests]
        rows.append([arm, *(f"{x.mean():.1f} ± {x.std(ddof=1):.1f}" for x in np.array(scores).T)])
        print(rows[-1], flush=True)
    tests = ["val", "new camera", "real to simulated", "simulated, site to site"]
    print(markdown_table(["augmentation", *tests], rows))


if __name__ == "__main__":
    main()

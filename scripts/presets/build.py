"""Rebuilds the presets in saved_models/ from the two-camera data. Rerun it to resume.

The data's folder holds train.csv, val.csv and new-camera.csv. Only train.csv is fitted.
Afterwards, scripts/presets/measure.py calibrates and scores them.
"""

import argparse
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import keras_vreid as vreid
from keras_vreid.atomic import atomic_folder
from keras_vreid.training import load_recipe
from keras_vreid.zoo.presets import PRESETS
from keras_vreid.zoo.storage import describe, load_verification_head
from scripts.presets.mixed_training import (
    SITES,
    Plan,
    mixed_batches,
    resnet34_start,
    simulated_sites,
    train_mixed,
)
from scripts.runs import trained

DATA = (
    "405 vehicles, two crops each, from the Vehicle Re-ID Dataset by Minh Khoa Truong Nguyen, "
    "Thinh Luong Truong and Luan Nguyen Thanh (github.com/Khoa-Nguyen-Truong/Vehicle-Re-ID-Dataset "
    "at 3d129a21, Apache-2.0)."
)
LIMITS = (
    "Trained on two daytime cameras on one road. About 60% of the vehicles are motorcycles, and "
    "nearly all are seen from behind. It has not learned to match a front view to a rear view."
)
MIXED_DATA = f"{DATA} Also 3,900 simulated vehicles, from every side."
MIXED_LIMITS = (
    "Its real crops are from two daytime cameras on one road: about 60% motorcycles, nearly all "
    "seen from behind. What it knows of other sides comes from a simulator with eight body types, "
    "and has not been measured on real vehicles. It has never seen night or rain."
)
# Each run's start, which is another run, a preset or ImageNet weights, and its plan.
RUNS = {
    "mixed18": (
        "resnet18_h.two_camera",
        Plan(steps=3500, learning_rate=1.2e-3, real=12, simulated=20),
    ),
    "mixed34": ("imagenet", Plan(steps=2600, learning_rate=1e-3, seed=1)),
    "mixed34-further": (
        "mixed34",
        Plan(steps=1800, learning_rate=1e-3, real=12, simulated=20, seed=2),
    ),
}
HEADLINES = {
    "default": (
        "resnet18_h.two_camera_simulated",
        "resnet18_h.two_camera, trained further on real and simulated vehicles together.",
    ),
    "accurate": (
        "resnet18_34_h.two_camera_simulated",
        "The default's network and most of a ResNet-34, each on a crop and on its mirror image.",
    ),
}


@dataclass(frozen=True)
class Job:
    recipe: str
    preset: str
    description: str


JOBS = {
    "resnet18": Job(
        "imagenet",
        "resnet18_h.two_camera",
        "ResNet-18's first three stages, from timm's ImageNet weights, with horizontal pooling.",
    ),
    "qd-dlf": Job(
        "qd-dlf-small",
        "qd_dlf.two_camera",
        "QD-DLF at a quarter of the paper's width, trained from random weights.",
    ),
    "siamese": Job(
        "siamese-small",
        "siamese_resnet50.two_camera",
        "Siamese ResNet-50, from timm's ImageNet weights, with its verification head.",
    ),
}


def save(model: Any, name: str, about: dict[str, Any], parts: list[str]) -> None:
    folder = PRESETS / name
    shutil.rmtree(folder, ignore_errors=True)
    if parts:
        with atomic_folder(folder) as staging:
            card = describe(vreid.models.QDDLF([vreid.from_preset(p) for p in parts]), name, about)
            card.parts = parts
            card.write(staging)
    else:
        vreid.save_model(model, folder, name=name, about=about, half=True)


def build_from_recipe(key: str, data: Path, runs: Path) -> None:
    job = JOBS[key]
    recipe = load_recipe(job.recipe, validation={"keep": "last", "hold_out": 0})
    run = trained(data / "train.csv", recipe, runs / key)
    about = facts(key, job.description, DATA, LIMITS, asdict(recipe))
    model, parts = vreid.from_preset(run), []
    if key == "siamese":
        model = vreid.models.Siamese(2, model)
        head = load_verification_head(vreid.zoo.locate(run))
        vreid.models.verification_head(model).set_weights(head.get_weights())
    if key == "qd-dlf":
        for network in vreid.models.qd_dlf.separate_networks(model):
            parts.append(f"{network.name.lower()}.two_camera")
            description = f"The {network.name} network of {job.preset}."
            save(network, parts[-1], about | {"description": description}, [])
    save(model, job.preset, about, parts)


def mixed_network(key: str, data: Path, runs: Path) -> Any:
    """Trains one of `RUNS`, unless the folder `runs` has it."""
    if not (runs / key).exists():
        start, plan = RUNS[key]
        if start in RUNS:
            network = mixed_network(start, data, runs)
        else:
            network = resnet34_start() if start == "imagenet" else vreid.from_preset(start)
        real, sites = vreid.read_sightings(data / "train.csv"), simulated_sites(runs)
        train_mixed(network, mixed_batches(real, sites, (128, 128), plan), plan)
        vreid.save_model(network, runs / key)
    return vreid.from_preset(runs / key)


def build_headline(key: str, data: Path, runs: Path) -> None:
    model, stages = mixed_network("mixed18", data, runs), ["mixed18"]
    if key == "accurate":
        model, stages = (
            vreid.models.Ensemble([model, mixed_network("mixed34-further", data, runs)]),
            list(RUNS),
        )
    recipe = {stage: {"start": RUNS[stage][0], **asdict(RUNS[stage][1])} for stage in stages}
    name, description = HEADLINES[key]
    save(
        model,
        name,
        facts(key, description, MIXED_DATA, MIXED_LIMITS, recipe | {"simulated_sites": SITES}),
        [],
    )


def facts(key: str, description: str, data: str, limits: str, recipe: dict) -> dict[str, Any]:
    rebuild = f"python -m scripts.presets.build DATA {key}"
    own = {"description": description, "data": data, "licence": "Apache-2.0", "limits": limits}
    return own | {"rebuild": rebuild, "recipe": recipe}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("presets", nargs="+", choices=[*JOBS, *HEADLINES])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where training is kept")
    arguments = parser.parse_args()
    for key in arguments.presets:
        (build_from_recipe if key in JOBS else build_headline)(key, arguments.data, arguments.runs)


if __name__ == "__main__":
    main()

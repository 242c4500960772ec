"""Rebuilds the presets in saved_models/ from the two-camera data. Rerun it to resume.

The data's folder holds train.csv, val.csv and new-camera.csv. Only train.csv is fitted.
Afterwards, scripts/presets/measure.py scores them and measures their int8 ranges.
"""

import argparse
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import keras_vreid as vreid
from keras_vreid.atomic import atomic_folder
from keras_vreid.training import load_recipe
from keras_vreid.zoo.catalog import PRESETS
from keras_vreid.zoo.storage import describe, load_verification_head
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
TRANSFORMER_LIMITS = (
    "Its real training crops are from two daytime cameras on one road, nearly all seen from "
    "behind. What it knows of other sides comes from DINOv2 and from a simulator. Matching a car's "
    "front to its rear narrows a search, but does not identify the car. It has not been measured "
    "on real night or rain."
)


@dataclass(frozen=True)
class Headline:
    """The transformer at one input size, joined with a ResNet that has `share` of each score."""

    preset: str
    description: str
    input_size: int
    resnet: str
    share: float


HEADLINES = {
    "default": Headline(
        "vit_small_resnet18.two_camera_simulated",
        "DINOv2-small, fine-tuned on real and simulated vehicles, joined with `fast`.",
        168,
        "resnet18_h.two_camera_simulated",
        0.2,
    ),
    "accurate": Headline(
        "vit_small_resnet18_34.two_camera_simulated",
        "The default's transformer on more pixels, joined with a ResNet-18 and a ResNet-34.",
        224,
        "resnet18_34_h.two_camera_simulated",
        0.2,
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


def build_headline(key: str, data: Path, runs: Path) -> None:
    """Only `default` stores the transformer. `accurate` refers to it, so build that second."""
    job, recipe = HEADLINES[key], load_recipe("transformer")
    run = trained(data / "train.csv", recipe, runs / "transformer")
    parts = [job.resnet] if key == "default" else [HEADLINES["default"].preset, job.resnet]
    transformer = vreid.from_preset(run, input_size=job.input_size)
    model = vreid.models.Joined(
        [transformer, vreid.from_preset(job.resnet)], [1 - job.share, job.share]
    )
    simulated = f"{DATA} Also simulated vehicles, from every side. It starts from DINOv2-small."
    about = facts(key, job.description, simulated, TRANSFORMER_LIMITS, asdict(recipe))
    shutil.rmtree(PRESETS / job.preset, ignore_errors=True)
    vreid.save_model(model, PRESETS / job.preset, name=job.preset, about=about, bits=8, parts=parts)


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

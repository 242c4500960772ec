"""Rebuilds the presets in saved_models/ from the two-camera data. Rerun it to resume.

The data's folder holds train.csv, val.csv and new-camera.csv. Only train.csv is fitted.
"""

import argparse
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from runs import trained

import keras_vreid as vreid
from keras_vreid.atomic import atomic_folder
from keras_vreid.training import load_recipe
from keras_vreid.zoo.presets import PRESETS
from keras_vreid.zoo.storage import describe, load_verification_head

DATA = (
    "405 vehicles, two crops each, from the Vehicle Re-ID Dataset by Minh Khoa Truong Nguyen, "
    "Thinh Luong Truong and Luan Nguyen Thanh (github.com/Khoa-Nguyen-Truong/Vehicle-Re-ID-Dataset "
    "at 3d129a21, Apache-2.0)."
)
LIMITS = (
    "Trained on two daytime cameras on one road. About 60% of the vehicles are motorcycles, and "
    "nearly all are seen from behind. It has not learned to match a front view to a rear view."
)


@dataclass(frozen=True)
class Job:
    recipe: str
    preset: str
    description: str


JOBS = {
    "default": Job(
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


def scores_on(model: Any, data: Path) -> dict[str, Any]:
    """Scores in float32, with a 95% bootstrap interval that resamples whole vehicles."""
    embedder, result = vreid.Embedder(model, precision="float32"), {}
    for split in ("val", "new-camera"):
        sightings = vreid.read_sightings(data / f"{split}.csv")
        scores = vreid.evaluate_model(sightings, embedder)
        result[split] = {
            "mAP": round(scores.mAP, 4),
            "mAP_interval": [round(bound, 4) for bound in scores.intervals()["mAP"]],
            "rank1": round(float(scores.cmc[0]), 4),
            "queries": scores.queries,
        }
    return result


def publish(model: Any, name: str, about: dict[str, Any], data: Path, parts: list[str]) -> None:
    folder = PRESETS / name
    shutil.rmtree(folder, ignore_errors=True)
    if parts:
        with atomic_folder(folder) as staging:
            card = describe(vreid.models.QDDLF([vreid.from_preset(p) for p in parts]), name, about)
            card.parts = parts
            card.write(staging)
    else:
        card = vreid.save_model(model, folder, name=name, about=about, half=True)
    card.about = about | {"scores": scores_on(name, data)}
    card.write(folder)
    print(name, card.about["scores"])


def build(key: str, data: Path, runs: Path) -> None:
    job = JOBS[key]
    recipe = load_recipe(job.recipe, validation={"keep": "last", "hold_out": 0})
    run = trained(data / "train.csv", recipe, runs / key)
    about = {
        "description": job.description,
        "data": DATA,
        "licence": "Apache-2.0",
        "limits": LIMITS,
        "rebuild": f"python scripts/build_presets.py DATA {key}",
        "recipe": asdict(recipe),
    }
    model, parts = vreid.from_preset(run), []
    if key == "siamese":
        model = vreid.models.Siamese(2, model)
        head = load_verification_head(vreid.zoo.locate(run))
        vreid.models.verification_head(model).set_weights(head.get_weights())
    if key == "qd-dlf":
        for network in vreid.models.qd_dlf.separate_networks(model):
            parts.append(f"{network.name.lower()}.two_camera")
            description = f"The {network.name} network of {job.preset}."
            publish(network, parts[-1], about | {"description": description}, data, [])
    publish(model, job.preset, about, data, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("presets", nargs="+", choices=JOBS)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where training is kept")
    arguments = parser.parse_args()
    for key in arguments.presets:
        build(key, arguments.data, arguments.runs)


if __name__ == "__main__":
    main()

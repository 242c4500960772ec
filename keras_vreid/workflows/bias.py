"""`vreid bias`: measures how easily datasets are told apart, before and after augmentation."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras

from keras_vreid.atomic import atomic_folder, require_unused
from keras_vreid.data.images import read_row
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.errors import InputError
from keras_vreid.messages import messages_shown
from keras_vreid.models.classifier import Classifier
from keras_vreid.reports.plots import plot_confusions
from keras_vreid.threads import in_order
from keras_vreid.training.assembly import augmentations
from keras_vreid.training.bias import Confusion, name_that_dataset, split_equally
from keras_vreid.training.recipe import RecipeSource, load_recipe

_MOST_DATASETS = 50

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BiasStudy:
    """The datasets' names, the images taken from each by split, and the two results."""

    datasets: list[str]
    images: dict[str, int]
    trunk: str
    before: Confusion
    after: Confusion

    def to_dict(self) -> dict[str, Any]:
        """Returns the study as `bias.json` holds it."""
        return {
            "datasets": self.datasets,
            "images_from_each": self.images,
            "trunk": self.trunk,
            "chance": 1 / len(self.datasets),
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
        }


@messages_shown()
def measure_bias(
    datasets: Sequence[Data],
    out: str | os.PathLike[str],
    *,
    trunk: str = "resnet18",
    weights: str | None = "imagenet",
    recipe: RecipeSource = "siamese",
    samples: int = 1000,
    epochs: int = 6,
    seed: int = 0,
) -> BiasStudy:
    """Trains a classifier to name each image's dataset, and writes `bias.json` and `bias.png`.

    Args:
        datasets: Two or more manifests or folders. Labels are optional.
        out: A new folder.
        trunk: As for `models.Classifier`.
        weights: As for `models.Classifier`.
        recipe: Whose augmentation makes the "after" result. The default is the paper's.
        samples: The most images taken from each dataset.
        epochs: For each of the two classifiers.
        seed: Decides the samples, the splits and the training.

    Returns:
        Each classifier's accuracy and confusion matrix, before and after augmentation.
    """
    if isinstance(datasets, str) or not 2 <= len(datasets) <= _MOST_DATASETS:
        raise InputError(f"The study compares from 2 to {_MOST_DATASETS} datasets.")
    if epochs < 1 or samples < 20:
        raise InputError(
            f"`epochs` must be 1 or more and `samples` 20 or more. Received {epochs} and {samples}."
        )
    require_unused(Path(out))
    spec = load_recipe(recipe).augment
    tables = [read_sightings(data) for data in datasets]
    parts = split_equally(tables, samples, seed)
    for part in parts.values():
        # A bad image is found now, and not after the first classifier has trained.
        list(in_order(lambda row, s=part.sightings: read_row(s, row).size, range(len(part.groups))))  # type: ignore[misc]

    keras.utils.set_random_seed(seed)
    classifier = Classifier(len(tables), trunk, weights=weights)
    # Both classifiers load images at one size, so the recipe's crop becomes a shift.
    spec = replace(spec, crop=1.0, shift=max(spec.shift, (1 - spec.crop) / 2))
    # Backgrounds are pooled over all datasets, and come from the training split alone.
    augment = augmentations(spec, parts["train"].sightings, classifier.input_shape[1:3], seed)
    results = {}
    for stage, layers in (("Before augmentation", []), ("After augmentation", augment)):
        logger.info(f"{stage}: fine-tuning {trunk} on {len(parts['train'].groups)} images.")
        results[stage] = name_that_dataset(classifier, parts, layers, epochs, seed)

    images = {name: len(part.groups) // len(tables) for name, part in parts.items()}
    study = BiasStudy(_names([table.source for table in tables]), images, trunk, *results.values())
    with atomic_folder(Path(out)) as folder:
        (folder / "bias.json").write_text(json.dumps(study.to_dict(), indent=2), encoding="utf-8")
        plot_confusions(
            {k: v.counts for k, v in results.items()}, study.datasets, folder / "bias.png"
        )
    return study


def _names(sources: list[str]) -> list[str]:
    """Returns the shortest kind of name that tells all the datasets apart."""
    paths = [Path(source).absolute() for source in sources]
    for names in ([path.stem for path in paths], [path.parent.name for path in paths], sources):
        if len(set(names)) == len(names):
            return names
    return [f"{number}. {path.stem}" for number, path in enumerate(paths, start=1)]

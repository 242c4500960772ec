"""The "name that dataset" study: how easily a classifier tells datasets' images apart."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.models.contract import preprocessing_of
from keras_vreid.training.datasets import Augmentations, BatchStream, LabelledImages, needs_masks
from keras_vreid.training.hardware import training_copy
from keras_vreid.training.samplers import ImageSampler

SHARES = {"train": 0.7, "val": 0.15, "test": 0.15}
_FEWEST_IMAGES = 3
_BATCH = 32

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """One split. Its `vehicle` column holds each image's dataset, and `groups` its vehicle."""

    sightings: Sightings
    groups: NDArray[np.int64]


@dataclass(frozen=True)
class Confusion:
    """How test images were classified: `counts[i, j]` of dataset i were taken for dataset j."""

    counts: NDArray[np.int64]
    vehicles: int

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.counts) / self.counts.sum())

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval. Images of one vehicle are alike, so each vehicle counts once."""
        spread, share = 1.96**2 / self.vehicles, self.accuracy
        margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
        low, high = ((share + spread / 2 + side) / (1 + spread) for side in (-margin, margin))
        return max(0.0, low), min(1.0, high)

    def to_dict(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "interval": list(self.interval),
            "confusion": (self.counts / self.counts.sum(axis=1, keepdims=True)).tolist(),
            "counts": self.counts.tolist(),
        }


def split_equally(datasets: Sequence[Sightings], samples: int, seed: int) -> dict[str, Part]:
    """Splits 70/15/15, with equal numbers from each dataset and no vehicle in two splits.

    A label that two datasets share is taken to be one vehicle.
    """
    rng = np.random.default_rng(seed)
    source = np.repeat(np.arange(len(datasets)), [len(dataset) for dataset in datasets])
    groups = label_codes(key for n, dataset in enumerate(datasets) for key in _vehicles(dataset, n))
    split_of = _assign_vehicles(groups, source, rng)[groups]
    rows = [(dataset, row) for dataset in datasets for row in range(len(dataset))]
    files = np.array([dataset.file(row) for dataset, row in rows], dtype=object)
    masks = np.array([d.file(r, "mask") if d.has_mask(r) else "" for d, r in rows])

    pools = [
        [
            rng.permutation(np.flatnonzero((split_of == split) & (source == n)))
            for n in range(len(datasets))
        ]
        for split in range(len(SHARES))
    ]
    total = min(
        samples, *(min(map(len, p)) / s for p, s in zip(pools, SHARES.values(), strict=True))
    )
    if round(total * SHARES["test"]) < _FEWEST_IMAGES:
        smallest = min(range(len(datasets)), key=lambda n: min(len(pool[n]) for pool in pools))
        raise InputError(
            f"{datasets[smallest].source} has too few images or vehicles to split 70/15/15. "
            "Each dataset needs about 20 images, of 7 vehicles or more."
        )
    parts = {}
    for (name, share), pool in zip(SHARES.items(), pools, strict=True):
        picked = np.concatenate([candidates[: round(total * share)] for candidates in pool])
        sightings = Sightings(files[picked], vehicle=source[picked], mask=masks[picked])
        parts[name] = Part(sightings, groups[picked])
    return parts


def _vehicles(dataset: Sightings, number: int) -> list[str]:
    """Names each row's vehicle by its label or, failing that, by its track or its file."""
    labels = [""] * len(dataset) if dataset.vehicle is None else dataset.vehicle
    return [
        f"vehicle {label}"
        if label
        else f"track {number} {track}"
        if track >= 0
        else dataset.file(row)
        for row, (label, track) in enumerate(zip(labels, dataset.track_codes(), strict=True))
    ]


def _assign_vehicles(
    groups: NDArray[Any], source: NDArray[Any], rng: np.random.Generator
) -> NDArray[Any]:
    """Gives each vehicle, in random order, to the split that its datasets have filled least."""
    images = np.zeros((groups.max() + 1, source.max() + 1))
    np.add.at(images, (groups, source), 1)
    wanted = np.outer(list(SHARES.values()), images.sum(axis=0))
    filled, split_of = np.zeros_like(wanted), np.zeros(len(images), dtype=np.int64)
    for group in rng.permutation(len(images)):
        split_of[group] = np.argmin((filled + images[group] / 2) / wanted @ images[group])
        filled[split_of[group]] += images[group]
    return split_of


def name_that_dataset(
    classifier: keras.Model, parts: dict[str, Part], augment: Augmentations, epochs: int, seed: int
) -> Confusion:
    """Fine-tunes a copy of the classifier, and tests the epoch that did best on validation.

    `augment` changes all three splits: the question is whether augmented data still shows where
    it came from.
    """
    model, preprocessing = training_copy(classifier), preprocessing_of(classifier)
    sources = {
        n: LabelledImages(p.sightings, preprocessing, needs_masks(augment))
        for n, p in parts.items()
    }

    def batches(name: str, sampler: Any) -> BatchStream:
        return BatchStream(sources[name], sampler, augment, seed + list(parts).index(name))

    def confusion(name: str) -> Confusion:
        classes, rows = classifier.output_shape[1], np.arange(len(parts[name].groups))
        counts = np.zeros((classes, classes), dtype=np.int64)
        fixed = batches(name, _InOrder(len(rows)))
        for chunk, chance in fixed.plan():
            images, labels = fixed.finish(*fixed.source.load(chunk), chance)
            guesses = np.asarray(model.predict_on_batch(images), np.float32).argmax(axis=1)
            np.add.at(counts, (labels, guesses), 1)
        return Confusion(counts, len(set(parts[name].groups)))

    best = {"accuracy": -1.0, "weights": model.get_weights()}

    def keep_best(epoch: int, logs: dict[str, float]) -> None:
        accuracy = confusion("val").accuracy
        logger.info(f"Epoch {epoch + 1}/{epochs}: validation accuracy {100 * accuracy:.1f}")
        if accuracy >= best["accuracy"]:
            best.update(accuracy=accuracy, weights=model.get_weights())

    training = batches("train", ImageSampler(sources["train"].vehicles, _BATCH))
    # Without batch normalization, VGG-16 diverges at the others' rate.
    rate = 1e-4 if classifier.name == "vgg16" else 1e-3
    schedule = keras.optimizers.schedules.CosineDecay(rate, epochs * training.sampler.steps)
    model.compile(keras.optimizers.Adam(schedule), keras.losses.SparseCategoricalCrossentropy(True))
    callback = keras.callbacks.LambdaCallback(on_epoch_end=keep_best)
    model.fit(training.dataset(), epochs=epochs, callbacks=[callback], shuffle=False, verbose=0)
    model.set_weights(best["weights"])
    return confusion("test")


class _InOrder:
    """A sampler that gives each row exactly once."""

    def __init__(self, count: int) -> None:
        self._rows, self.steps = np.arange(count), math.ceil(count / _BATCH)

    def epoch(self, number: int, rng: np.random.Generator) -> Any:
        return iter(np.array_split(self._rows, self.steps))

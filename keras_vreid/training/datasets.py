"""Batches for `model.fit`: a `tf.data.Dataset` on TensorFlow, and a `PyDataset` elsewhere.

Each pass is one epoch, drawn afresh. Labels number the vehicles from 0, in order of appearance,
and rows without a vehicle are left out. A `RandomBackground` in `augment` brings masks along.
`input_size` is best given as the model itself, whose preprocessing is then used. With a plain
size, `resampling` says how to resize.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import cv2
import keras
import numpy as np

from keras_vreid.data.images import Preprocessing, Resampling, Size, read_row
from keras_vreid.data.labels import label_codes
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.layers.augmentation import RandomImageLayer
from keras_vreid.layers.background import RandomBackground
from keras_vreid.layers.base import Tensor
from keras_vreid.models.contract import preprocessing_of
from keras_vreid.threads import in_order, usable_cores
from keras_vreid.training.backgrounds import TrainingMasks
from keras_vreid.training.samplers import IdentitySampler, ImageSampler, PairSampler, Rows, Sampler

Dataset = Any
Augmentations = Sequence[keras.layers.Layer]
Sized: TypeAlias = keras.Model | Preprocessing | int | Size
Arrange = Callable[[Tensor, Tensor], tuple[Any, Any]]

_MAX_PARALLEL_BATCHES = 16


def image_dataset(
    data: Data,
    input_size: Sized,
    batch_size: int = 64,
    *,
    augment: Augmentations = (),
    seed: int = 0,
    resampling: Resampling | None = None,
) -> Dataset:
    """Makes shuffled batches of images, for a classification loss.

    Args:
        data: Labelled sightings. Rows with no vehicle are left out.
        input_size: The model, whose preprocessing is then used. Or a side, or (height, width).
        batch_size: Images in a batch.
        augment: Layers to apply to each batch, such as `layers.RandomViewpoint`.
        seed: The same seed gives the same batches.
        resampling: With a plain size: "area", which is the default, or "bicubic".

    Returns:
        A dataset for `model.fit`: a `tf.data.Dataset` on TensorFlow, and a `PyDataset` elsewhere. A
        batch is `(images, labels)`, with the vehicles numbered from 0.
    """
    source = LabelledImages(data, _preprocessing(input_size, resampling), needs_masks(augment))
    sampler = ImageSampler(source.vehicles, _positive("batch_size", batch_size))
    return BatchStream(source, sampler, augment, seed).dataset()


def identity_dataset(
    data: Data,
    input_size: Sized,
    vehicles: int = 32,
    views: int = 2,
    *,
    augment: Augmentations = (),
    seed: int = 0,
    resampling: Resampling | None = None,
) -> Dataset:
    """Makes P x K batches, which hold several views of each vehicle, as metric losses need.

    Args:
        data: Labelled sightings. Rows with no vehicle are left out.
        input_size: The model, whose preprocessing is then used. Or a side, or (height, width).
        vehicles: Vehicles in a batch (P).
        views: Images of each (K), from different cameras where there are any.
        augment: Layers to apply to each batch, such as `layers.RandomViewpoint`.
        seed: The same seed gives the same batches.
        resampling: With a plain size: "area", which is the default, or "bicubic".

    Returns:
        A dataset for `model.fit`: a `tf.data.Dataset` on TensorFlow, and a `PyDataset` elsewhere. A
        batch is `(images, labels)`, with the vehicles numbered from 0.

    Example:
        ```py
        batches = identity_dataset("crops.csv", model, vehicles=16, views=4)
        model.fit(batches, epochs=10, shuffle=False)
        ```
    """
    source = LabelledImages(data, _preprocessing(input_size, resampling), needs_masks(augment))
    shape = _positive("vehicles", vehicles), _positive("views", views)
    sampler = IdentitySampler(source.vehicles, camera_codes(source.sightings), *shape)
    return BatchStream(source, sampler, augment, seed).dataset()


def pair_dataset(
    data: Data,
    input_size: Sized,
    pairs: int = 48,
    negatives: float = 1.0,
    *,
    augment: Augmentations = (),
    seed: int = 0,
    resampling: Resampling | None = None,
) -> Dataset:
    """Makes batches of image pairs, for a `Siamese` model.

    Args:
        data: Labelled sightings. Rows with no vehicle are left out.
        input_size: The model, whose preprocessing is then used. Or a side, or (height, width).
        pairs: Pairs in a batch.
        negatives: Pairs of different vehicles for each pair of the same vehicle.
        augment: Layers to apply to each batch, such as `layers.RandomViewpoint`.
        seed: The same seed gives the same batches.
        resampling: With a plain size: "area", which is the default, or "bicubic".

    Returns:
        A dataset for `model.fit`: a `tf.data.Dataset` on TensorFlow, and a `PyDataset` elsewhere. A
        batch is `((images_a, images_b), (labels_a, labels_b, same))`, where `same` is 1 or 0.
    """
    source = LabelledImages(data, _preprocessing(input_size, resampling), needs_masks(augment))
    sampler = PairSampler(source.vehicles, _positive("pairs", pairs), lambda _: negatives)
    return BatchStream(source, sampler, augment, seed, arrange=as_pairs).dataset()


def as_pairs(images: Tensor, labels: Tensor) -> tuple[Any, Any]:
    """Arranges a `PairSampler`'s batch as `Siamese` takes it."""
    first, second = keras.ops.split(labels, 2)
    same = keras.ops.cast(keras.ops.equal(first, second), "int32")
    return tuple(keras.ops.split(images, 2)), (first, second, same)


def camera_codes(sightings: Sightings) -> Rows:
    return label_codes([""] * len(sightings) if sightings.camera is None else sightings.camera)


def needs_masks(augment: Augmentations) -> bool:
    return any(isinstance(layer, RandomBackground) for layer in augment)


def _preprocessing(given: Sized, resampling: Resampling | None) -> Preprocessing:
    if isinstance(given, keras.Model):
        given = preprocessing_of(given)
    elif not isinstance(given, Preprocessing):
        given = Preprocessing((given, given) if isinstance(given, int) else (given[0], given[1]))
    return replace(given, resampling=resampling or given.resampling)


def _positive(name: str, value: int) -> int:
    if value < 1:
        raise InputError(f"`{name}` must be 1 or more. Received: {name}={value!r}")
    return value


class LabelledImages:
    """The sightings that have a vehicle, read as `Embedder` reads them.

    With `masked`, each image has its mask as a fourth channel.
    """

    def __init__(self, data: Data, preprocessing: Preprocessing, masked: bool = False) -> None:
        self.preprocessing, self.size = preprocessing, preprocessing.size
        sightings = read_sightings(data)
        self.sightings: Sightings = sightings[sightings.require_vehicles("training") != ""]
        self.vehicles = label_codes(self.sightings.require_vehicles("training"))
        self.masks = TrainingMasks(self.sightings) if masked else None
        self.channels = 4 if masked else 3

    def load(self, rows: Rows) -> tuple[Tensor, Tensor]:
        images = np.empty((len(rows), *self.size, self.channels), dtype=np.float32)
        for image, row in zip(images, rows, strict=True):
            planes = [self.preprocessing(read_row(self.sightings, row))]
            cv2.merge(
                planes if self.masks is None else [*planes, self.masks.at(row, self.size)], image
            )
        return images, self.vehicles[rows].astype(np.int32)


@dataclass
class BatchStream:
    """Joins a sampler, decoding and augmentation. `epoch` is the next one to be drawn.

    Of several workers, each draws the same batches, and reads only its own `share` of each.
    `strengths` scales the random numbers that augment each place in a batch.
    """

    source: LabelledImages
    sampler: Sampler
    augment: Augmentations
    seed: int
    arrange: Arrange = field(default=lambda images, labels: (images, labels))
    epoch: int = 0
    share: Callable[[int], Rows | slice] = field(default=lambda size: slice(None))
    strengths: Any = 1.0

    @property
    def size(self) -> int:
        return len(next(self.plan())[0])

    def dataset(self) -> Dataset:
        if keras.backend.backend() != "tensorflow":
            return _EpochDataset(self)
        import tensorflow as tf

        # Not `from_generator`, which changes the whole process's memory allocation for the worse.
        def next_plan() -> tuple[Rows, Tensor]:
            rows, chance = zip(*self.plan(), strict=True)
            self.epoch += 1
            return np.stack(rows), np.stack(chance)

        def plans(_: Tensor) -> Dataset:
            drawn = tf.numpy_function(next_plan, [], [tf.int64, tf.float32])
            shaped = map(tf.ensure_shape, drawn, [(None, *rows.shape), (None, *chance.shape)])
            return tf.data.Dataset.from_tensor_slices(tuple(shaped))

        def batch(rows: Tensor, chance: Tensor) -> Any:
            images, labels = tf.numpy_function(self.source.load, [rows], [tf.float32, tf.int32])
            images.set_shape((size, *self.source.size, self.source.channels))
            labels.set_shape((size,))
            return self.finish(images, labels, chance)

        rows, chance = next(self.plan())
        size, as_written = len(rows), tf.autograph.experimental.do_not_convert
        # The tuner's thread sleeps for seconds at a time, and each epoch would wait for it to end.
        options, threads = tf.data.Options(), min(usable_cores(), _MAX_PARALLEL_BATCHES)
        options.autotune.enabled = False
        return (
            tf.data.Dataset.range(1)
            .flat_map(as_written(plans))
            .apply(tf.data.experimental.assert_cardinality(self.sampler.steps))
            .map(as_written(batch), threads)
            .prefetch(2)
            .with_options(options)
        )

    def plan(self) -> Iterator[tuple[Rows, Tensor]]:
        """Yields each batch's rows, and the random numbers that will augment them."""
        rng = np.random.default_rng([self.seed, self.epoch])
        draws = sum(layer.draws for layer in self.augment if isinstance(layer, RandomImageLayer))
        for rows in self.sampler.epoch(self.epoch, rng):
            own = self.share(len(rows))
            chance = rng.uniform(-1, 1, (len(rows), draws)) * self.strengths
            yield rows[own], chance.astype(np.float32)[own]

    def finish(self, images: Tensor, labels: Tensor, chance: Tensor) -> Any:
        return self.arrange(self.augmented(images, chance), labels)

    def augmented(self, images: Tensor, chance: Tensor) -> Tensor:
        for layer in self.augment:
            if isinstance(layer, RandomImageLayer):
                images = layer(images, training=True, chance=chance[:, : layer.draws])
                chance = chance[:, layer.draws :]
            else:
                images = layer(images, training=True)
        return images


class _EpochDataset(keras.utils.PyDataset):
    def __init__(self, batches: BatchStream) -> None:
        super().__init__()
        self._batches = batches
        self._plans = list(batches.plan())
        self._finished = False

    def __len__(self) -> int:
        return len(self._plans)

    def __getitem__(self, index: int) -> Any:
        rows, chance = self._plans[index]
        self._finished |= index == len(self) - 1
        parts = np.array_split(rows, min(len(rows), usable_cores()))
        loaded = zip(*in_order(self._batches.source.load, parts), strict=True)
        images, labels = map(np.concatenate, loaded)
        return self._batches.finish(images, labels, chance)

    def on_epoch_end(self) -> None:
        # Keras also calls this when it resets an iterator that has not been used.
        if self._finished:
            self._batches.epoch += 1
            self._plans, self._finished = list(self._batches.plan()), False

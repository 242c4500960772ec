"""Builds what a recipe describes: its batches, and a model with its losses."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_vreid import models
from keras_vreid.data.images import Preprocessing, Size
from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.inference.embedder import Embedder
from keras_vreid.layers import augmentation
from keras_vreid.layers.background import RandomBackground
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.embedding import CosineClassifier
from keras_vreid.matching.neighbours import all_neighbours
from keras_vreid.models.copying import with_precision
from keras_vreid.training.backgrounds import backgrounds_from_crops, backgrounds_from_scenes
from keras_vreid.training.datasets import (
    BatchStream,
    LabelledImages,
    as_pairs,
    camera_codes,
    needs_masks,
)
from keras_vreid.training.drift import Drift
from keras_vreid.training.losses import (
    ArcFace,
    Circle,
    CircleSoftmax,
    Contrastive,
    HardTriplet,
    Identification,
    penalty,
    spread,
)
from keras_vreid.training.optimizers import build_optimizer, optimizer_settings, penalize
from keras_vreid.training.recipe import (
    AugmentSettings,
    BatchSettings,
    Recipe,
)
from keras_vreid.training.samplers import (
    IdentitySampler,
    ImageSampler,
    MixedSampler,
    PairSampler,
    Sampler,
)
from keras_vreid.training.simulated import simulated_vehicles, stacked

_SIAMESE_OUTPUTS = ("id_a", "id_b", "same")
_COSINE_LOSSES = ("arcface", "circle_softmax")
# A vehicle's look-alikes are drawn from this many times as many as a group needs.
_LOOK_ALIKE_CHOICE = 4

logger = logging.getLogger(__name__)


def recipe_batches(
    sightings: Sightings, preprocessing: Preprocessing, recipe: Recipe
) -> BatchStream:
    """Returns the augmented batches that `training_model` takes, simulated vehicles included."""
    spec, crop, (height, width) = recipe.batches, recipe.augment.crop, preprocessing.size
    augment = augmentations(recipe.augment, sightings, preprocessing.size, recipe.seed)
    uncut = replace(preprocessing, size=(round(height / crop), round(width / crop)))
    tables = [sightings[sightings.require_vehicles("training") != ""]]
    if recipe.simulation.vehicles:
        tables.append(simulated_vehicles(recipe.simulation.vehicles))
    source = LabelledImages(
        stacked(tables) if tables[1:] else tables[0], uncut, needs_masks(augment)
    )

    def negatives(epoch: int) -> float:
        share = epoch / max(1, recipe.epochs - 1)
        return spec.first_negatives + (spec.last_negatives - spec.first_negatives) * share

    sampler: Sampler
    strengths: Any = 1.0
    if recipe.simulation.vehicles:
        real, simulated = map(partial(_identity_sampler, spec), tables, recipe.batch_vehicles())
        sampler = MixedSampler(real, simulated, len(tables[0]))
        strengths = np.repeat([[1], [recipe.simulation.augment]], [real.size, simulated.size], 0)
    elif spec.kind == "identities":
        sampler = _identity_sampler(spec, tables[0], recipe.batch_vehicles()[0])
    elif spec.kind == "pairs":
        sampler = PairSampler(source.vehicles, spec.size // 2, negatives)
    else:
        sampler = ImageSampler(source.vehicles, spec.size)

    def arrange(images: Tensor, labels: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        targets = {}
        if recipe.loss.verification:
            images, of_pairs = as_pairs(images, labels)
            targets = dict(zip(_SIAMESE_OUTPUTS, of_pairs, strict=True))
            # A row for each pair, so that replicas split the labels as they split the images.
            labels = ops.stack(of_pairs[:2], axis=1)
        return images, {n: targets.get(n, labels) for n in (*_loss_weights(recipe), "embedding")}

    return BatchStream(source, sampler, augment, recipe.seed, arrange, strengths=strengths)


def _identity_sampler(spec: BatchSettings, sightings: Sightings, per_batch: int) -> IdentitySampler:
    vehicles, similar = label_codes(sightings.require_vehicles("training")), None
    if spec.look_alikes > 1:
        first_rows = np.unique(vehicles, return_index=True)[1]
        looks = Embedder("fast", engine="keras", precision="float32").embed(sightings[first_rows])
        count = min(_LOOK_ALIKE_CHOICE * spec.look_alikes, len(looks) - 1)
        similar = all_neighbours(looks, count, groups=np.arange(len(looks))).rows
    cameras = camera_codes(sightings)
    return IdentitySampler(vehicles, cameras, per_batch, spec.views, similar, spec.look_alikes)


def augmentations(
    spec: AugmentSettings, sightings: Sightings, size: Size, seed: int
) -> list[layers.Layer]:
    """Returns the layers for images of `size`. Backgrounds default to parts of `sightings`."""
    geometry = spec.mirror, spec.rotation, spec.shear, spec.zoom, spec.shift
    steps = [
        any(geometry) and augmentation.RandomViewpoint(*geometry),
        spec.crop < 1 and augmentation.RandomWindow(*size),
        spec.background and _replacement(spec, sightings, size, seed),
        spec.blur and augmentation.RandomResolution(spec.blur),
        spec.cast and augmentation.RandomColourCast(spec.cast),
        spec.colour and augmentation.RandomCameraResponse(spec.colour),
        spec.occlusion and augmentation.RandomOcclusion(spec.occlusion),
    ]
    return [step for step in steps if step]


def _replacement(spec: AugmentSettings, sightings: Sightings, size: Size, seed: int) -> Any:
    if spec.scenes:
        return RandomBackground(backgrounds_from_scenes(spec.scenes, size, seed), spec.background)
    if len(scenes := backgrounds_from_crops(sightings, size, seed)):
        return RandomBackground(scenes, spec.background)
    logger.warning(
        "No crop has a vehicle-free part to use, so backgrounds are not replaced. "
        "Give a folder of empty scenes as `augment.scenes`."
    )
    return None


def _loss_weights(recipe: Recipe) -> dict[str, float]:
    spec = recipe.loss
    names = "contrastive", "triplet", "circle", "drift", *_COSINE_LOSSES
    weights = {name: getattr(spec, name) for name in names}
    if spec.verification:
        shares = spec.identification / 2, spec.identification / 2, spec.verification
        weights |= dict(zip(_SIAMESE_OUTPUTS, shares, strict=True))
    else:
        weights["identification"] = spec.identification
    return {name: weight for name, weight in weights.items() if weight or name in _SIAMESE_OUTPUTS}


def training_model(network: keras.Model, vehicles: int, steps: int, recipe: Recipe) -> keras.Model:
    """Puts the recipe's heads on `network`, and compiles the result for a run of `steps`.

    `vehicles` counts the real ones.
    """
    spec, classes = recipe.loss, vehicles + recipe.simulation.vehicles
    inputs = keras.Input(network.inputs[0].shape[1:])
    heads = {}
    if spec.drift:
        start = with_precision(network, network.layers[-1].dtype_policy.name)
        embeddings, heads["drift"] = Drift(network, start, name="drift")(inputs)
    else:
        embeddings = keras.tree.flatten(network(inputs))[0]
    if spec.verification:
        siamese = models.Siamese(vehicles, keras.Model(inputs, embeddings), dropout=spec.dropout)
        inputs, embeddings = siamese.inputs, siamese.get_layer("embeddings").output
        heads = dict(zip(_SIAMESE_OUTPUTS, siamese.outputs, strict=True))
    elif spec.identification:
        initializer = keras.initializers.RandomNormal(stddev=0.01)
        classifier = layers.Dense(classes, kernel_initializer=initializer, name="identify")
        heads["identification"] = classifier(layers.Dropout(spec.dropout)(embeddings))
    if spec.arcface or spec.circle_softmax:
        cosines = CosineClassifier(classes, name="cosines")(
            layers.Dropout(spec.dropout)(embeddings)
        )
        heads |= {n: layers.Identity(name=n, dtype="float32")(cosines) for n in _COSINE_LOSSES}
    outputs = {
        n: heads[n] if n in heads else layers.Identity(name=n)(embeddings)
        for n in (*_loss_weights(recipe), "embedding")
    }
    model = keras.Model(inputs, outputs)
    compile_by_recipe(model, network, vehicles, steps, recipe)
    return model


def compile_by_recipe(
    model: keras.Model,
    network: keras.Model,
    vehicles: int,
    steps: int,
    recipe: Recipe,
    first_step: int = 0,
) -> None:
    """Gives a `training_model` its losses, and a new optimizer that starts at `first_step`."""
    spec, weights = recipe.loss, _loss_weights(recipe)
    own = {
        "arcface": ArcFace(spec.arcface_margin, spec.scale, spec.label_smoothing),
        "circle": Circle(spec.circle_margin, spec.scale),
        "circle_softmax": CircleSoftmax(spec.circle_margin, spec.scale, spec.label_smoothing),
        "contrastive": Contrastive(spec.temperature, vehicles if recipe.simulation.vehicles else 0),
        "drift": penalty,
        "triplet": HardTriplet(spec.margin, spec.soft_margin, spec.normalize),
        "same": keras.losses.SparseCategoricalCrossentropy(),
    }
    identification = Identification(spec.label_smoothing, from_logits=not spec.verification)
    losses = {name: own.get(name, identification) for name in weights}
    optimizer = build_optimizer(
        optimizer_settings(recipe, network), model, network, steps, first_step
    )
    if spec.classifier_l2:
        penalize(model.get_layer("identify").kernel, spec.classifier_l2)
    if any(layer.compute_dtype == "float16" for layer in network.layers):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    model.compile(optimizer, losses, weights, metrics={"embedding": spread})

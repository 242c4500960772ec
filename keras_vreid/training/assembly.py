"""Builds what a recipe describes: the network, its batches, its losses and its optimizer."""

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
from keras_vreid.internals import all_layers
from keras_vreid.layers import augmentation
from keras_vreid.layers.background import RandomBackground
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.transformer import SelfAttention
from keras_vreid.matching.neighbours import all_neighbours
from keras_vreid.models.contract import with_precision
from keras_vreid.models.trunks import trunk_options
from keras_vreid.training.backgrounds import backgrounds_from_crops, backgrounds_from_scenes
from keras_vreid.training.datasets import (
    BatchStream,
    LabelledImages,
    as_pairs,
    camera_codes,
    needs_masks,
)
from keras_vreid.training.drift import Drift
from keras_vreid.training.losses import Contrastive, HardTriplet, Identification, penalty, spread
from keras_vreid.training.recipe import (
    AugmentSettings,
    BatchSettings,
    ModelSettings,
    OptimizerSettings,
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
from keras_vreid.zoo.presets import from_preset

_SIAMESE_OUTPUTS = ("id_a", "id_b", "same")
# A vehicle's look-alikes are drawn from this many times as many as a group needs.
_LOOK_ALIKE_CHOICE = 4

logger = logging.getLogger(__name__)


def starting_model(spec: ModelSettings) -> keras.Model:
    """Builds the network that a recipe names, or loads its preset."""
    options: dict[str, Any] = {
        "width": spec.width,
        "input_size": spec.input_size,
        "init_std": spec.init_std or None,
    }
    if spec.start in models.list_trunks():
        options |= {"stages": spec.stages, "blocks": spec.blocks}
        own = options.keys() & {"input_size", *trunk_options(spec.start)}
        trunk = models.build_trunk(spec.start, **{name: options[name] for name in own})
        if spec.head in ("average", "gem", "centre"):
            return models.PooledHead(trunk, spec.head, neck=spec.neck)
        grid = None if trunk.output.shape[1] % 4 else 4
        return models.DirectionalHead(trunk, spec.head, grid=grid, neck=spec.neck)
    if spec.start == "fdlf":
        return models.FDLF(spec.features, **options)
    if spec.start == "qd-dlf":
        joined = models.QDDLF(spec.head, **options)
        return joined.layers[-1] if len(spec.head) == 1 else joined
    return from_preset(spec.start)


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
    """Returns the layers for images of `size`. `sightings` lend backgrounds, by default."""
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
        "No crop has a vehicle-free part to lend, so backgrounds are not replaced. "
        "Give a folder of empty scenes as `augment.scenes`."
    )
    return None


def _loss_weights(recipe: Recipe) -> dict[str, float]:
    spec = recipe.loss
    weights = {"contrastive": spec.contrastive, "triplet": spec.triplet, "drift": spec.drift}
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
    spec, weights = recipe.loss, _loss_weights(recipe)
    inputs = keras.Input(network.inputs[0].shape[1:])
    heads = {}
    if spec.drift:
        embeddings, heads["drift"] = Drift(
            network, with_precision(network, network.layers[-1].dtype_policy.name), name="drift"
        )(inputs)
    else:
        embeddings = keras.tree.flatten(network(inputs))[0]
    if spec.verification:
        siamese = models.Siamese(vehicles, keras.Model(inputs, embeddings), dropout=spec.dropout)
        inputs, embeddings = siamese.inputs, siamese.get_layer("embeddings").output
        heads = dict(zip(_SIAMESE_OUTPUTS, siamese.outputs, strict=True))
    elif spec.identification:
        initializer = keras.initializers.RandomNormal(stddev=0.01)
        classes = vehicles + recipe.simulation.vehicles
        classifier = layers.Dense(classes, kernel_initializer=initializer, name="identify")
        heads["identification"] = classifier(layers.Dropout(spec.dropout)(embeddings))
    outputs = {
        n: heads[n] if n in heads else layers.Identity(name=n)(embeddings)
        for n in (*weights, "embedding")
    }
    model = keras.Model(inputs, outputs)

    own = {
        "contrastive": Contrastive(spec.temperature, vehicles if recipe.simulation.vehicles else 0),
        "drift": penalty,
        "triplet": HardTriplet(spec.margin),
        "same": keras.losses.SparseCategoricalCrossentropy(),
    }
    identification = Identification(spec.label_smoothing, from_logits=not spec.verification)
    losses = {name: own.get(name, identification) for name in weights}
    optimizer = build_optimizer(optimizer_settings(recipe, network), steps, model.trainable_weights)
    if spec.classifier_l2 and (spec.identification or spec.verification):
        _penalize(model.get_layer("identify").kernel, spec.classifier_l2)
    if any(layer.compute_dtype == "float16" for layer in network.layers):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    model.compile(optimizer, losses, weights, metrics={"embedding": spread})
    return model


def optimizer_settings(recipe: Recipe, network: keras.Model) -> OptimizerSettings:
    """Returns the recipe's optimizer, at the rate that this network gets."""
    spec = recipe.optimizer
    if any(isinstance(layer, SelfAttention) for layer in all_layers(network)):
        return replace(spec, learning_rate=spec.learning_rate * spec.transformer_factor)
    return spec


def build_optimizer(
    spec: OptimizerSettings, steps: int, weights: list[Any]
) -> keras.optimizers.Optimizer:
    """Returns the optimizer for a run of `steps`. Weight decay applies to kernels alone."""
    rate: Any = spec.learning_rate
    if spec.schedule == "cosine":
        warmup = max(1, round(spec.warmup * steps))
        rate = keras.optimizers.schedules.CosineDecay(
            rate / warmup, max(1, steps - warmup), warmup_target=rate, warmup_steps=warmup
        )
    elif spec.schedule == "step":
        drop = round(spec.drop_at * steps) - 1
        rate = keras.optimizers.schedules.PiecewiseConstantDecay([drop], [rate, rate / 10])
    if spec.name == "adamw":
        optimizer = keras.optimizers.AdamW(rate, spec.weight_decay, beta_1=spec.momentum)
        optimizer.exclude_from_weight_decay([w for w in weights if len(w.shape) < 2])
        return optimizer
    # Keras's own `weight_decay` bypasses the momentum, unlike the papers'.
    for weight in weights:
        if spec.weight_decay and len(weight.shape) > 1:
            _penalize(weight, spec.weight_decay)
    return keras.optimizers.SGD(rate, spec.momentum)


def _penalize(weight: Any, alpha: float) -> None:
    weight.regularizer = keras.regularizers.L2(alpha / 2)

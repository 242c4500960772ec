"""Builds what a recipe describes: the network, its batches, its losses and its optimizer."""

import logging
from typing import Any

import keras
from keras import layers, ops

from keras_vreid import models
from keras_vreid.data.images import Resampling, Size
from keras_vreid.data.sightings import Sightings
from keras_vreid.layers import augmentation
from keras_vreid.layers.background import RandomBackground
from keras_vreid.layers.base import Tensor
from keras_vreid.training.backgrounds import backgrounds_from_crops, backgrounds_from_scenes
from keras_vreid.training.datasets import Batches, LabelledImages, as_pairs, needs_masks
from keras_vreid.training.losses import Contrastive, HardTriplet, Identification, unit_rows
from keras_vreid.training.recipe import Augment, Model, Optimizer, Recipe
from keras_vreid.training.samplers import IdentitySampler, ImageSampler, PairSampler, Sampler
from keras_vreid.zoo.presets import from_preset

_SIAMESE_OUTPUTS = ("id_a", "id_b", "same")
_RESNETS = {"resnet18": 18, "resnet34": 34, "resnet50": 50}

logger = logging.getLogger(__name__)


def starting_model(spec: Model) -> keras.Model:
    """Builds the network that a recipe names, or loads its preset."""
    if spec.start in _RESNETS:
        trunk = models.ResNet(_RESNETS[spec.start], stages=spec.stages, input_size=spec.input_size)
        if spec.head in ("average", "gem"):
            return models.PooledHead(trunk, spec.head, neck=spec.neck)
        grid = None if trunk.output.shape[1] % 4 else 4
        return models.DirectionalHead(trunk, spec.head, grid=grid, neck=spec.neck)
    options = {
        "width": spec.width,
        "input_size": spec.input_size,
        "init_std": spec.init_std or None,
    }
    if spec.start == "fdlf":
        return models.FDLF(spec.features, **options)
    if spec.start == "qd-dlf":
        joined = models.QDDLF(spec.head, **options)
        return joined.layers[-1] if len(spec.head) == 1 else joined
    return from_preset(spec.start)


def recipe_batches(
    sightings: Sightings, size: Size, recipe: Recipe, resampling: Resampling = "area"
) -> Batches:
    """Returns the augmented batches that `training_model` takes."""
    spec, crop = recipe.batches, recipe.augment.crop
    augment = augmentations(recipe.augment, sightings, size, recipe.seed)
    uncut = round(size[0] / crop), round(size[1] / crop)
    source = LabelledImages(sightings, uncut, needs_masks(augment), resampling)

    def negatives(epoch: int) -> float:
        share = epoch / max(1, recipe.epochs - 1)
        return spec.first_negatives + (spec.last_negatives - spec.first_negatives) * share

    sampler: Sampler
    if spec.kind == "identities":
        shape = spec.size // spec.views, spec.views
        sampler = IdentitySampler(source.vehicles, source.cameras, *shape)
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

    return Batches(source, sampler, augment, recipe.seed, arrange)


def augmentations(spec: Augment, sightings: Sightings, size: Size, seed: int) -> list[layers.Layer]:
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


def _replacement(spec: Augment, sightings: Sightings, size: Size, seed: int) -> Any:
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
    weights = {"contrastive": spec.contrastive, "triplet": spec.triplet}
    if spec.verification:
        shares = spec.identification / 2, spec.identification / 2, spec.verification
        weights |= dict(zip(_SIAMESE_OUTPUTS, shares, strict=True))
    else:
        weights["identification"] = spec.identification
    return {name: weight for name, weight in weights.items() if weight or name in _SIAMESE_OUTPUTS}


def training_model(network: keras.Model, vehicles: int, steps: int, recipe: Recipe) -> keras.Model:
    """Puts the recipe's heads on `network`, and compiles the result for a run of `steps`."""
    spec, weights = recipe.loss, _loss_weights(recipe)
    inputs = keras.Input(network.inputs[0].shape[1:])
    embeddings = keras.tree.flatten(network(inputs))[0]
    heads = {}
    if spec.verification:
        siamese = models.Siamese(vehicles, keras.Model(inputs, embeddings), dropout=spec.dropout)
        inputs, embeddings = siamese.inputs, siamese.get_layer("embeddings").output
        heads = dict(zip(_SIAMESE_OUTPUTS, siamese.outputs, strict=True))
    elif spec.identification:
        initializer = keras.initializers.RandomNormal(stddev=0.01)
        classifier = layers.Dense(vehicles, kernel_initializer=initializer, name="identify")
        heads["identification"] = classifier(layers.Dropout(spec.dropout)(embeddings))
    outputs = {
        n: heads[n] if n in heads else layers.Identity(name=n)(embeddings)
        for n in (*weights, "embedding")
    }
    model = keras.Model(inputs, outputs)

    own = {
        "contrastive": Contrastive(spec.temperature),
        "triplet": HardTriplet(spec.margin),
        "same": keras.losses.SparseCategoricalCrossentropy(),
    }
    identification = Identification(spec.label_smoothing, from_logits=not spec.verification)
    losses = {name: own.get(name, identification) for name in weights}
    optimizer = build_optimizer(recipe.optimizer, steps, model.trainable_weights)
    if spec.classifier_l2 and (spec.identification or spec.verification):
        _penalize(model.get_layer("identify").kernel, spec.classifier_l2)
    if any(layer.compute_dtype == "float16" for layer in network.layers):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    spread = keras.metrics.MeanMetricWrapper(_spread, name="spread")
    model.compile(optimizer, losses, weights, metrics={"embedding": spread})
    return model


def build_optimizer(spec: Optimizer, steps: int, weights: list[Any]) -> keras.optimizers.Optimizer:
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


def _spread(labels: Tensor, embeddings: Tensor) -> Tensor:
    """Returns the variance of a batch's unit embeddings, which is 0 once they have collapsed."""
    units = unit_rows(ops.cast(embeddings, "float32"))
    return ops.sum(ops.square(units - ops.mean(units, axis=0)), axis=1)

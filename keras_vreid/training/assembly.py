"""Builds what a recipe describes: the network, its batches, its losses and its optimizer."""

from typing import Any

import keras
from keras import layers, ops

from keras_vreid import models
from keras_vreid.data.images import Size
from keras_vreid.data.sightings import Sightings
from keras_vreid.layers import augmentation
from keras_vreid.layers.base import Shape, Tensor
from keras_vreid.training.datasets import Batches, LabelledImages, as_pairs
from keras_vreid.training.losses import Contrastive, HardTriplet, Identification, unit_rows
from keras_vreid.training.recipe import Augment, Model, Optimizer, Recipe
from keras_vreid.training.samplers import IdentitySampler, ImageSampler, PairSampler, Sampler
from keras_vreid.zoo.presets import from_preset

_RESNETS = {"resnet18": 18, "resnet34": 34, "resnet50": 50}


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


def recipe_batches(sightings: Sightings, size: Size, recipe: Recipe) -> Batches:
    """Returns the augmented batches that `training_model` takes."""
    spec, crop = recipe.batches, recipe.augment.crop
    source = LabelledImages(sightings, (round(size[0] / crop), round(size[1] / crop)))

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

    def for_each_loss(images: Tensor, labels: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        return images, dict.fromkeys(_loss_weights(recipe), labels)

    arrange = as_pairs if recipe.loss.verification else for_each_loss
    return Batches(source, sampler, _augmentations(recipe.augment, size), recipe.seed, arrange)


def _augmentations(spec: Augment, size: Size) -> list[layers.Layer]:
    geometry = spec.mirror, spec.rotation, spec.shear, spec.zoom, spec.shift
    steps = [
        (any(geometry), augmentation.RandomViewpoint(*geometry)),
        (spec.crop < 1, augmentation.RandomWindow(*size)),
        (spec.blur, augmentation.RandomResolution(spec.blur)),
        (spec.colour, augmentation.RandomCameraResponse(spec.colour)),
        (spec.occlusion, augmentation.RandomOcclusion(spec.occlusion)),
    ]
    return [layer for wanted, layer in steps if wanted]


def _loss_weights(recipe: Recipe) -> dict[str, float]:
    names = "contrastive", "identification", "triplet"
    return {name: weight for name in names if (weight := getattr(recipe.loss, name))}


def training_model(network: keras.Model, vehicles: int, steps: int, recipe: Recipe) -> keras.Model:
    """Puts the recipe's heads on `network`, and compiles the result for a run of `steps`."""
    spec = recipe.loss
    images = keras.Input(network.inputs[0].shape[1:])
    embeddings = _Spread(dtype="float32")(keras.tree.flatten(network(images))[0])
    identification = Identification(spec.label_smoothing, from_logits=not spec.verification)
    losses: Any
    weights: Any
    if spec.verification:
        model = models.Siamese(vehicles, keras.Model(images, embeddings), dropout=spec.dropout)
        losses = [identification, identification, keras.losses.SparseCategoricalCrossentropy()]
        weights = [spec.identification / 2, spec.identification / 2, spec.verification]
    else:
        weights = _loss_weights(recipe)
        known = {
            "contrastive": Contrastive(spec.temperature),
            "identification": identification,
            "triplet": HardTriplet(spec.margin),
        }
        losses = {name: known[name] for name in weights}
        outputs = {name: layers.Identity(name=name)(embeddings) for name in weights}
        if spec.identification:
            initializer = keras.initializers.RandomNormal(stddev=0.01)
            classifier = layers.Dense(vehicles, kernel_initializer=initializer, name="identify")
            outputs["identification"] = classifier(layers.Dropout(spec.dropout)(embeddings))
        model = keras.Model(images, outputs)

    optimizer = _optimizer(recipe.optimizer, steps, model.trainable_weights)
    if spec.classifier_l2 and (spec.identification or spec.verification):
        _penalize(model.get_layer("identify").kernel, spec.classifier_l2)
    if any(layer.compute_dtype == "float16" for layer in network.layers):
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    model.compile(optimizer, losses, weights)
    return model


def _optimizer(spec: Optimizer, steps: int, weights: list[Any]) -> keras.optimizers.Optimizer:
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


class _Spread(layers.Layer):
    """Logs `spread`, the variance of a batch's unit embeddings: 0 once they have collapsed."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spread = keras.metrics.Mean(name="spread")

    def call(self, embeddings: Tensor) -> Tensor:
        self.spread.update_state(ops.sum(ops.var(unit_rows(ops.stop_gradient(embeddings)), axis=0)))
        return embeddings

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

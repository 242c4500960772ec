"""The optimizer that a recipe describes."""

import re
from dataclasses import replace
from typing import Any

import keras

from keras_vreid.internals import all_layers
from keras_vreid.layers.transformer import SelfAttention
from keras_vreid.models.parts import trunk_layers
from keras_vreid.training.recipe import OptimizerSettings, Recipe
from keras_vreid.training.schedules import HeldCosineDecay

_TRUNK = "trunk"


def has_attention(network: keras.Model) -> bool:
    return any(isinstance(layer, SelfAttention) for layer in all_layers(network))


def optimizer_settings(recipe: Recipe, network: keras.Model) -> OptimizerSettings:
    """Returns the recipe's optimizer, at the rate that this network gets."""
    spec = recipe.optimizer
    if has_attention(network):
        return replace(spec, learning_rate=spec.learning_rate * spec.transformer_factor)
    return spec


def build_optimizer(
    spec: OptimizerSettings, model: keras.Model, network: keras.Model, steps: int, first_step: int
) -> keras.optimizers.Optimizer:
    """Returns the optimizer for a run of `steps`, of a model that holds `network` and its heads."""
    weights = model.trainable_weights
    head_optimizer = _at_one_rate(spec, weights, steps, first_step)
    if spec.trunk_factor == 1:
        return head_optimizer
    in_trunk = {id(weight) for layer in trunk_layers(network) for weight in layer.trainable_weights}
    if not in_trunk:
        return head_optimizer
    slower = replace(spec, learning_rate=spec.learning_rate * spec.trunk_factor)
    by_path = keras.optimizers.OptimizerMap(
        _at_one_rate(slower, weights, steps, first_step, _TRUNK)
    )
    if head_paths := sorted({re.escape(w.path) for w in weights if id(w) not in in_trunk}):
        by_path["|".join(head_paths)] = head_optimizer
    return keras.optimizers.MultiOptimizer(by_path)


def rate_of(optimizer: keras.optimizers.Optimizer) -> float:
    """Returns the present learning rate: the head's, where the trunk has its own."""
    return float(min(_parts(optimizer), key=lambda part: part.name == _TRUNK).learning_rate)


def set_rate(optimizer: keras.optimizers.Optimizer, rate: float, trunk_factor: float) -> None:
    for part in _parts(optimizer):
        part.learning_rate = rate * trunk_factor if part.name == _TRUNK else rate


def penalize(weight: Any, alpha: float) -> None:
    """Adds `alpha` / 2 times a weight's squares to the loss."""
    weight.regularizer = keras.regularizers.L2(alpha / 2)


def _parts(optimizer: keras.optimizers.Optimizer) -> list[keras.optimizers.Optimizer]:
    optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    return getattr(optimizer, "optimizers", [optimizer])


def _at_one_rate(
    spec: OptimizerSettings, weights: list[Any], steps: int, first_step: int, name: str = "head"
) -> keras.optimizers.Optimizer:
    """Weight decay applies to kernels alone."""
    rate: Any = spec.learning_rate
    if spec.schedule == "cosine":
        warmup = max(1, round(spec.warmup * steps))
        decay_from = max(warmup, round(spec.decay_from * steps))
        rate = HeldCosineDecay(rate, warmup, decay_from, steps, first_step)
    elif spec.schedule == "step":
        drop = round(spec.drop_at * steps) - 1 - first_step
        rate = keras.optimizers.schedules.PiecewiseConstantDecay([drop], [rate, rate / 10])
    if spec.name == "adamw":
        optimizer = keras.optimizers.AdamW(rate, spec.weight_decay, beta_1=spec.momentum, name=name)
        optimizer.exclude_from_weight_decay([w for w in weights if len(w.shape) < 2])
        return optimizer
    # Keras's own `weight_decay` bypasses the momentum, unlike the papers'.
    for weight in weights:
        if spec.weight_decay and len(weight.shape) > 1:
            penalize(weight, spec.weight_decay)
    return keras.optimizers.SGD(rate, spec.momentum, name=name)

"""The changes that adaptation makes to a model's weights."""

import keras
import numpy as np
from keras import layers

from keras_vreid.inference.engine import Batch
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.familiarity import Familiarity
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.nuisance import Nuisance, Projection
from keras_vreid.training.hardware import training_copy

# Longer steps gain a little more, but cost other cameras. Variances gain least, and cost most.
_LARGEST_STEPS = {"moving_mean": 0.25, "moving_variance": 0.05}
_IMAGES_FOR_HALF_STEP = 48
# Thumbnails that differ by 2% are alike. Any less, and bfloat16's rounding would matter.
_LEAST_SPREAD = 0.02
_FULLY_FAMILIAR, _BETWEEN_CAMERAS = 0.9, 2
# Few crops seem to sit exactly on their centres, and bfloat16 could not resolve such a radius.
_MOST_RADII_APART = 8


def refresh_statistics(model: keras.Model, images: Batch) -> None:
    """Moves each batch normalization's statistics towards these images', in place."""
    working = training_copy(model)
    working.trainable = True
    for layer in working._flatten_layers():
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
        elif isinstance(layer, layers.Dropout):
            layer.rate = 0.0
    working(images, training=True)
    trust = len(images) / (len(images) + _IMAGES_FOR_HALF_STEP)
    for weight, measured in zip(model.weights, working.get_weights(), strict=True):
        if weight.name in _LARGEST_STEPS and np.isfinite(measured).all():
            step = trust * _LARGEST_STEPS[weight.name]
            weight.assign((1 - step) * weight + step * measured)


def familiarity_weights(thumbnails: Batch, cameras: Rows) -> list[Batch]:
    """Returns weights for `Familiarity`, under which nine in ten of these crops get 1."""
    logarithms = np.log(thumbnails)
    mean = logarithms.mean(axis=0)
    centres = np.stack([logarithms[cameras == each].mean(axis=0) for each in np.unique(cameras)])
    deviations = logarithms - centres[cameras]
    variances, axes = np.linalg.eigh(np.cov(deviations.T))
    whitening = axes / np.sqrt(variances + _LEAST_SPREAD**2)
    # The few axes along which the centres differ would be lost among all the others.
    whitening = whitening @ np.linalg.svd((centres - centres.mean(axis=0)) @ whitening)[2].T
    between, others = np.split(whitening, [len(centres) - 1], axis=1)

    def radius(axes: Batch) -> float:
        lengths = np.linalg.norm(deviations @ axes, axis=1)
        return max(float(np.quantile(lengths, _FULLY_FAMILIAR)), 1)

    farthest = np.linalg.norm((centres - mean) @ between, axis=1).max()
    between = between / max(radius(between), farthest / _MOST_RADII_APART)
    whitening = np.hstack([_BETWEEN_CAMERAS * between, others / radius(others)])
    whitening /= radius(whitening)
    return [np.exp(mean), whitening, (centres - mean) @ whitening]


def without_nuisance(model: keras.Model, nuisance: Nuisance, familiar: list[Batch]) -> keras.Model:
    """Returns the model with the offsets removed and, from familiar crops, the residual too."""
    stem, images, output = f"adapted_{len(model.layers)}", model.inputs[0], model.outputs[0]
    if len(nuisance.offsets.shares):
        output = _removed(output, nuisance.offsets, f"{stem}_offsets")
    if len(nuisance.residual.shares):
        gate = Familiarity(len(familiar[-1]), name=f"{stem}_familiarity", dtype="float32")
        output = _removed(output, nuisance.residual, f"{stem}_residual", gate(images))
        gate.set_weights(familiar)
    return keras.Model(images, output, name=model.name)


def _removed(embedding: Tensor, projection: Projection, name: str, share: Tensor = None) -> Tensor:
    directions, shares = projection
    along = layers.Dense(len(directions), use_bias=False, name=f"{name}_along", dtype="float32")
    back = layers.Dense(directions.shape[1], use_bias=False, name=f"{name}_back", dtype="float32")
    amounts = along(embedding)
    if share is not None:
        amounts = layers.Multiply(name=f"{name}_share", dtype="float32")([amounts, share])
    output = layers.Subtract(name=name, dtype="float32")([embedding, back(amounts)])
    along.set_weights([directions.T * shares])
    back.set_weights([directions])
    return output

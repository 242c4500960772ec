"""The two changes that adaptation makes to a model's weights."""

import keras
import numpy as np
from keras import layers

from keras_vreid.inference.engine import Batch
from keras_vreid.matching.nuisance import Nuisance
from keras_vreid.training.hardware import training_copy

# Going further than this gains at night, but loses where a site's cameras differ from each other.
_LARGEST_STEP, _IMAGES_FOR_HALF_STEP = 0.4, 48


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
    step = _LARGEST_STEP * len(images) / (len(images) + _IMAGES_FOR_HALF_STEP)
    for weight, measured in zip(model.weights, working.get_weights(), strict=True):
        if weight.name in ("moving_mean", "moving_variance") and np.isfinite(measured).all():
            weight.assign((1 - step) * weight + step * measured)


def without_nuisance(model: keras.Model, nuisance: Nuisance) -> keras.Model:
    """Returns the model with two more matrices, which remove the directions from its output."""
    directions, shares = nuisance
    stem, embedding = f"adapted_{len(model.layers)}", model.outputs[0]
    along = layers.Dense(len(directions), use_bias=False, name=f"{stem}_along", dtype="float32")
    back = layers.Dense(directions.shape[1], use_bias=False, name=f"{stem}_back", dtype="float32")
    output = layers.Subtract(name=stem, dtype="float32")([embedding, back(along(embedding))])
    along.set_weights([directions.T * shares])
    back.set_weights([directions])
    return keras.Model(model.inputs[0], output, name=model.name)

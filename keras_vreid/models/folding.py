"""Folds batch normalization into the convolution before it, for inference."""

from typing import Any

import keras
import numpy as np
from keras import layers

from keras_vreid.internals import all_layers, call_count, readers
from keras_vreid.models.copying import with_precision


def fold_batch_norm(model: keras.Model) -> keras.Model:
    """Returns a float32 copy that gives the same outputs, with fewer operations."""
    model = with_precision(model, "float32")
    norm_after = dict(_foldable_pairs(model))
    folded_norms = set(norm_after.values())
    weights: list[tuple[Any, list[Any]]] = []

    def clone(layer: keras.Operation) -> keras.Operation:
        if layer in folded_norms:
            return layers.Identity(name=layer.name, dtype="float32")
        if layer not in norm_after:
            return layer
        copy = layers.Conv2D.from_config(layer.get_config() | {"use_bias": True})
        weights.append((copy, _folded_weights(layer, norm_after[layer])))
        return copy

    folded = keras.models.clone_model(model, clone_function=clone, recursive=True)
    for convolution, values in weights:
        convolution.set_weights(values)
    return folded


def _foldable_pairs(model: keras.Model) -> list[tuple[Any, Any]]:
    """Finds each convolution that is used once, and read by a batch normalization alone."""
    everything = all_layers(model)
    outputs = {
        id(t) for inner in everything if isinstance(inner, keras.Model) for t in inner.outputs
    }
    pairs = []
    for layer in everything:
        if type(layer) is not layers.Conv2D or layer.activation is not keras.activations.linear:
            continue
        if call_count(layer) == len(readers(layer)) == 1:
            (norm,) = readers(layer)
            is_plain = type(norm) is layers.BatchNormalization and norm.axis in (-1, 3)
            is_private = call_count(norm) == 1 and id(layer.output) not in outputs
            if is_plain and is_private and layer.data_format == "channels_last":
                pairs.append((layer, norm))
    return pairs


def _folded_weights(convolution: Any, norm: Any) -> list[Any]:
    def value(weight: Any, absent: float = 0.0) -> Any:
        return absent if weight is None else np.float64(keras.ops.convert_to_numpy(weight))

    scale = value(norm.gamma, 1.0) / np.sqrt(value(norm.moving_variance) + norm.epsilon)
    bias = (value(convolution.bias) - value(norm.moving_mean)) * scale + value(norm.beta)
    return [value(convolution.kernel) * scale, bias]

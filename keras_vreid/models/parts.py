"""Finds the trunk of any embedding model, and the embedding of a classifier."""

from typing import Any

import keras
from keras import layers

from keras_vreid.errors import InputError, require_choice
from keras_vreid.internals import all_layers, arguments_of, origin
from keras_vreid.layers import CosineClassifier, Mirror, Resize, SpatialNormalization
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.directional_pooling import DirectionalAveragePooling
from keras_vreid.models.copying import is_graph
from keras_vreid.models.siamese import embedding_network

# These belong to a head, although what they give is not yet flat.
_IN_HEADS = (
    DirectionalAveragePooling,
    SpatialNormalization,
    Resize,
    layers.AveragePooling2D,
    layers.Cropping1D,
    layers.GlobalAveragePooling2D,
    layers.GlobalMaxPooling2D,
    layers.Reshape,
)


def trunk_of(model: keras.Model, network: str | None = None) -> keras.Model:
    """Takes the part of an embedding model that comes before its pooling, to put a new head on.

    Args:
        model: An embedding model, such as a preset.
        network: In a model that joins several networks, the name of one. The default is the
            first, which in `default` and `accurate` is the transformer.

    Returns:
        A model from RGB images in 0-255 to a feature map or tokens. It shares `model`'s weights,
        so setting its `trainable` to False freezes them in `model` too.

    Example:
        >>> from keras_vreid import from_preset
        >>> trunk_of(from_preset("fast")).output_shape
        (None, 8, 8, 256)
    """
    trunks = trunks_of(model)
    if not trunks:
        raise InputError(f"{model.name} has no feature map, so it has no trunk.")
    if network is not None:
        require_choice("network", network, trunks)
    return trunks[network or next(iter(trunks))]


def trunks_of(model: keras.Model) -> dict[str, keras.Model]:
    """Takes the trunk of each network that a model joins, as `trunk_of` does for one.

    Args:
        model: An embedding model.

    Returns:
        Each trunk, by its network's name.
    """
    model = embedding_network(model)
    trunks: dict[str, keras.Model] = {}
    seen: set[int] = set()

    def walk_back(tensor: Tensor) -> None:
        operation = origin(tensor)[0]
        if id(tensor) in seen or any(tensor is each for each in model.inputs):
            return
        seen.add(id(tensor))
        if len(tensor.shape) > 2 and not isinstance(operation, _IN_HEADS):
            name = f"{model.name}_{len(trunks)}" if model.name in trunks else model.name
            trunks[name] = keras.Model(model.inputs[0], tensor, name=f"{name}_trunk")
        elif is_graph(operation) and (nested := trunks_of(operation)):
            for name, trunk in nested.items():
                trunks.setdefault(name, _fed_as_in(model, trunk, arguments_of(tensor)[0]))
        else:
            for argument in arguments_of(tensor):
                walk_back(argument)

    for output in model.outputs:
        walk_back(output)
    return trunks


def trunk_layers(model: keras.Model) -> list[layers.Layer]:
    """Returns the layers that hold the weights of a model's trunks."""
    trunk_of(model)
    inside = (layer for trunk in trunks_of(model).values() for layer in all_layers(trunk))
    return [layer for layer in dict.fromkeys(inside) if layer.weights and not is_graph(layer)]


def _fed_as_in(model: keras.Model, trunk: keras.Model, images: Tensor) -> keras.Model:
    """Puts before a nested network's trunk whatever the outer model does to its pixel values."""
    source = images
    while isinstance(origin(source)[0], Resize | Mirror):
        source = arguments_of(source)[0]
    if source is model.inputs[0]:
        return trunk
    return keras.Model(model.inputs[0], trunk(images), name=f"{trunk.name}_whole")


def without_classifier(model: keras.Model) -> keras.Model:
    """Returns the part of a classifier that gives the embedding which it classifies."""
    tensor = model.outputs[0]
    while isinstance(origin(tensor)[0], layers.Softmax | layers.Activation | layers.Identity):
        tensor = arguments_of(tensor)[0]
    last: Any = origin(tensor)[0]
    if model.outputs[1:] or not isinstance(last, layers.Dense | CosineClassifier):
        raise InputError(
            f"{model.name} is trained as a classifier, and its embedding cannot be found. "
            "Pass the embedding model as `network`."
        )
    return keras.Model(model.inputs[0], arguments_of(tensor)[0], name=f"{model.name}_embedding")

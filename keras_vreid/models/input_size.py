"""Rebuilds a model for another input size, with the same weights."""

from typing import Any

import keras

from keras_vreid.errors import InputError
from keras_vreid.internals import readers, replay
from keras_vreid.layers.directional_pooling import DirectionalAveragePooling
from keras_vreid.models.contract import InputSize, normalized_input
from keras_vreid.models.copying import copy_of_layer, is_graph, set_weights
from keras_vreid.models.heads import on_grid

# The size of their output follows the size of the feature map.
_FOLLOW_THE_MAP = DirectionalAveragePooling, keras.layers.Flatten


def with_input_size(model: keras.Model, input_size: InputSize) -> keras.Model:
    """Copies an embedding model or a trunk for images of another size.

    The embedding size stays the same: where it depends on the feature map, the map is resized to
    what it was. A joined network that resizes its own input keeps that size.

    Args:
        model: A functional model that takes images.
        input_size: A side, or (height, width).

    Returns:
        A copy with the same weights. At another size, its fingerprint differs.

    Example:
        >>> from keras_vreid.models import DirectionalHead, ResNet
        >>> model = DirectionalHead(ResNet(18, stages=1, input_size=32, weights=None))
        >>> resized = with_input_size(model, (48, 72))
        >>> resized.input_shape, resized.output_shape == model.output_shape
        ((None, 48, 72, 3), True)
    """
    shape = normalized_input(input_size)[0].shape[1:]
    try:
        return _rebuilt(model, keras.tree.map_structure(lambda _: (None, *shape), model.inputs))
    except ValueError as error:
        raise InputError(
            f"{model.name} cannot take `input_size={input_size!r}`: {error}"
        ) from error


def _rebuilt(network: keras.Model, shapes: list[tuple[int | None, ...]]) -> keras.Model:
    copies: dict[Any, Any] = {}
    grids: dict[int, Any] = {}

    def resized(cells: Any, like: Any, name: str) -> Any:
        if id(cells) not in grids:
            grids[id(cells)] = on_grid(cells, like.shape[1], like.shape[2], name)
        return grids[id(cells)]

    def apply(operation: Any, *arguments: Any, **options: Any) -> Any:
        if is_graph(operation):
            if operation not in copies:
                tensors = keras.tree.flatten(arguments[0])
                copies[operation] = _rebuilt(operation, [tensor.shape for tensor in tensors])
            return copies[operation](*keras.tree.flatten(arguments[0])[:1], **options)
        if _is_grid(operation):
            return resized(arguments[0], operation.output, operation.name)
        if isinstance(operation, _FOLLOW_THE_MAP) and _is_fixed_map(operation.input):
            arguments = (resized(arguments[0], operation.input, f"{operation.name}_grid"),)
        is_new = operation not in copies
        try:
            if is_new:
                copies[operation] = copy_of_layer(operation)
            outputs = copies[operation](*arguments, **options)
            if is_new and isinstance(operation, keras.layers.Layer):
                set_weights(copies[operation], operation.get_weights())
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"its layer {operation.name} is tied to another size.") from error
        return outputs

    inputs = [
        keras.Input(shape[1:], dtype=old.dtype, name=old.name)
        for shape, old in zip(shapes, network.inputs, strict=True)
    ]
    outputs = replay(network, inputs, apply)
    return keras.Model(inputs if inputs[1:] else inputs[0], outputs, name=network.name)


def _is_fixed_map(tensor: Any) -> bool:
    return len(tensor.shape) == 4 and None not in tensor.shape[1:]


def _is_grid(operation: Any) -> bool:
    """Says whether a layer only averages the map down for directional pooling."""
    after = readers(operation) if isinstance(operation, keras.layers.AveragePooling2D) else []
    return bool(after) and all(isinstance(each, DirectionalAveragePooling) for each in after)

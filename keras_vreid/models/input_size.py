"""Rebuilds a model for another input size, with the same weights."""

from typing import Any

import keras

from keras_vreid.errors import InputError
from keras_vreid.internals import replay
from keras_vreid.models.contract import InputSize, normalized_input


def with_input_size(model: keras.Model, input_size: InputSize) -> keras.Model:
    """Returns a copy of `model` that takes images of another size, and so has its own fingerprint.

    It suits a model whose weights do not depend on the size, such as a transformer or a pooled
    ResNet. A joined network that resizes its own input keeps that size.
    """
    shape = normalized_input(input_size)[0].shape[1:]
    try:
        return _rebuilt(model, shape)
    except ValueError as error:
        raise InputError(
            f"{model.name} cannot take `input_size={input_size!r}`: some of its layers are tied "
            f"to its own size, {tuple(model.inputs[0].shape[1:3])}."
        ) from error


def _rebuilt(network: keras.Model, shape: tuple[int, ...]) -> keras.Model:
    copies: dict[Any, Any] = {}

    def apply(operation: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if operation not in copies:
            is_nested = isinstance(operation, keras.Function | keras.Sequential)
            copies[operation] = (
                _rebuilt(operation, inputs.shape[1:])
                if is_nested
                else type(operation).from_config(operation.get_config())
            )
        return copies[operation](inputs, *arguments, **options)

    images = keras.Input(shape, name=network.inputs[0].name)
    copy = keras.Model(images, replay(network, images, apply), name=network.name)
    for original, layer in copies.items():
        if isinstance(layer, keras.layers.Layer) and not isinstance(layer, keras.Function):
            layer.set_weights(original.get_weights())
    return copy

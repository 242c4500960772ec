"""Copies of any functional model, whoever wrote its layers."""

from collections.abc import Iterable, Mapping
from typing import Any

import keras

from keras_vreid.errors import InputError
from keras_vreid.internals import all_layers, declared_output_shape


def is_graph(operation: Any) -> bool:
    """Says whether an operation is a functional or sequential model, whose layers can be walked."""
    return isinstance(operation, keras.Function | keras.Sequential)


def is_subclassed(operation: Any) -> bool:
    """Says whether a functional model has a class of its own, as KerasHub's backbones do.

    Its config may then hold its constructor's arguments, and not its layers.
    """
    is_kerass = type(operation).__module__.startswith("keras.")
    return isinstance(operation, keras.Function) and not is_kerass


def copy_of_layer(layer: Any, kind: Any = None) -> Any:
    """Returns an unbuilt layer with the same settings, as a `kind` if one is given."""
    kind = kind or type(layer)
    if kind is keras.layers.Lambda:
        # Its config holds code, which Keras rightly refuses to load. The function is at hand.
        parts = layer.function, declared_output_shape(layer), layer.mask, layer.arguments
        return kind(*parts, name=layer.name, dtype=layer.dtype_policy)
    try:
        copy = kind.from_config(layer.get_config())
    except (NotImplementedError, TypeError) as error:
        raise InputError(
            f"The layer {layer.name} cannot be rebuilt from its `get_config`. Make that return "
            f"every argument of {type(layer).__name__}."
        ) from error
    if isinstance(copy, keras.layers.Layer):
        copy.trainable = layer.trainable
    return copy


def set_weights(model: keras.layers.Layer, values: Iterable[Any]) -> None:
    """Sets a model's weights, and whatever its layers derive from theirs."""
    model.set_weights(list(values))
    refresh_statistics(model)


def refresh_statistics(model: keras.layers.Layer) -> None:
    """Keras's `Normalization`, as in EfficientNet, ignores new weights until it is told."""
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.Normalization) and layer.weights:
            layer.finalize_state()


def with_precision(
    model: keras.Model, policy: str, substitutes: Mapping[type, type] | None = None
) -> keras.Model:
    """Returns a copy of `model`, weights included, that computes under a Keras dtype policy.

    A subclass of a functional model becomes a plain one. `substitutes` maps layer classes to
    others with the same settings and weights.
    """
    for part in filter(is_graph, all_layers(model)):
        if not type(part).call.__module__.startswith("keras."):
            raise InputError(
                f"{part.name} is a functional model with a `call` of its own, which a copy would "
                "lose. Move that code into a layer."
            )
    copies = {}

    def clone(layer: keras.Operation) -> keras.Operation:
        copy = copy_of_layer(layer, (substitutes or {}).get(type(layer)))
        # A bare `keras.ops` call is an operation too, but follows its inputs' precision.
        if isinstance(copy, keras.layers.Layer):
            for part in all_layers(copy):
                part.dtype_policy = policy
            copies[layer] = copy
        return copy

    result = keras.models.clone_model(_uncompiled(model), clone_function=clone, recursive=True)
    for layer, copy in copies.items():
        set_weights(copy, layer.get_weights())
    return result


def in_float32(model: keras.Model) -> keras.Model:
    """Returns `model` if it computes in float32, and otherwise a copy that does."""
    if all(layer.compute_dtype == "float32" for layer in all_layers(model)):
        return model
    return with_precision(model, "float32")


def as_plain_graph(model: keras.Model) -> keras.Model:
    """Returns a plain functional model of the same layers."""
    return keras.Model(model.input, model.output, name=model.name)


def _uncompiled(model: keras.Model) -> keras.Model:
    # Keras compiles a clone from the config of the loss, which a user's own loss may not have.
    return as_plain_graph(model) if isinstance(model, keras.Function) and model.compiled else model

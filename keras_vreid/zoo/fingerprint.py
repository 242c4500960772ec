"""A hash of a model's architecture, weights and preprocessing, and of nothing else."""

import hashlib
import inspect
import json
from functools import cache
from typing import Any

import keras
import numpy as np

from keras_vreid.data.images import PREPROCESSING

# Settings that never change what given weights compute.
_INERT = ("name", "dtype", "trainable", "seed", "module", "build_config", "shared_object_id")
_INERT_ENDINGS = ("_initializer", "_regularizer", "_constraint")


def fingerprint(model: keras.Model, *, weights: bool = True) -> str:
    """Returns 32 hexadecimal digits. Layer names, precision, engine and path play no part."""
    digest = hashlib.sha256(json.dumps([PREPROCESSING, _describe(model)], sort_keys=True).encode())
    for weight in model.weights if weights else []:
        digest.update(np.asarray(keras.ops.convert_to_numpy(weight), dtype="<f4").tobytes())
    return digest.hexdigest()[:32]


def _describe(operation: Any) -> Any:
    if isinstance(operation, keras.Sequential):
        return [list(operation.input_shape[1:]), *map(_describe, operation.layers)]
    config = operation.get_config()
    if isinstance(operation, keras.Function):
        operations = {inner.name: inner for inner in operation.operations}
        numbers = {entry["name"]: number for number, entry in enumerate(config["layers"])}
        nodes = [
            [_describe(operations[entry["name"]]), _wiring(entry["inbound_nodes"], numbers)]
            for entry in config["layers"]
        ]
        return nodes, [
            numbers[tensor._keras_history.operation.name] for tensor in operation.outputs
        ]
    # Defaults are left out, so that an option added by a later Keras changes no fingerprint.
    kind: type = type(operation)
    settings = _plain(config).items()
    return kind.__name__, {k: v for k, v in settings if v != _defaults(kind).get(k)}


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {
        name: _plain(parameter.default)
        for cls in reversed(kind.__mro__)
        for name, parameter in inspect.signature(cls.__init__).parameters.items()  # type: ignore[misc]
        if isinstance(parameter.default, bool | int | float | str | tuple)
    }


def _wiring(node: Any, numbers: dict[str, int]) -> Any:
    """Rewrites a node's arguments, with each tensor as the number of the operation it is from."""
    if isinstance(node, list | tuple):
        return [_wiring(item, numbers) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("class_name") == "__keras_tensor__":
        name, *position = node["config"]["keras_history"]
        return [numbers[name], *position]
    return {
        key: _wiring(value, numbers) for key, value in node.items() if value not in (None, False)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _plain(item)
            for key, item in value.items()
            if key not in _INERT and not key.endswith(_INERT_ENDINGS)
        }
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return _plain(keras.saving.serialize_keras_object(value))

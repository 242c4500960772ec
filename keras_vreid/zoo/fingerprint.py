"""A hash of a model's architecture, weights and preprocessing, and of nothing else."""

import hashlib
import inspect
import json
from functools import cache
from typing import Any

import keras
import numpy as np

from keras_vreid.data.images import PREPROCESSING
from keras_vreid.internals import is_bare_operation, origin
from keras_vreid.layers.embedding import SeparateNetworks
from keras_vreid.layers.marks import Tolerance
from keras_vreid.models.copying import as_plain_graph, is_subclassed

# Settings of a layer that do not change what given weights compute. `_details` has the exceptions.
_INERT = ("name", "dtype", "trainable", "seed", "module", "build_config", "shared_object_id")
_INERT_ENDINGS = ("_initializer", "_regularizer", "_constraint")


def fingerprint(model: keras.Model, *, weights: bool = True, stored: str | None = None) -> str:
    """Returns 32 hexadecimal digits. Layer names, precision, engine and path play no part.

    Args:
        model: Any functional or sequential model.
        weights: False hashes the architecture alone.
        stored: The fingerprint in the model's card. It is kept if it is what 0.3.0 gave this
            model, so that embeddings stored with it still match.
    """
    outline = [PREPROCESSING, _describe(model)]
    digest = hashlib.sha256(json.dumps(outline, sort_keys=True).encode())
    for weight in model.weights if weights else []:
        digest.update(np.asarray(keras.ops.convert_to_numpy(weight), dtype="<f4").tobytes())
    # Few models have details, so the rest have the same fingerprint in every release.
    if digest.hexdigest()[:32] != stored and (details := _details(model)):
        digest.update(json.dumps(details, sort_keys=True).encode())
    return digest.hexdigest()[:32]


def _describe(operation: Any) -> Any:
    if isinstance(operation, keras.Sequential):
        return [list(operation.input_shape[1:]), *map(_describe, operation.layers)]
    operation = as_plain_graph(operation) if is_subclassed(operation) else operation
    config = operation.get_config()
    if isinstance(operation, keras.Function):
        operations = {inner.name: inner for inner in operation.operations}
        numbers = {entry["name"]: number for number, entry in enumerate(config["layers"])}
        nodes = [
            [_describe(operations[entry["name"]]), _wiring(entry["inbound_nodes"], numbers)]
            for entry in config["layers"]
        ]
        return nodes, [numbers[origin(tensor)[0].name] for tensor in operation.outputs]
    if isinstance(operation, Tolerance):
        del config["lowest_cosine"]
    # Defaults are left out, so that an option added by a later Keras changes no fingerprint.
    kind: type = (
        keras.layers.Concatenate if type(operation) is SeparateNetworks else type(operation)
    )
    settings = _plain(config).items()
    return kind.__name__, {k: v for k, v in settings if v != _defaults(kind).get(k)}


def _details(operation: Any) -> dict[str, Any]:
    """Returns what decides the output but is not in `_describe`, which cannot change."""
    found: dict[str, Any] = {}
    if isinstance(operation, keras.Sequential):
        found = {str(number): _details(layer) for number, layer in enumerate(operation.layers)}
    elif isinstance(operation, keras.Function):
        found = _graph_details(as_plain_graph(operation) if is_subclassed(operation) else operation)
    else:
        config = operation.get_config()
        found = {key: _nested_details(value) for key, value in config.items() if not _is_inert(key)}
        if not isinstance(operation, keras.layers.Layer):
            # A layer's dtype is its precision, but a bare operation's is a cast.
            found["dtype"] = _cast(config.get("dtype"))
        elif not type(operation).__module__.startswith(("keras.", "keras_vreid.")):
            # Keras's layers and ours draw in training only. Another may fix constants by a seed.
            found["seed"] = [] if config.get("seed") is None else [_plain(config["seed"])]
    if any(casts := [_cast(tensor.dtype) for tensor in getattr(operation, "inputs", None) or []]):
        found["input types"] = casts
    return _without_empty(found)


def _graph_details(model: keras.Model) -> dict[str, Any]:
    config = model.get_config()
    found: dict[str, Any] = {}
    operations = {inner.name: inner for inner in model.operations}
    calls = {entry["name"]: entry["inbound_nodes"] for entry in config["layers"]}
    for number, name in enumerate(calls):
        zeros = [_zero_arguments(operations[name], call["kwargs"]) for call in calls[name]]
        found[str(number)] = _details(operations[name])
        found[f"{number} arguments"] = zeros if any(zeros) else None
    inputs = [list(calls).index(origin(tensor)[0].name) for tensor in model.inputs]
    found["input order"] = inputs if inputs != sorted(inputs) else None
    # The name of its operation does not settle an output if that gives several.
    ends = keras.tree.flatten(config["output_layers"])
    names, nodes, positions = ends[::3], ends[1::3], ends[2::3]
    if any(positions) or (names[1:] and any(calls[name][1:] for name in names)):
        found["outputs"] = [nodes, positions]
    return found


def _zero_arguments(operation: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns a call's keyword arguments that are 0, False or None, unless that is the default."""
    zeros = {k: v for k, v in arguments.items() if v in (None, False) and k != "training"}
    parameters = inspect.signature(operation.call).parameters if zeros else {}
    return {k: v for k, v in zeros.items() if v != getattr(parameters.get(k), "default", None)}


def _nested_details(value: Any) -> dict[str, Any]:
    """Finds what `_plain` drops from inside a setting: a user's own keys, and nested casts."""
    if isinstance(value, list | tuple):
        value = {str(number): item for number, item in enumerate(value)}
    if not isinstance(value, dict):
        return {}
    if "class_name" not in value:
        return _without_empty(
            {str(k): [_plain(v)] if _is_inert(k) else _nested_details(v) for k, v in value.items()}
        )
    config = value["config"] if isinstance(value.get("config"), dict) else {}
    found: dict[str, Any] = {k: _nested_details(v) for k, v in config.items() if not _is_inert(k)}
    if is_bare_operation(value):
        found["dtype"] = _cast(config.get("dtype"))
    return _without_empty(found)


def _cast(dtype: Any) -> str | None:
    return None if dtype in (None, "float32") else str(dtype)


def _without_empty(details: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in details.items() if value}


def _is_inert(key: Any) -> bool:
    return key in _INERT or str(key).endswith(_INERT_ENDINGS)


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
        return {key: _plain(item) for key, item in value.items() if not _is_inert(key)}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return _plain(keras.saving.serialize_keras_object(value))

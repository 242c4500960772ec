"""Every use of another library's private names.

Such names can change in any release, so each of these libraries has an upper version bound in
our requirements. Run the tests before raising one.
"""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from keras_vreid.errors import InputError
from keras_vreid.startup import import_openvino

# Keras


def all_layers(model: Any) -> list[Any]:
    """Returns a model or a layer, and every layer inside it at any depth, each once."""
    return model._flatten_layers()


def origin(tensor: Any) -> tuple[Any, int, int]:
    """Returns the operation that made a symbolic tensor, which of its calls, and which output."""
    return tuple(tensor._keras_history)


def arguments_of(tensor: Any) -> list[Any]:
    """Returns the symbolic tensors that went into the call which made this one."""
    operation, call, _ = origin(tensor)
    return operation._inbound_nodes[call].input_tensors


def call_count(operation: Any) -> int:
    """Returns how many times an operation has been applied to symbolic tensors."""
    return len(operation._inbound_nodes)


def readers(operation: Any) -> list[Any]:
    """Returns the operation of each call that takes one of this operation's outputs."""
    return [node.operation for node in operation._outbound_nodes]


def declared_output_shape(lambda_layer: Any) -> Any:
    return lambda_layer._output_shape


def is_bare_operation(serialized: dict[str, Any]) -> bool:
    """Says whether a serialized object is a call of `keras.ops`, and not a layer."""
    return str(serialized.get("module")).startswith("keras.src.ops")


def replay(model: Any, inputs: Any, apply: Callable[..., Any]) -> Any:
    """Walks a model's graph, with `apply(operation, *arguments)` in place of each call."""
    function = getattr(model, "_functional", model)
    return function._run_through_graph(
        inputs, lambda operation: lambda *args, **kwargs: apply(operation, *args, **kwargs)
    )


# TensorFlow


def with_constant_weights(concrete_function: Any) -> Any:
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(concrete_function, lower_control_flow=False)


# OpenVINO


@contextmanager
def converter_without_telemetry() -> Iterator[ModuleType]:
    """Yields OpenVINO with a silent converter, even if the user's code imported it first."""
    from unittest.mock import patch

    openvino = import_openvino()
    stub = importlib.import_module("openvino.tools.ovc.telemetry_stub")
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("openvino.tools.ovc.") and hasattr(module, "tm"):
                patches.enter_context(patch.object(module, "tm", stub))
        yield openvino


# Ray


def start_ray(address: str, **settings: Any) -> None:
    """Calls `ray.init` without its API server. The address "local" stays on loopback.

    Even with the dashboard and usage statistics off, that server asks cloud metadata addresses.
    So Ray is not started at all if the server cannot be turned off.
    """
    from unittest.mock import patch

    import ray

    if address == "local":
        settings |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    with ExitStack() as patches:
        try:
            patches.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (ImportError, AttributeError) as error:
            raise InputError(
                f'Ray {ray.__version__} is not supported. Install one that is: pip install ".[ray]"'
            ) from error
        ray.init(address, **settings)

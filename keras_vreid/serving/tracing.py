"""Traces a model for a converter, and names the layer that a converter cannot take."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from keras_vreid.internals import all_layers, with_constant_weights
from keras_vreid.layers.base import Tensor
from keras_vreid.models.copying import is_graph

# Takes a `tf.function` with an input signature. It raises an error if it cannot convert that.
Converter = Callable[[Any], Any]

_CALLS_PYTHON = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


def frozen(model: keras.Model, *inputs: Any) -> Callable[..., Tensor]:
    """Returns the model's first output, as a graph with constant weights.

    The runtime then fuses more, and reorders each kernel only once.
    """

    def call(*tensors: Tensor) -> Tensor:
        outputs = model(list(tensors) if tensors[1:] else tensors[0], training=False)
        return keras.tree.flatten(outputs)[0]

    traced = tf.function(call, jit_compile=False).get_concrete_function(*inputs)
    _require_self_contained(traced.graph.as_graph_def())
    constant = with_constant_weights(traced)
    return lambda *tensors: constant(*tensors)[0]


def _require_self_contained(graph: Any) -> None:
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    if any(node.op in _CALLS_PYTHON for node in nodes):
        raise ValueError("it calls back into Python")
    is_compiled = ("_XlaMustCompile" in f.attr and f.attr["_XlaMustCompile"].b for f in functions)
    if any(is_compiled) or any(node.op.startswith("Xla") for node in nodes):
        raise ValueError("it needs XLA")


def failing_layer(model: keras.Model, convert: Converter) -> tuple[Any, Exception] | None:
    """Converts each kind of layer on its own, and returns the first that fails, with its error."""
    for operation in _one_of_each_kind(model):
        alone = keras.Model(keras.tree.flatten(operation.input), operation.output)
        specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in alone.inputs]
        try:
            call = frozen(alone, *specs)
            convert(tf.function(lambda *x, call=call: call(*x), specs, autograph=False))
        except Exception as error:  # Converters have no common base class for their failures.
            return operation, error
    return None


def _one_of_each_kind(model: keras.Model) -> Iterator[Any]:
    graphs = [
        getattr(part, "operations", part.layers) for part in all_layers(model) if is_graph(part)
    ]
    operations = [each for graph in graphs for each in graph if not is_graph(each)]
    # A user's own layers are the likeliest, and each try takes a second.
    operations.sort(key=lambda each: type(each).__module__.startswith(("keras.", "keras_vreid.")))
    seen = set()
    for operation in operations:
        # Numbers, such as those of filters, rarely decide whether a layer converts.
        settings = {k: v for k, v in operation.get_config().items() if isinstance(v, str | dict)}
        kind = type(operation), str(settings | {"name": ""})
        if kind not in seen and not isinstance(operation, keras.layers.InputLayer):
            seen.add(kind)
            yield operation

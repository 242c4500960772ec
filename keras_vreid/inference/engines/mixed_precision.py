"""bfloat16 for a network's later layers only."""

import math
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np

from keras_vreid.inference.engines.conversion import Conversion

# Rounding in the first layers causes most of the error, and the later ones do most of the work.
_SHARE_OF_WORK_IN_FLOAT32 = 0.25


def with_exact_start(conversion: Conversion) -> Conversion:
    """Marks the first operations, so that OpenVINO keeps them in float32."""
    nodes = conversion.read().get_ordered_ops()
    done = np.cumsum([_multiplications(node) for node in nodes])
    count = np.searchsorted(done, _SHARE_OF_WORK_IN_FLOAT32 * done[-1], side="right")
    first = {node.friendly_name for node in nodes[:count]}
    # The mark can be read from a file, but not set from Python.
    graph = ElementTree.fromstring(conversion.graph.tobytes())
    for layer in graph.iterfind("layers/layer"):
        if layer.get("name") in first and layer.get("type") != "Const":
            marks = layer.find("rt_info")
            marks = ElementTree.SubElement(layer, "rt_info") if marks is None else marks
            ElementTree.SubElement(marks, "attribute", name="precise", version="0")
    return replace(conversion, graph=np.frombuffer(ElementTree.tostring(graph), np.uint8))


def _multiplications(node: Any) -> int:
    if node.get_type_name() == "Convolution":
        per_output = math.prod(list(node.get_input_shape(1))[1:])
    elif node.get_type_name() == "MatMul":
        per_output = list(node.get_input_shape(0))[-1]
    else:
        return 0
    return math.prod(node.get_output_shape(0)) * per_output

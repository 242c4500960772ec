"""int8 for convolutions: one range for each input, and a step for each output channel."""

from typing import Any

import numpy as np

from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.int8_kernels import largest_per_output
from keras_vreid.startup import import_openvino

_BINS = 2048
# These keep their input's range, so rounding before them spares a pass in floating point.
_RANGE_KEEPERS = ("MaxPool", "Pad", "Transpose")


def find(graph: Any) -> list[Any]:
    return [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "Convolution"
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and not _cuts_patches(node)
    ]


def _cuts_patches(node: Any) -> bool:
    """A transformer's first layer is a hundredth of its work, but a third of its int8 error."""
    window = list(node.get_input_shape(1))[2:]
    return min(window) > 1 and list(node.get_attributes()["strides"]) == window


class Limits:
    """Gathers a histogram of a convolution's input, an image at a time."""

    def __init__(self) -> None:
        self._is_signed = False
        self._histograms: list[tuple[Any, Any]] = []

    def add(self, tensor: Batch) -> None:
        self._is_signed |= bool(tensor.min() < 0)
        sizes = np.abs(tensor[tensor != 0])
        counts, edges = np.histogram(sizes, _BINS, (0, float(sizes.max(initial=1e-6))))
        self._histograms.append((edges[1:].astype(np.float32), counts.astype(np.int32)))

    def best(self) -> tuple[float, float]:
        """Returns the lowest and highest value at which rounding and clipping cost least."""
        sizes, weights = map(np.concatenate, zip(*self._histograms, strict=True))
        counts, edges = np.histogram(sizes, _BINS, (0, sizes.max()), weights=np.float64(weights))
        values, steps = edges[1:], 127 if self._is_signed else 255
        limits = values[_BINS // 8 :: 8, None]
        errors = np.where(values > limits, values - limits, limits / steps / np.sqrt(12))
        high = float(limits[(np.square(errors) @ counts).argmin(), 0])
        return -high * 128 / 127 if self._is_signed else 0.0, high


def quantize(node: Any, low: float, high: float, overflows: bool) -> None:
    """Marks a convolution's kernel and input for int8, in place."""
    values = node.input_value(1).get_node().data
    largest = largest_per_output(values, overflows).reshape(-1, 1, 1, 1)
    rounded = _round_evenly(values * (127 / largest)) * (largest / 127)
    kernel = import_openvino().opset13.constant(rounded)
    node.input(1).replace_source_output(_marked(kernel, -largest, largest, 255))
    source = node.input_value(0)
    while source.get_node().get_type_name() in _RANGE_KEEPERS:
        source = source.get_node().input_value(0)
    if source.get_node().get_type_name() != "FakeQuantize":
        readers = source.get_target_inputs()
        replacement = _marked(source, low, high, 256)
        for reader in readers:
            reader.replace_source_output(replacement)


def _marked(tensor: Any, low: Any, high: Any, levels: int) -> Any:
    ops = import_openvino().opset13
    limits = [ops.constant(np.float32(limit)) for limit in (low, high, low, high)]
    return ops.fake_quantize(tensor, *limits, levels).output(0)


def _round_evenly(kernel: Batch) -> Batch:
    """Rounds so that the errors in each window nearly cancel, as nearby pixels are alike."""
    windows = kernel.reshape(*kernel.shape[:2], -1)
    floors = np.floor(windows)
    rests = windows - floors
    staying = rests.shape[2] - np.rint(rests.sum(axis=2, keepdims=True)).astype(np.intp)
    thresholds = np.take_along_axis(np.sort(rests, axis=2), (staying - 1).clip(0), axis=2)
    return (floors + ((rests > thresholds) | (staying == 0))).clip(-127, 127).reshape(kernel.shape)

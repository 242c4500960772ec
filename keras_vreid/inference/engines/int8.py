"""int8 for OpenVINO: the range of each convolution's input, measured once and stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.formats import JsonFormat
from keras_vreid.inference.engine import Batch
from keras_vreid.startup import import_openvino
from keras_vreid.zoo.card import Card

INT8_FILE = "int8.json"

_BINS = 2048
# These keep their input's range, so rounding before them spares a pass in floating point.
_RANGE_KEEPERS = ("MaxPool", "Pad", "Transpose")


@dataclass(frozen=True)
class Int8Ranges:
    """What a model folder's `int8.json` holds.

    Attributes:
        ranges: For each convolution: its kernel's length, and its input's lowest and highest
            value. The length identifies it, as names change between releases of the converter.
        is_default: Whether `precision="auto"` may use int8.
        probe_cosine: The lowest cosine with float32 on the probe images, when it was measured.
    """

    ranges: list[list[float]]
    is_default: bool = False
    probe_cosine: float = 1.0

    @classmethod
    def of(cls, folder: Path) -> "Int8Ranges | None":
        """Reads a model folder's ranges, if it has any."""
        return cls.read(folder / INT8_FILE) if INT8_FILE in Card.read(folder).files else None

    @classmethod
    def read(cls, file: Path) -> "Int8Ranges":
        return _FORMAT.read(file)

    def write(self, file: Path) -> None:
        file.write_bytes(_FORMAT.encode(self))


_FORMAT = JsonFormat(Int8Ranges, "a file of int8 ranges")


def measure_ranges(graph: Any, images: Batch) -> Int8Ranges:
    """Measures an OpenVINO graph on resized images."""
    convolutions = _convolutions(graph)
    taps = graph.add_outputs([convolution.input_value(0) for convolution in convolutions])
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = import_openvino().Core().compile_model(graph, "CPU", settings)
    places = [graph.get_result_index(tap) for tap in taps]

    def activations() -> Iterable[list[Batch]]:
        for image in images:
            outputs = compiled(image[None])
            yield [outputs[place] for place in places]

    extremes = np.array([[(a.min(), a.max()) for a in tensors] for tensors in activations()])
    lowest, reach = extremes[..., 0].min(axis=0), np.abs(extremes).max(axis=(0, 2)) + 1e-6
    counts = np.zeros((len(taps), _BINS))
    for tensors in activations():
        for count, tensor, top in zip(counts, tensors, reach, strict=True):
            bins = (np.abs(tensor[tensor != 0]) * ((_BINS - 1) / top)).astype(np.int32)
            count += np.bincount(bins, minlength=_BINS)
    ranges = []
    for convolution, count, low, top in zip(convolutions, counts, lowest, reach, strict=True):
        high = float(top) * _best_limit(count, 127 if low < 0 else 255)
        ranges.append([_length(convolution), -high * 128 / 127 if low < 0 else 0.0, high])
    return Int8Ranges(ranges)


def _best_limit(counts: Any, steps: int) -> float:
    """Returns the share of the range to keep, at which rounding and clipping cost least."""
    values = (np.arange(_BINS) + 1) / _BINS
    limits = values[_BINS // 8 :: 8, None]
    errors = np.where(values > limits, values - limits, limits / steps / np.sqrt(12))
    return float(limits[(np.square(errors) @ counts).argmin(), 0])


def quantize(graph: Any, measured: Int8Ranges) -> None:
    """Marks the graph's convolutions for int8, in place."""
    ops, ranges = import_openvino().opset13, np.array(measured.ranges)

    def rounded(tensor: Any, low: Any, high: Any, levels: int) -> Any:
        limits = [ops.constant(np.float32(limit)) for limit in (low, high, low, high)]
        return ops.fake_quantize(tensor, *limits, levels).output(0)

    for convolution in _convolutions(graph):
        misfits = np.abs(ranges[:, 0] / _length(convolution) - 1)
        if misfits.min() > 1e-4:
            raise RuntimeError("the int8 ranges are of other weights")
        values = convolution.input_value(1).get_node().data
        reach = np.abs(values).max(axis=(1, 2, 3), keepdims=True) + 1e-12
        kernel = ops.constant(_round_evenly(values * (127 / reach)) * (reach / 127))
        convolution.input(1).replace_source_output(rounded(kernel, -reach, reach, 255))
        source = convolution.input_value(0)
        while source.get_node().get_type_name() in _RANGE_KEEPERS:
            source = source.get_node().input_value(0)
        if source.get_node().get_type_name() != "FakeQuantize":
            readers = source.get_target_inputs()
            _, low, high = ranges[misfits.argmin()]
            replacement = rounded(source, low, high, 256)
            for reader in readers:
                reader.replace_source_output(replacement)


def _round_evenly(kernel: Batch) -> Batch:
    """Rounds so that the errors in each window nearly cancel, as nearby pixels are alike."""
    windows = kernel.reshape(*kernel.shape[:2], -1)
    floors = np.floor(windows)
    rests = windows - floors
    staying = rests.shape[2] - np.rint(rests.sum(axis=2, keepdims=True)).astype(np.intp)
    bars = np.take_along_axis(np.sort(rests, axis=2), (staying - 1).clip(0), axis=2)
    return (floors + ((rests > bars) | (staying == 0))).clip(-127, 127).reshape(kernel.shape)


def _convolutions(graph: Any) -> list[Any]:
    return [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "Convolution"
        and node.input_value(1).get_node().get_type_name() == "Constant"
    ]


def _length(convolution: Any) -> float:
    return float(np.linalg.norm(convolution.input_value(1).get_node().data.astype(np.float64)))

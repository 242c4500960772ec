"""int8 for OpenVINO: the ranges of the layers' inputs, measured once and stored."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.errors import InputError
from keras_vreid.formats import JsonFormat
from keras_vreid.inference import hardware
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines import int8_convolutions, int8_dense
from keras_vreid.inference.engines.int8_dense import DenseRange
from keras_vreid.startup import import_openvino
from keras_vreid.zoo.card import Card

INT8_FILE = "int8.json"


@dataclass(frozen=True)
class Int8Ranges:
    """What a model folder's `int8.json` holds.

    A layer is identified by its kernel's norm, as names change between releases of the converter.

    Attributes:
        ranges: For each convolution: that norm, and its input's lowest and highest value.
        is_default: Whether `precision="auto"` may use int8.
        probe_cosine: The lowest cosine with float32 on the probe images, when it was measured.
        dense: For each of a transformer's dense layers: that norm, and its input's range.
    """

    ranges: list[tuple[float, float, float]]
    is_default: bool = False
    probe_cosine: float = 1.0
    dense: list[tuple[float, DenseRange]] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path) -> "Int8Ranges | None":
        """Reads a model folder's ranges, if it has any."""
        return cls.read(folder / INT8_FILE) if INT8_FILE in Card.read(folder).files else None

    @classmethod
    def read(cls, file: Path) -> "Int8Ranges":
        return _FORMAT.read(file)

    def lowest_cosine(self) -> float:
        """Returns what the probes must reach here. A processor that gets sums wrong is far below.

        It allows twice the measured error, or twice that again where kernels get coarser steps.
        """
        return 1 - (1 - self.probe_cosine) * (4 if hardware.int8_can_overflow() else 2)

    def write(self, file: Path) -> None:
        file.write_bytes(_FORMAT.encode(self))


# Format 2 added `dense`.
_FORMAT = JsonFormat(Int8Ranges, "a file of int8 ranges", version=2)


def measure_ranges(graph: Any, images: Batch) -> Int8Ranges:
    """Measures an OpenVINO graph on preprocessed images."""
    convolutions, dense = int8_convolutions.find(graph), int8_dense.find(graph)
    if not convolutions and not dense:
        raise InputError("This model has no convolution or transformer block to run in int8.")
    taps = graph.add_outputs([node.input_value(0) for node in (*convolutions, *dense)])
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = import_openvino().Core().compile_model(graph, "CPU", settings)
    places = [graph.get_result_index(tap) for tap in taps]

    limits = [int8_convolutions.Limits() for _ in convolutions]
    channels = [int8_dense.ChannelStatistics() for _ in dense]
    gatherers: list[Any] = [*limits, *channels]
    for image in images:
        outputs = compiled(image[None])
        for gatherer, place in zip(gatherers, places, strict=True):
            gatherer.add(outputs[place])
    return Int8Ranges(
        [(_norm(node), *each.best()) for node, each in zip(convolutions, limits, strict=True)],
        dense=[(_norm(node), each.best(node)) for node, each in zip(dense, channels, strict=True)],
    )


def quantize(graph: Any, measured: Int8Ranges) -> None:
    """Marks the graph's layers for int8, in place."""
    overflows = hardware.int8_can_overflow()
    for node in int8_convolutions.find(graph):
        _, low, high = _entry_for(node, measured.ranges)
        int8_convolutions.quantize(node, low, high, overflows)
    # Files of format 1 leave dense layers in floating point.
    for node in int8_dense.find(graph) if measured.dense else []:
        int8_dense.quantize(node, _entry_for(node, measured.dense)[1])


def _entry_for(node: Any, entries: list[Any]) -> Any:
    misfits = np.abs(np.array([entry[0] for entry in entries]) / _norm(node) - 1)
    if not (misfits <= 1e-4).any():
        raise RuntimeError("the int8 ranges are of other weights")
    return entries[misfits.argmin()]


def _norm(node: Any) -> float:
    return float(np.linalg.norm(node.input_value(1).get_node().data.astype(np.float64)))

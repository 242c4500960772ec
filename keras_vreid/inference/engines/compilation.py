"""A converted model, compiled by OpenVINO for this processor in one precision."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from keras_vreid.data.images import Preprocessing
from keras_vreid.inference.cache import read_cached, write_cached
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.conversion import Conversion
from keras_vreid.inference.engines.int8 import Int8Ranges, quantize
from keras_vreid.inference.engines.mixed_precision import with_exact_start
from keras_vreid.startup import import_openvino

_TYPES = {"float32": "f32", "bfloat16": "bf16", "mixed": "bf16", "int8": "f32"}
_Facts = tuple[str, str, Preprocessing, float | None]


@dataclass(frozen=True)
class Compilation:
    """OpenVINO's compiled `model`, and its conversion's facts. Loading is quicker than compiling.

    Attributes:
        weights: Held, because OpenVINO reads them in place.
        is_imported: Whether `weights` is the whole exported model.
    """

    precision: str
    fingerprint: str
    preprocessing: Preprocessing
    tolerance: float | None
    expected: Batch
    model: Any
    weights: Any
    is_imported: bool = False

    @classmethod
    def of(
        cls, conversion: Conversion, precision: str, int8: Int8Ranges | None = None
    ) -> Compilation:
        if precision == "mixed":
            conversion = with_exact_start(conversion)
        graph = conversion.read()
        if precision == "int8" and int8:
            quantize(graph, int8)
        model = import_openvino().Core().compile_model(graph, "CPU", _settings(precision))
        facts = conversion.fingerprint, conversion.preprocessing, conversion.tolerance
        return cls(precision, *facts, conversion.expected, model, conversion.weights)

    @classmethod
    def load(cls, file: Path) -> Compilation | None:
        arrays = read_cached(file)
        try:
            return None if arrays is None else cls.from_arrays(arrays)
        except RuntimeError:
            return None

    def save(self, file: Path) -> None:
        write_cached(file, **self.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Compilation:
        facts = msgspec.json.decode(arrays["facts"].tobytes(), type=_Facts)
        openvino = import_openvino()
        exported = openvino.Tensor(arrays["exported"], shared_memory=True)
        model = openvino.Core().import_model(exported, "CPU", _settings(facts[0]))
        return cls(*facts, arrays["expected"], model, arrays["exported"], is_imported=True)

    def to_arrays(self) -> dict[str, Any]:
        # What OpenVINO exports from a model that it has imported cannot be read again.
        exported = self.weights
        if not self.is_imported:
            self.model.export_model(stream := io.BytesIO())
            exported = np.frombuffer(stream.getbuffer(), np.uint8)
        facts = self.precision, self.fingerprint, self.preprocessing, self.tolerance
        return {
            "facts": np.frombuffer(msgspec.json.encode(facts), np.uint8),
            "expected": self.expected,
            "exported": exported,
        }


def _settings(precision: str) -> dict[str, str]:
    # Left to itself, OpenVINO would pick a lower precision wherever the processor has one.
    return {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": _TYPES[precision]}

"""A model converted to OpenVINO."""

from __future__ import annotations

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Preprocessing
from keras_vreid.inference.cache import read_cached, write_cached
from keras_vreid.inference.engine import Batch
from keras_vreid.internals import converter_without_telemetry
from keras_vreid.startup import import_keras, import_openvino

if TYPE_CHECKING:
    from keras_vreid.inference.engines.reference import Reference

_Facts = tuple[str, Preprocessing, float | None]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conversion:
    """OpenVINO's float32 graph of a model, and all else that running it needs without Keras.

    Attributes:
        expected: What Keras gave for the probe images.
    """

    fingerprint: str
    preprocessing: Preprocessing
    tolerance: float | None
    graph: NDArray[np.uint8]
    weights: NDArray[np.uint8]
    expected: Batch

    @classmethod
    def of(cls, reference: Reference) -> Conversion | None:
        """Converts a model, or says why not and returns None."""
        if import_keras().backend.backend() != "tensorflow":
            logger.info("Conversion to OpenVINO needs the TensorFlow backend. Using Keras.")
            return None
        logger.info("Converting the model for this processor. This is done once.")
        try:
            # Held, because a traced function does not keep its model's weights alive.
            engine = reference.for_converters()
            traced = engine.graph(batch_size=1)
            with converter_without_telemetry() as openvino, tempfile.TemporaryDirectory() as folder:
                # Unless the output is named, each custom gradient leaves a stray one.
                converted = openvino.convert_model(traced, output=traced.outputs[0].name)
                file = Path(folder) / "model.xml"
                openvino.save_model(converted, file, compress_to_fp16=False)
                graph, weights = (
                    np.fromfile(file.with_suffix(end), np.uint8) for end in (".xml", ".bin")
                )
        except Exception as error:  # The converter has no common base class for its failures.
            logger.warning("OpenVINO cannot convert this model. Using Keras, which is slower.")
            logger.debug(error)
            return None
        facts = reference.fingerprint, reference.exact.preprocessing, reference.tolerance
        return cls(*facts, graph, weights, reference.expected)

    @classmethod
    def load(cls, file: Path) -> Conversion | None:
        arrays = read_cached(file)
        if arrays is None or "facts" not in arrays:
            return None
        facts = msgspec.json.decode(arrays.pop("facts").tobytes(), type=_Facts)
        return cls(*facts, **arrays)

    def save(self, file: Path) -> None:
        facts = msgspec.json.encode((self.fingerprint, self.preprocessing, self.tolerance))
        arrays = {"graph": self.graph, "weights": self.weights, "expected": self.expected}
        write_cached(file, facts=np.frombuffer(facts, np.uint8), **arrays)

    def read(self) -> Any:
        """Returns OpenVINO's model, which reads `weights` in place: they must outlive it."""
        openvino = import_openvino()
        weights = openvino.Tensor(self.weights, shared_memory=True)
        return openvino.Core().read_model(self.graph.tobytes(), weights)

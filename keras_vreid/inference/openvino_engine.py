"""Runs a converted model on OpenVINO, with no Keras."""

import logging
import queue
from typing import Any

import numpy as np

from keras_vreid.inference import hardware
from keras_vreid.inference.conversion import Conversion
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.int8 import Calibration, quantize
from keras_vreid.inference.mixed_precision import with_exact_start
from keras_vreid.inference.probes import agrees
from keras_vreid.startup import import_openvino

_TYPES = {"float32": "f32", "bfloat16": "bf16", "mixed": "bf16", "int8": "f32"}
# The worst real crop has up to five times the probes' error, which this holds to 0.999.
_LOWEST_COSINE_IF_IMPORTED = 0.9998

logger = logging.getLogger(__name__)


class OpenVinoEngine:
    """Runs one image on each core. No image's embedding depends on any other."""

    name = "openvino"
    batch_size = 8

    def __init__(
        self, conversion: Conversion, precision: str, calibration: Calibration | None = None
    ) -> None:
        openvino = import_openvino()
        if precision == "mixed":
            conversion = with_exact_start(conversion)
        # Held, because OpenVINO reads its weights in place.
        self._conversion, model = conversion, conversion.read()
        if precision == "int8" and calibration:
            quantize(model, calibration)
        # Left to itself, OpenVINO would pick a lower precision wherever the processor has one.
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": _TYPES[precision]}
        self._compiled = openvino.Core().compile_model(model, "CPU", settings)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._tensor = openvino.Tensor
        self.precision = precision
        _, height, width, _ = self._compiled.input().shape
        self.input_size, self.resampling = (height, width), conversion.resampling
        self.features = self._compiled.output().shape[1]

    def run(self, images: Batch) -> Batch:
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._compiled.create_infer_request()
        embeddings = np.empty((len(images), self.features), dtype=np.float32)
        for row in range(len(images)):
            request.set_input_tensor(self._tensor(images[row : row + 1], shared_memory=True))
            request.start_async()
            request.wait()
            embeddings[row] = request.get_output_tensor().data
        self._idle.put(request)
        return embeddings


def checked_engine(
    conversion: Conversion, precision: str, calibration: Calibration | None
) -> OpenVinoEngine | None:
    """Returns the fastest allowed engine that agrees with Keras on this machine, if any does."""
    by_default = precision == "auto" and calibration is not None and calibration.is_default
    may_round = precision != "float32" and hardware.cpu_has_bfloat16()
    allowed = {
        "int8": precision == "int8" or (by_default and hardware.cpu_has_int8()),
        "bfloat16": may_round,
        "mixed": may_round,
        "float32": True,
    }
    lowest = {}
    if calibration:
        # Twice the calibration's own error still rules out a processor whose sums overflow.
        lowest["int8"] = 2 * calibration.probe_cosine - 1
    if precision == "auto" and conversion.resampling == "bicubic":
        # These weights are from elsewhere, and their embeddings may be compared with those there.
        lowest["bfloat16"] = lowest["mixed"] = _LOWEST_COSINE_IF_IMPORTED
    for candidate in filter(allowed.get, allowed):
        try:
            engine = OpenVinoEngine(conversion, candidate, calibration)
            if not agrees(engine, conversion.expected, lowest.get(candidate)):
                continue
        except RuntimeError as error:
            logger.debug(f"OpenVINO cannot run the model in {candidate}: {error}")
            continue
        if precision not in ("auto", candidate):
            logger.warning(f"{precision} is missing or inexact here. Using {candidate}.")
        return engine
    return None

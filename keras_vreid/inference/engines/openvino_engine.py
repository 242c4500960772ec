"""Runs a converted model on OpenVINO, with no Keras."""

import logging
import queue
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from keras_vreid.errors import InputError
from keras_vreid.inference import hardware
from keras_vreid.inference.cache import cache_file
from keras_vreid.inference.engine import Batch, LocalEngine
from keras_vreid.inference.engines.conversion import Conversion
from keras_vreid.inference.engines.int8 import Int8Ranges, measure_ranges, quantize
from keras_vreid.inference.engines.mixed_precision import with_exact_start
from keras_vreid.inference.engines.probes import agrees, lowest_cosine, probe_images
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.matching.similarity import unit_vectors
from keras_vreid.startup import import_openvino

_TYPES = {"float32": "f32", "bfloat16": "bf16", "mixed": "bf16", "int8": "f32"}

logger = logging.getLogger(__name__)


class OpenVinoEngine(LocalEngine):
    """Runs one image on each core. No image's embedding depends on any other."""

    name = "openvino"
    batch_size = 8

    def __init__(
        self, conversion: Conversion, precision: str, int8: Int8Ranges | None = None
    ) -> None:
        openvino = import_openvino()
        if precision == "mixed":
            conversion = with_exact_start(conversion)
        # Held, because OpenVINO reads its weights in place.
        self._conversion, model = conversion, conversion.read()
        if precision == "int8" and int8:
            quantize(model, int8)
        # Left to itself, OpenVINO would pick a lower precision wherever the processor has one.
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": _TYPES[precision]}
        self._compiled = openvino.Core().compile_model(model, "CPU", settings)
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._tensor = openvino.Tensor
        self.precision = precision
        self.preprocessing, self.fingerprint = conversion.preprocessing, conversion.fingerprint
        self.features = self._compiled.output().shape[1]

    def run(self, images: Sequence[Batch] | Batch) -> Batch:
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._compiled.create_infer_request()
        embeddings = np.empty((len(images), self.features), dtype=np.float32)
        for row, image in enumerate(images):
            batch = np.ascontiguousarray(image[None], np.float32)
            request.set_input_tensor(self._tensor(batch, shared_memory=True))
            request.start_async()
            request.wait()
            embeddings[row] = request.get_output_tensor().data
        self._idle.put(request)
        return embeddings


def open_engine(source: ModelSource, precision: str) -> OpenVinoEngine | None:
    """Runs the cached conversion if it passes the probes, and otherwise converts the model."""
    # The conversion holds the model's tolerance, which its fingerprint does not cover.
    identity = source.identity or (source.reference.fingerprint, source.reference.tolerance)
    file = cache_file(identity, source.task, import_openvino().__version__)
    if cached := Conversion.load(file):
        if source.identity is None:
            # A fingerprint cannot see a change in a user's layer code, but the probes can.
            cached = replace(cached, expected=source.reference.expected)
        if engine := checked_engine(cached, precision, source.int8):
            return engine
    if conversion := Conversion.of(source.reference):
        if engine := checked_engine(conversion, precision, source.int8):
            conversion.save(file)
            return engine
        logger.warning("OpenVINO disagrees with Keras on this model here. Using Keras.")
    return None


def checked_engine(
    conversion: Conversion, precision: str, int8: Int8Ranges | None
) -> OpenVinoEngine | None:
    """Returns the fastest allowed engine that agrees with Keras on this machine, if any does."""
    by_default = precision == "auto" and int8 is not None and int8.is_default
    may_round = precision != "float32" and hardware.cpu_has_bfloat16()
    allowed = {
        "int8": precision == "int8" or (by_default and hardware.cpu_has_int8()),
        "bfloat16": may_round,
        "mixed": may_round,
        "float32": True,
    }
    for candidate in filter(allowed.get, allowed):
        if candidate == "int8" and int8:
            # Twice the measured error still rules out a processor whose sums overflow.
            lowest = 2 * int8.probe_cosine - 1
        else:
            lowest = lowest_cosine(candidate, precision, conversion.tolerance)
        try:
            engine = OpenVinoEngine(conversion, candidate, int8)
            if not agrees(engine, conversion.expected, lowest):
                continue
        except RuntimeError as error:
            logger.debug(f"OpenVINO cannot run the model in {candidate}: {error}")
            continue
        if precision not in ("auto", candidate):
            logger.warning(f"{precision} is missing or inexact here. Using {candidate}.")
        return engine
    return None


def measure_int8(source: ModelSource, images: Batch) -> tuple[Int8Ranges, float]:
    """Returns ranges for preprocessed images, and those images' lowest cosine with float32."""
    if (conversion := Conversion.of(source.reference)) is None:
        raise InputError("int8 needs a model that converts to OpenVINO.")
    ranges = measure_ranges(conversion.read(), images)
    engines = OpenVinoEngine(conversion, "float32"), OpenVinoEngine(conversion, "int8", ranges)

    def lowest(batch: Batch) -> float:
        exact, rounded = (unit_vectors(engine.run(batch)) for engine in engines)
        return float((exact * rounded).sum(axis=1).min())

    on_probes = lowest(probe_images(conversion.preprocessing.size))
    return replace(ranges, probe_cosine=on_probes), lowest(images)

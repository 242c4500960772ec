"""Runs a converted model on OpenVINO, with no Keras."""

import logging
import os
import queue
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from weakref import WeakSet

import numpy as np

from keras_vreid.inference import hardware
from keras_vreid.inference.cache import cache_file
from keras_vreid.inference.engine import Batch, LocalEngine
from keras_vreid.inference.engines.after_fork import FreshProcess, never_free
from keras_vreid.inference.engines.compilation import Compilation
from keras_vreid.inference.engines.conversion import Conversion
from keras_vreid.inference.engines.int8 import Int8Ranges
from keras_vreid.inference.engines.probes import agrees, lowest_cosine
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.startup import import_openvino

logger = logging.getLogger(__name__)


class OpenVinoEngine(LocalEngine):
    """Runs one image on each core. No image's embedding depends on any other."""

    name = "openvino"
    batch_size = 8
    takes_iterators = True

    def __init__(self, compilation: Compilation) -> None:
        self.compilation, self.precision = compilation, compilation.precision
        self.preprocessing, self.fingerprint = compilation.preprocessing, compilation.fingerprint
        self.features = compilation.model.output().shape[1]
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._tensor = import_openvino().Tensor
        self._at_once = compilation.model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") + 1
        self._fresh_process: FreshProcess | None = None
        _engines.add(self)

    def run(self, images: Iterable[Batch] | Batch) -> Batch:
        if self._fresh_process:
            return self._fresh_process.run(np.array(list(images), np.float32))
        rows: list[Batch] = []
        # Each request reads its batch in place, so the two are held together.
        running: deque[tuple[Any, Batch]] = deque()

        def finish_oldest() -> None:
            request, _ = running[0]
            request.wait()
            rows.append(request.get_output_tensor().data[0].copy())
            self._idle.put(running.popleft()[0])

        try:
            for image in images:
                if len(running) == self._at_once:
                    finish_oldest()
                request, batch = self._request(), np.ascontiguousarray(image[None], np.float32)
                request.set_input_tensor(self._tensor(batch, shared_memory=True))
                request.start_async()
                running.append((request, batch))
        finally:
            while running:
                finish_oldest()
        return np.array(rows, np.float32).reshape(-1, self.features)

    def _request(self) -> Any:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return self.compilation.model.create_infer_request()

    def leave_parent(self) -> None:
        never_free((self.compilation, self._idle))
        self._fresh_process = FreshProcess(self.compilation)


def _after_fork() -> None:
    for engine in _engines:
        engine.leave_parent()


_engines: WeakSet[OpenVinoEngine] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def open_engine(source: ModelSource, precision: str) -> OpenVinoEngine | None:
    """Returns the fastest allowed engine that agrees with Keras on this machine, if any does."""
    engine = (_compiled_once if source.identity else _converted_once)(source, precision)
    if engine and precision not in ("auto", engine.precision):
        logger.warning(f"{precision} is missing or inexact here. Using {engine.precision}.")
    return engine


def _compiled_once(source: ModelSource, precision: str) -> OpenVinoEngine | None:
    candidates, int8 = _candidates(precision, source.int8), source.int8
    choice = candidates, precision == "auto", int8 and int8.probe_cosine
    file = cache_file(source.identity, source.task, choice, hardware.processor(), _version())
    cached = Compilation.load(file)
    if cached and (engine := _checked(cached, precision, int8)):
        return engine
    if engine := _converted_once(source, precision):
        engine.compilation.save(file)
    return engine


def _converted_once(source: ModelSource, precision: str) -> OpenVinoEngine | None:
    # The conversion holds the model's tolerance, which its fingerprint does not cover.
    identity = source.identity or (source.reference.fingerprint, source.reference.tolerance)
    file = cache_file(identity, source.task, _version())
    if cached := Conversion.load(file):
        if source.identity is None:
            # A fingerprint cannot see a change in a user's layer code, but the probes can.
            cached = replace(cached, expected=source.reference.expected)
        if engine := _fastest(cached, precision, source.int8):
            return engine
    if conversion := Conversion.of(source.reference):
        if engine := _fastest(conversion, precision, source.int8):
            conversion.save(file)
            return engine
        logger.warning("OpenVINO disagrees with Keras on this model here. Using Keras.")
    return None


def _fastest(
    conversion: Conversion, precision: str, int8: Int8Ranges | None
) -> OpenVinoEngine | None:
    for candidate in _candidates(precision, int8):
        try:
            if engine := _checked(Compilation.of(conversion, candidate, int8), precision, int8):
                return engine
        except RuntimeError as error:
            logger.debug(f"OpenVINO cannot run the model in {candidate}: {error}")
    return None


def _candidates(precision: str, int8: Int8Ranges | None) -> list[str]:
    """Returns the precisions to try, fastest first."""
    by_default = precision == "auto" and int8 is not None and int8.is_default
    may_round = precision != "float32" and hardware.cpu_has_bfloat16()
    allowed = {
        "int8": precision == "int8" or (by_default and hardware.cpu_has_int8()),
        "bfloat16": may_round,
        "mixed": may_round,
        "float32": True,
    }
    return list(filter(allowed.get, allowed))


def _checked(
    compilation: Compilation, asked: str, int8: Int8Ranges | None
) -> OpenVinoEngine | None:
    if compilation.precision == "int8" and int8:
        lowest = int8.lowest_cosine()
    else:
        lowest = lowest_cosine(compilation.precision, asked, compilation.tolerance)
    engine = OpenVinoEngine(compilation)
    return engine if agrees(engine, compilation.expected, lowest) else None


def _version() -> str:
    return import_openvino().__version__

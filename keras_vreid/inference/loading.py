"""Picks the fastest engine that gives Keras's answers on this machine."""

from __future__ import annotations

import logging
import os
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from keras_vreid.errors import InputError, require_choice
from keras_vreid.inference import hardware
from keras_vreid.inference.cache import cache_file
from keras_vreid.inference.conversion import Conversion
from keras_vreid.inference.engine import Engine
from keras_vreid.inference.int8 import Calibration
from keras_vreid.inference.openvino_engine import checked_engine
from keras_vreid.startup import import_openvino
from keras_vreid.zoo.card import Task
from keras_vreid.zoo.presets import ModelName, from_preset, stored_identity

if TYPE_CHECKING:
    import keras

EngineName = Literal["auto", "keras", "openvino"]
Precision = Literal["auto", "float32", "bfloat16", "int8"]

logger = logging.getLogger(__name__)


def load_engine(
    model: ModelName | keras.Model, task: Task, engine: EngineName, precision: Precision
) -> tuple[Engine, str]:
    """Returns an engine for the model, and the model's fingerprint."""
    require_choice("engine", engine, get_args(EngineName))
    require_choice("precision", precision, get_args(Precision))
    is_stored = isinstance(model, str | os.PathLike)
    identity, calibration = (
        (stored_identity(model), Calibration.of(model)) if is_stored else (None, None)
    )
    if precision == "int8" and calibration is None:
        raise InputError("int8 needs a calibration, and this model has none. See `vreid quantize`.")
    if precision == "int8" and engine == "keras":
        raise InputError("int8 runs on OpenVINO only. Leave the engine at `auto`.")
    on_openvino = (
        engine == "openvino"
        or precision == "int8"
        or (engine == "auto" and not hardware.keras_gpus())
    )
    checked = partial(checked_engine, precision=precision, calibration=calibration)

    file = None
    if is_stored:
        if on_openvino:
            file = cache_file(identity, task, import_openvino().__version__)
            if (cached := Conversion.load(file)) and (found := checked(cached)):
                return found, cached.fingerprint
        model = from_preset(model)

    from keras_vreid.inference.reference import Reference

    reference = Reference(model, task)
    if on_openvino:
        if file is None:
            file = cache_file(reference.fingerprint, task, import_openvino().__version__)
            # A fingerprint cannot see a change in a user's layer code, but the probes can.
            cached = Conversion.load(file)
            if cached and (found := checked(reference.vouch_for(cached))):
                return found, reference.fingerprint
        if conversion := reference.convert():
            if found := checked(conversion):
                conversion.save(file)
                return found, reference.fingerprint
            logger.warning("OpenVINO disagrees with Keras on this model here. Using Keras.")
    return reference.engine(precision), reference.fingerprint

"""Picks the fastest engine that gives Keras's answers on this machine."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING, Literal, get_args

from keras_vreid.errors import InputError, require_choice
from keras_vreid.inference import hardware
from keras_vreid.inference.cache import cache_file
from keras_vreid.inference.conversion import Conversion
from keras_vreid.inference.engine import Engine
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
    if precision == "int8":
        raise InputError("int8 needs a calibration, and this model has none. Use `auto`.")
    on_openvino = engine == "openvino" or (engine == "auto" and not hardware.keras_gpus())

    file = None
    if isinstance(model, str | os.PathLike):
        if on_openvino:
            file = cache_file(stored_identity(model), task, import_openvino().__version__)
            if (cached := Conversion.load(file)) and (found := checked_engine(cached, precision)):
                return found, cached.fingerprint
        model = from_preset(model)

    from keras_vreid.inference.reference import Reference

    reference = Reference(model, task)
    if on_openvino:
        if file is None:
            file = cache_file(reference.fingerprint, task, import_openvino().__version__)
            # A fingerprint cannot see a change in a user's layer code, but the probes can.
            cached = Conversion.load(file)
            if cached and (found := checked_engine(reference.vouch_for(cached), precision)):
                return found, reference.fingerprint
        if conversion := reference.convert():
            if found := checked_engine(conversion, precision):
                conversion.save(file)
                return found, reference.fingerprint
            logger.warning("OpenVINO disagrees with Keras on this model here. Using Keras.")
    return reference.engine(precision), reference.fingerprint

"""Picks the fastest engine that gives Keras's answers on this machine."""

from __future__ import annotations

from typing import Literal, get_args

from keras_vreid.errors import InputError, require_choice
from keras_vreid.inference import hardware
from keras_vreid.inference.engine import Engine
from keras_vreid.inference.engines import engine_opener
from keras_vreid.inference.engines.source import ModelSource

# "auto", or a name in the registry of engines.
EngineName = str
Precision = Literal["auto", "float32", "bfloat16", "int8"]


def load_engine(
    source: ModelSource, engine: EngineName = "auto", precision: Precision = "auto"
) -> Engine:
    """Returns the engine that was asked for or, if that cannot run the model, Keras."""
    require_choice("precision", precision, get_args(Precision))
    if source.address:
        if engine not in ("auto", "tf-serving") or precision not in ("auto", "float32"):
            raise InputError("A served model runs as it was exported. Give no engine or precision.")
        engine = "tf-serving"
    elif precision == "int8" and source.int8 is None:
        raise InputError(
            "int8 needs measured ranges, and this model has none. See `vreid quantize`."
        )
    elif engine == "auto":
        engine = "keras" if precision != "int8" and hardware.keras_gpus() else "openvino"
    return engine_opener(engine)(source, precision) or source.reference.on_keras(precision)

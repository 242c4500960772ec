"""The registry of engines. A new one is a file with an `Opener`, and one registration."""

import importlib
from collections.abc import Callable

from keras_vreid.errors import require_choice
from keras_vreid.inference.engine import Engine
from keras_vreid.inference.engines.source import ModelSource

# Takes a model and a precision, which may be "auto". None means that Keras should run the model.
Opener = Callable[[ModelSource, str], Engine | None]


def _lazily(module: str) -> Opener:
    """Imports an engine only when it is used, as Keras alone takes seconds."""
    return lambda *request: importlib.import_module(f"{__name__}.{module}").open_engine(*request)


_OPENERS: dict[str, Opener] = {
    "keras": _lazily("keras_engine"),
    "openvino": _lazily("openvino_engine"),
    "tf-serving": _lazily("served_engine"),
}


def register_engine(name: str, opener: Opener) -> None:
    """Makes an engine available as `engine=name`.

    Args:
        name: The engine's name.
        opener: Takes a `ModelSource` and a precision, which may be "auto", and returns an `Engine`.
            None leaves the model to Keras.
    """
    _OPENERS[name] = opener


def engine_opener(name: str) -> Opener:
    require_choice("engine", name, ["auto", *_OPENERS])
    return _OPENERS[name]

"""Imports the heavy libraries on demand, without their side effects."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# The modules whose classes a saved model can name. They are imported while any other module of
# ours may be waiting for Keras, so they import only each other and modules that need no Keras.
_SERIALIZABLE = ("layers", "training.drift", "training.losses", "training.schedules")


def import_openvino() -> ModuleType:
    """Imports OpenVINO so that it sends no telemetry, and leaves the user's consent file alone.

    Its modules bind a do-nothing stub for good if the telemetry package fails to import.
    """
    if "openvino" not in sys.modules:
        name = "openvino_telemetry"
        previous = sys.modules.get(name)
        sys.modules[name] = None  # type: ignore[assignment]
        try:
            importlib.import_module("openvino")
        finally:
            del sys.modules[name]
            if previous is not None:
                sys.modules[name] = previous
    return importlib.import_module("openvino")


def import_keras() -> ModuleType:
    """Imports Keras without TensorFlow's start-up chatter, unless the user set its log level."""
    if "keras" not in sys.modules and "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        with native_stderr_held():
            importlib.import_module("keras")
    return importlib.import_module("keras")


def register_with_keras() -> None:
    """Lets Keras's own `load_model` find our layers and losses, whichever is imported first."""
    if "keras" in sys.modules:
        _import_serializable()
    else:
        sys.meta_path.insert(0, _AfterKeras())


def _import_serializable() -> None:
    for name in _SERIALIZABLE:
        importlib.import_module(f"keras_vreid.{name}")


class _AfterKeras:
    """An import hook. Keras has no plug-ins, and importing it ourselves would take seconds."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "keras" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _import_serializable()

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


@contextmanager
def native_stderr_held(show_on_error: bool = True) -> Iterator[None]:
    """Shows what the block wrote to standard error only if it fails.

    TensorFlow writes its first lines from C++, before it reads its log level.
    """
    import tempfile  # Here, because this module loads with the package.

    with tempfile.TemporaryFile() as held:
        original = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read() if show_on_error else b"")
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)

"""Imports the heavy libraries on demand, without their side effects."""

import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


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
        with _native_stderr_held():
            importlib.import_module("keras")
    return importlib.import_module("keras")


@contextmanager
def _native_stderr_held() -> Iterator[None]:
    """Shows what the block wrote to standard error only if it fails.

    TensorFlow writes its first lines from C++, before it reads its log level.
    """
    with tempfile.TemporaryFile() as held:
        original = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)

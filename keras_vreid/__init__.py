"""Find the same vehicle across cameras.

`__init__.pyi` lists the public names. Each loads on first use, so that importing the package
imports neither Keras nor OpenVINO.
"""

from typing import Any

import lazy_loader

from keras_vreid.startup import import_keras, register_with_keras

__version__ = "0.4.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Keras is imported first for these, without TensorFlow's start-up messages.
_NEED_KERAS = {
    "Verifier",
    "adapt",
    "convert",
    "explain",
    "export",
    "export_zoo",
    "layers",
    "measure_bias",
    "models",
    "preview_batch",
    "quantize",
    "save_model",
    "train",
    "training",
}


def __getattr__(name: str) -> Any:
    if name in _NEED_KERAS:
        import_keras()
    return _load(name)


register_with_keras()

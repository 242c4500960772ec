"""Find the same vehicle across cameras.

Names load on first use, so that importing the package imports neither Keras nor OpenVINO.
"""

import importlib
import sys
from typing import Any

__version__ = "0.4.0"

_PACKAGES = ("data", "inference", "matching", "simulation", "zoo")
_KERAS_PACKAGES = ("layers", "models", "training")
_NAMES = {
    "Detector": "inference.detector",
    "Embedder": "inference",
    "Embedded": "data",
    "Embeddings": "data",
    "Gallery": "gallery",
    "InputError": "errors",
    "Masker": "inference",
    "MatchCalibration": "matching.calibration",
    "Sightings": "data",
    "SiteFit": "matching",
    "SpatioTemporalModel": "matching",
    "TrainingError": "errors",
    "calibrate": "workflows.calibration",
    "crop": "workflows.cropping",
    "crop_videos": "workflows.cropping",
    "demo": "workflows.demo",
    "embed": "workflows.embedding",
    "evaluate": "matching",
    "evaluate_embeddings": "matching",
    "evaluate_model": "workflows.evaluation",
    "expand_queries": "matching",
    "fit_site": "matching",
    "from_preset": "zoo",
    "embed_on_ray": "workflows.bulk_embedding",
    "join_cluster": "clusters",
    "mirror_devices": "clusters",
    "learn_travel": "workflows.travel",
    "link": "workflows.linking",
    "link_sightings": "traffic.linking",
    "load_embedded": "workflows.inputs",
    "list_presets": "zoo",
    "read_card": "zoo",
    "read_sightings": "data",
    "rerank": "matching",
    "search": "workflows.search",
    "survey": "workflows.surveying",
    "simulate": "simulation",
    "write_masks": "workflows.masks",
}
_KERAS_NAMES = {
    "Verifier": "workflows.verification",
    "adapt": "workflows.adaptation",
    "convert": "workflows.conversion",
    "explain": "workflows.explanation",
    "quantize": "workflows.quantization",
    "export": "workflows.export",
    "export_zoo": "workflows.export",
    "measure_bias": "workflows.bias",
    "preview_batch": "workflows.training",
    "save_model": "zoo.storage",
    "train": "workflows.training",
}
__all__ = [*_PACKAGES, *_KERAS_PACKAGES, *_NAMES, *_KERAS_NAMES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _KERAS_PACKAGES or name in _KERAS_NAMES:
        importlib.import_module(f"{__name__}.startup").import_keras()
    if name in _PACKAGES + _KERAS_PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    return getattr(importlib.import_module(f"{__name__}.{(_NAMES | _KERAS_NAMES)[name]}"), name)


def __dir__() -> list[str]:
    return __all__


if "keras" in sys.modules:
    # Registers our layers and losses, so that Keras's own `load_model` finds them.
    importlib.import_module(f"{__name__}.training")

"""What this machine can do."""

import ctypes.util
import importlib.util
import os
import shutil
import sys

from keras_vreid.startup import import_keras, import_openvino


def cpu_has_bfloat16() -> bool:
    """Says whether the processor computes in bfloat16 natively."""
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def keras_gpus() -> list[str]:
    """Names the GPUs that Keras's backend can use."""
    return import_keras().distribution.list_devices("gpu") if _may_have_gpu() else []


def _may_have_gpu() -> bool:
    """Rules a GPU out without importing Keras, which takes seconds."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if sys.platform == "win32" or not shutil.which("nvidia-smi"):
        return False
    return bool(importlib.util.find_spec("nvidia") or ctypes.util.find_library("cudnn"))

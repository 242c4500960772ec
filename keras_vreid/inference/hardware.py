"""What this machine can do."""

import ctypes.util
import importlib.util
import os
import platform
import shutil
import sys

from keras_vreid.startup import import_keras, import_openvino


def cpu_has_bfloat16() -> bool:
    """Says whether the processor computes in bfloat16 natively."""
    return "BF16" in _capabilities()


def cpu_has_int8() -> bool:
    """Says whether int8 is the faster way here. On Arm, OpenVINO's is often the slower."""
    return platform.machine().lower() in ("x86_64", "amd64") and "INT8" in _capabilities()


def _capabilities() -> list[str]:
    return import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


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

"""What this machine can do."""

import ctypes.util
import importlib.util
import os
import platform
import shutil
import sys
from functools import cache
from typing import Any

import numpy as np

from keras_vreid.startup import import_keras, import_openvino


def cpu_has_bfloat16() -> bool:
    """Says whether the processor computes in bfloat16 natively."""
    return "BF16" in _capabilities()


def cpu_has_int8() -> bool:
    """Says whether int8 is the faster way here: on x86 with VNNI. On Arm it is often slower."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and "INT8" in _capabilities() and not int8_can_overflow()


@cache
def int8_can_overflow() -> bool:
    """Says whether sums of int8 products are clipped to 16 bits, as on x86 without VNNI.

    OpenVINO does not report that, so the largest products are tried.
    """
    openvino = import_openvino()
    ops, channels = openvino.opset13, 16

    def rounded(tensor: Any, low: int, high: int) -> Any:
        limits = [np.float32(limit) for limit in (low, high, low, high)]
        return ops.fake_quantize(tensor, *limits, high - low + 1)

    image = np.full((1, channels, 4, 4), 255, np.float32)
    inputs = ops.parameter(image.shape, np.float32)
    kernel = rounded(np.full((channels, channels, 1, 1), 127, np.float32), -127, 127)
    sums = ops.convolution(rounded(inputs, 0, 255), kernel, (1, 1), (0, 0), (0, 0), (1, 1))
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(openvino.Model([sums], [inputs]), "CPU", settings)
    return bool(compiled(image)[0].max() < 0.99 * channels * 255 * 127)


def processor() -> str:
    """Names the processor, as far as it decides what OpenVINO compiles."""
    name = import_openvino().Core().get_property("CPU", "FULL_DEVICE_NAME")
    return " ".join([name, *_capabilities()])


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

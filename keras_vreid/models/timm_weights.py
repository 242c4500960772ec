"""Fetches timm's ImageNet weights and loads them into our ResNets."""

from pathlib import Path

import keras
from safetensors import SafetensorError
from safetensors.numpy import load_file

from keras_vreid.errors import InputError
from keras_vreid.hub import PinnedWeights

# Revision and SHA-256 of model.safetensors in timm/resnet<depth>.a1_in1k (Apache-2.0).
_PINS = {
    18: (
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    34: (
        "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
        "829a220f9529d2b1ffdc8719d3273463001e0daf411eaf1916865d9db62c0ed2",
    ),
    50: (
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}
TORCH_NAMES = {
    "kernel": "weight",
    "bias": "bias",
    "exponent": "p",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def download_imagenet_weights(depth: int) -> Path:
    """Returns the weights from the Hugging Face cache, downloading them the first time."""
    return PinnedWeights(f"timm/resnet{depth}.a1_in1k", *_PINS[depth]).download()


def load_timm_weights(trunk: keras.Model, file: str | Path) -> None:
    """Fills every weight of `trunk`. Its layers have timm's names, with "_" for "."."""
    try:
        tensors = load_file(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{file} cannot be read as a safetensors file: {error}") from error
    for layer in trunk.layers:
        for weight in layer.weights:
            key = f"{layer.name.replace('_', '.')}.{TORCH_NAMES[weight.name]}"
            value = tensors.get(key)
            if value is not None and value.ndim == 4:
                value = value.transpose(2, 3, 1, 0)
            if value is None or value.shape != tuple(weight.shape):
                raise InputError(f"{file} is not a timm {trunk.name}: {key} is missing or differs.")
            weight.assign(value)

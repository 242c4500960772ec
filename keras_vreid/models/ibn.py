"""ResNet-50-IBN-a as fast-reid builds it. Layers have its names, with "-" for "."."""

from pathlib import Path
from typing import Any, Literal

import keras
import numpy as np
from keras import layers
from safetensors.numpy import load_file

from keras_vreid.data.images import Resampling
from keras_vreid.errors import InputError
from keras_vreid.layers import GeneralizedMeanPooling
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.context import DotProductContext, InstanceNormalization
from keras_vreid.models.contract import InputSize, normalized_input
from keras_vreid.models.resnet import batch_norm, convolve
from keras_vreid.models.timm_weights import TORCH_NAMES, download_imagenet_weights
from keras_vreid.models.torch_file import read_state_dict

Pooling = Literal["gem", "average"]

# For each stage: its blocks, its stride, and how many of its last blocks get a non-local one.
_STAGES = ((3, 1, 0), (4, 2, 2), (6, 2, 3), (3, 1, 0))


def ResNetIBN(
    *,
    input_size: InputSize = 256,
    non_local: bool = False,
    pooling: Pooling = "gem",
    resampling: Resampling = "area",
) -> keras.Model:
    """Builds fast-reid's vehicle model, ResNet-50-IBN-a, with random weights.

    To load one of fast-reid's checkpoints, use `convert`. To train one, use the `sbs` recipe.

    Args:
        input_size: A side, or (height, width).
        non_local: Whether it has the non-local blocks of the SBS models.
        pooling: "gem" or "average".
        resampling: How images are resized for it: "area", or "bicubic" as in fast-reid.

    Returns:
        A model from RGB images in 0-255 to embeddings of size 2,048.
    """
    images, x = normalized_input(input_size, resampling)
    pool = GeneralizedMeanPooling if pooling == "gem" else layers.GlobalAveragePooling2D
    pooled = pool(name="heads-pool_layer")(_backbone(x, non_local))
    return keras.Model(images, batch_norm("heads-bottleneck-0")(pooled), name="resnet50_ibn")


def ibn_trunk(
    *, non_local: bool, input_size: InputSize = 256, weights: str | Path | None = "imagenet"
) -> keras.Model:
    """Builds the trunk. `weights` is IBN-Net's .pth file, "imagenet" for ResNet-50's, or None."""
    images, x = normalized_input(input_size)
    trunk = keras.Model(images, _backbone(x, non_local), name="resnet50_ibn")
    if weights == "imagenet":
        _load_imagenet(trunk, load_file(download_imagenet_weights(50)), "ResNet-50")
    elif weights is not None:
        _load_imagenet(trunk, read_state_dict(Path(weights)), str(weights))
    return trunk


def fitted_tensor(value: Any, weight: Any, half: str, where: str) -> Any:
    """Returns PyTorch's tensor as our weight. `half` names which half of a split convolution."""
    if value is None:
        raise InputError(f"{where} is missing. Only ResNet-50-IBN models can be loaded.")
    shape = value.shape
    if value.ndim == 4:
        middle = len(value) // 2
        value = {"first": value[:middle], "second": value[middle:], "": value}[half]
        value = value.transpose(2, 3, 1, 0)
    if value.shape != (tuple(weight.shape) or (1,)):
        raise InputError(f"{where} has the shape {shape}, which does not fit ResNet-50-IBN.")
    if not np.isfinite(value).all():
        raise InputError(f"{where} holds NaN or infinity.")
    return value.reshape(weight.shape).astype(np.float32)


def _load_imagenet(trunk: keras.Model, tensors: dict[str, Any], source: str) -> None:
    for layer in trunk.layers:
        module, _, half = layer.name.removeprefix("backbone-").partition(".")
        for weight in [] if module.startswith("NL_") else layer.weights:
            name = f"{module.replace('-', '.')}.{TORCH_NAMES[weight.name]}"
            value = tensors.get(name)
            # A plain ResNet has one normalization where IBN has one for each half of the channels.
            whole = tensors.get(name.replace(".IN.", ".").replace(".BN.", "."))
            if value is None and whole is not None:
                value = np.split(whole, 2)[".BN." in name]
            weight.assign(fitted_tensor(value, weight, half, f"{source}: {name}"))


def _backbone(x: Tensor, non_local: bool) -> Tensor:
    x = layers.ReLU()(convolve(x, 64, 7, 2, "backbone-conv1", "backbone-bn1"))
    # PyTorch's `ceil_mode` with no padding: only the far side is filled, and only if it is even.
    padding = [(0, 1 - side % 2) for side in x.shape[1:3]]
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(padding)(x))
    for stage, (blocks, stride, non_locals) in enumerate(_STAGES, start=1):
        for block in range(blocks):
            name = f"backbone-layer{stage}-{block}"
            x = _bottleneck(x, 32 * 2**stage, 1 if block else stride, stage < 4, name)
            if non_local and (number := block - blocks + non_locals) >= 0:
                x = _non_local(x, f"backbone-NL_{stage}-{number}")
    return x


def _bottleneck(inputs: Tensor, filters: int, stride: int, with_ibn: bool, name: str) -> Tensor:
    if with_ibn:
        # A convolution for each half, so that one half's normalization folds into its kernel.
        half = filters // 2
        first = layers.Conv2D(half, 1, use_bias=False, name=f"{name}-conv1.first")(inputs)
        first = InstanceNormalization(name=f"{name}-bn1-IN")(first)
        second = convolve(inputs, half, 1, 1, f"{name}-conv1.second", f"{name}-bn1-BN")
        x = layers.Concatenate()([layers.ReLU()(first), layers.ReLU()(second)])
    else:
        x = layers.ReLU()(convolve(inputs, filters, 1, 1, f"{name}-conv1", f"{name}-bn1"))
    x = layers.ReLU()(convolve(x, filters, 3, stride, f"{name}-conv2", f"{name}-bn2"))
    x = convolve(x, 4 * filters, 1, 1, f"{name}-conv3", f"{name}-bn3")
    if inputs.shape[-1] != x.shape[-1]:
        names = f"{name}-downsample-0", f"{name}-downsample-1"
        inputs = convolve(inputs, 4 * filters, 1, stride, *names)
    return layers.ReLU()(layers.Add()([x, inputs]))


def _non_local(inputs: Tensor, name: str) -> Tensor:
    # fast-reid's blocks have a single inner channel, whatever their width.
    parts = [layers.Conv2D(1, 1, name=f"{name}-{part}")(inputs) for part in ("theta", "phi", "g")]
    x = layers.Conv2D(inputs.shape[-1], 1, name=f"{name}-W-0")(DotProductContext()(parts))
    # The block starts as the identity, so that it leaves pretrained features alone.
    return layers.Add()([batch_norm(f"{name}-W-1", gamma_initializer="zeros")(x), inputs])

"""ResNet-50-IBN-a as fast-reid builds it. Layers have its names, with "-" for "."."""

from typing import Literal

import keras
from keras import layers

from keras_vreid.data.images import Resampling
from keras_vreid.layers import GeneralizedMeanPooling
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.context import DotProductContext, InstanceNormalization
from keras_vreid.models.contract import InputSize, normalized_input
from keras_vreid.models.resnet import batch_norm, convolve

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
    """Builds fast-reid's vehicle model, from RGB in 0-255 to 2,048 values, with random weights."""
    images, x = normalized_input(input_size, resampling)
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
    pool = GeneralizedMeanPooling if pooling == "gem" else layers.GlobalAveragePooling2D
    embedding = batch_norm("heads-bottleneck-0")(pool(name="heads-pool_layer")(x))
    return keras.Model(images, embedding, name="resnet50_ibn")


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
    return layers.Add()([batch_norm(f"{name}-W-1")(x), inputs])

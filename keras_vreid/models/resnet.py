"""ResNet trunks that match timm's, layer for layer."""

import keras
from keras import layers

from keras_vreid.errors import InputError
from keras_vreid.layers.base import Tensor
from keras_vreid.models.contract import InputSize, normalized_input
from keras_vreid.models.timm_weights import download_imagenet_weights, load_timm_weights

_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3)}


def ResNet(
    depth: int = 50,
    *,
    stages: int = 4,
    input_size: InputSize = 224,
    last_stride: int = 2,
    weights: str | None = "imagenet",
) -> keras.Model:
    """Builds a trunk from RGB images in 0-255 to a feature map.

    Args:
        depth: 18, 34 or 50.
        stages: How many of the four stages to keep.
        input_size: A side, or (height, width).
        last_stride: The fourth stage's stride. 1 doubles the map's height and width.
        weights: "imagenet" downloads timm's weights once. Or a timm safetensors file, or None.

    Returns:
        A trunk, to put a head such as `PooledHead` on.

    Example:
        >>> ResNet(18, stages=3, input_size=128, weights=None).output_shape
        (None, 8, 8, 256)
    """
    for name, value, allowed in (
        ("depth", depth, tuple(_BLOCKS)),
        ("stages", stages, (1, 2, 3, 4)),
        ("last_stride", last_stride, (1, 2)),
    ):
        if value not in allowed:
            raise InputError(f"`{name}` must be one of {allowed}. Received: {name}={value!r}")

    images, x = normalized_input(input_size)
    x = layers.ReLU(name="relu")(convolve(x, 64, 7, 2, "conv1", "bn1"))
    # After a ReLU, padding with zeros gives the same maximum as PyTorch's minus infinity.
    x = layers.MaxPooling2D(3, 2, name="maxpool")(layers.ZeroPadding2D(1, name="maxpool_pad")(x))
    for stage, stride in enumerate((1, 2, 2, last_stride)[:stages]):
        for block in range(_BLOCKS[depth][stage]):
            name = f"layer{stage + 1}_{block}"
            x = _block(x, 64 * 2**stage, 1 if block else stride, depth == 50, name)
    trunk = keras.Model(images, x, name=f"resnet{depth}")
    if weights is not None:
        file = download_imagenet_weights(depth) if weights == "imagenet" else weights
        load_timm_weights(trunk, file)
    return trunk


def _block(inputs: Tensor, filters: int, stride: int, bottleneck: bool, name: str) -> Tensor:
    steps = [(filters, 3, stride), (filters, 3, 1)]
    if bottleneck:
        steps = [(filters, 1, 1), (filters, 3, stride), (4 * filters, 1, 1)]
    x = shortcut = inputs
    for number, step in enumerate(steps, start=1):
        x = convolve(x, *step, f"{name}_conv{number}", f"{name}_bn{number}")
        if number < len(steps):
            x = layers.ReLU(name=f"{name}_relu{number}")(x)
    if stride > 1 or x.shape[-1] != inputs.shape[-1]:
        prefix = f"{name}_downsample"
        shortcut = convolve(inputs, x.shape[-1], 1, stride, f"{prefix}_0", f"{prefix}_1")
    return layers.ReLU(name=f"{name}_out")(layers.Add(name=f"{name}_add")([x, shortcut]))


def convolve(x: Tensor, filters: int, kernel: int, stride: int, name: str, norm: str) -> Tensor:
    """Applies a convolution and a batch normalization, as PyTorch's defaults do."""
    # With a stride, Keras's "same" pads more on one side. PyTorch pads both sides equally.
    if stride > 1 and kernel > 1:
        x = layers.ZeroPadding2D(kernel // 2, name=f"{name}_pad")(x)
    padding = "valid" if stride > 1 else "same"
    x = layers.Conv2D(
        filters, kernel, stride, padding, use_bias=False, kernel_initializer="he_normal", name=name
    )(x)
    return batch_norm(norm)(x)


def batch_norm(name: str, **options: str) -> layers.BatchNormalization:
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=name, **options)

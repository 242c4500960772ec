"""A small network that marks the vehicle in a crop."""

import keras
from keras import layers

from keras_vreid.errors import InputError
from keras_vreid.layers.base import Tensor
from keras_vreid.models.resnet import ResNet


def Segmenter(*, input_size: int = 128, weights: str | None = "imagenet") -> keras.Model:
    """Builds a model from RGB images in 0-255 to each pixel's probability of being the vehicle.

    It is a U-shaped decoder on the first five blocks of ResNet-18.

    Args:
        input_size: The side of the input and of the output: a multiple of 32.
        weights: The ResNet's, as for `ResNet`.

    Returns:
        A model for `Masker`, with outputs of shape (batch, side, side, 1).

    Example:
        >>> Segmenter(weights=None).output_shape
        (None, 128, 128, 1)
    """
    if input_size % 32:
        raise InputError(f"`input_size` must be a multiple of 32. Received: {input_size!r}")
    trunk = ResNet(18, stages=3, input_size=input_size, weights=weights)
    x = trunk.get_layer("layer3_0_out").output
    # The whole crop is in view here, which tells its vehicle from a neighbour at the edge.
    context = _convolve(_convolve(layers.AveragePooling2D(2)(x), 96, 3), 96, 3)
    x = _convolve(layers.Add()([_convolve(x, 96, 1), _double(context)]), 64, 3)
    for skip, filters in (("layer2_1_out", 32), ("layer1_1_out", 16), ("relu", 16)):
        detail = _convolve(trunk.get_layer(skip).output, x.shape[-1], 1)
        x = _convolve(layers.Add()([_double(x), detail]), filters, 3)
    logits = _double(layers.Conv2D(1, 1)(x))
    return keras.Model(trunk.input, layers.Activation("sigmoid")(logits), name="segmenter")


def _convolve(x: Tensor, filters: int, kernel: int) -> Tensor:
    x = layers.Conv2D(filters, kernel, padding="same", use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x))


def _double(x: Tensor) -> Tensor:
    return layers.UpSampling2D(interpolation="bilinear")(x)

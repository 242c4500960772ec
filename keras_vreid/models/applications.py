"""Networks from `keras.applications`, as trunks."""

import os
from collections.abc import Callable
from typing import Any

import keras

from keras_vreid.errors import InputError
from keras_vreid.models.contract import InputSize, normalized_input

# Each of these normalizes its own input, and so takes RGB in 0-255.
APPLICATIONS = {
    "convnext_tiny": keras.applications.ConvNeXtTiny,
    "efficientnet_b0": keras.applications.EfficientNetB0,
    "efficientnet_v2_b0": keras.applications.EfficientNetV2B0,
    "mobilenet_v3_large": keras.applications.MobileNetV3Large,
    "mobilenet_v3_small": keras.applications.MobileNetV3Small,
}


def application(
    build: Callable[..., keras.Model],
    *,
    input_size: InputSize = 224,
    weights: str | os.PathLike[str] | None = "imagenet",
) -> keras.Model:
    """Builds one of Keras's networks without its classifier, ready for a short training run."""
    shape = normalized_input(input_size)[0].shape[1:]
    source: Any = weights and os.fspath(weights)
    try:
        network = build(include_top=False, weights=source, input_shape=shape)
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        raise InputError(
            f"{build.__name__} could not be built with the weights {weights!r}. Offline, give the "
            f"path of Keras's weights file as `weights`. Cause: {error}"
        ) from error
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            # At Keras's 0.99, the statistics would lag behind a run of a few hundred steps.
            layer.momentum = 0.9
    return network

"""Turns a fast-reid checkpoint into a Keras model."""

import logging
import re
from pathlib import Path
from typing import Literal

import keras
import numpy as np

from keras_vreid.errors import InputError
from keras_vreid.models.contract import IMAGENET_MEAN, IMAGENET_STD, InputSize
from keras_vreid.models.ibn import ResNetIBN, fitted_tensor
from keras_vreid.models.timm_weights import TORCH_NAMES
from keras_vreid.models.torch_file import read_state_dict

Pooling = Literal["gem", "learned-gem", "average"]

# The classifier and the counts of batches serve training only.
_UNUSED = re.compile(r"heads\.(weight|classifier\.weight)|.*\.num_batches_tracked")
_POWER = "heads.pool_layer.p"

logger = logging.getLogger(__name__)


def load_fastreid(file: Path, input_size: InputSize, pooling: Pooling) -> keras.Model:
    """Builds the model that the checkpoint's tensors describe, and uses every one of them."""
    tensors = {
        # The published files are from before the neck was renamed.
        name.removeprefix("module.").replace("heads.bnneck.", "heads.bottleneck.0."): value
        for name, value in read_state_dict(file).items()
    }
    for name, ours in (("pixel_mean", IMAGENET_MEAN), ("pixel_std", IMAGENET_STD)):
        theirs = tensors.pop(name, np.multiply(ours, 255))
        if theirs.size != 3 or not np.allclose(theirs.ravel() / 255, ours, atol=1e-3):
            raise InputError(f"{file} has a {name} other than ImageNet's, which is not supported.")
    non_local = any(name.startswith("backbone.NL_") for name in tensors)
    # fast-reid learns the power in SBS models, which have the non-local blocks. It runs its BoT
    # models with a power of 3, though the one for VehicleID has another in its file.
    if pooling == "gem" and not non_local and tensors.pop(_POWER, None) is not None:
        logger.warning(
            f"{file} stores a power for its pooling, which fast-reid's BoT models ignore, as we "
            "do. If yours has `gempoolP` as its POOL_LAYER, pass --pooling learned-gem."
        )
    model = ResNetIBN(
        input_size=input_size,
        non_local=non_local,
        pooling="average" if pooling == "average" else "gem",
        resampling="bicubic",
    )
    unread = {name for name in tensors if not _UNUSED.fullmatch(name)}
    for layer in model.layers:
        module, _, half = layer.name.partition(".")
        for weight in layer.weights:
            name = f"{module.replace('-', '.')}.{TORCH_NAMES[weight.name]}"
            # Unless it was learned, the pooling's power is 3, and is not stored.
            if name in tensors or name != _POWER or pooling == "learned-gem":
                weight.assign(fitted_tensor(tensors.get(name), weight, half, f"{file}: {name}"))
            unread.discard(name)
    if unread:
        raise InputError(
            f"{file} has {len(unread)} tensor(s) that ResNet-50-IBN has no place for, such as "
            f"{min(unread)}."
        )
    return model

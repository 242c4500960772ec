"""The registry of trunks: networks from images to a feature map, which any head can follow."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import keras

from keras_vreid.errors import require_choice
from keras_vreid.models.applications import APPLICATIONS, application
from keras_vreid.models.ibn import ibn_trunk
from keras_vreid.models.qd_dlf import ShortDenseTrunk
from keras_vreid.models.resnet import ResNet
from keras_vreid.models.vit import VisionTransformer

TrunkBuilder = Callable[..., keras.Model]

_TRUNKS: dict[str, TrunkBuilder] = {
    "resnet18": partial(ResNet, 18),
    "resnet34": partial(ResNet, 34),
    "resnet50": partial(ResNet, 50),
    "resnet50_ibn": partial(ibn_trunk, non_local=False),
    "resnet50_ibn_nl": partial(ibn_trunk, non_local=True),
    "short_dense": ShortDenseTrunk,
    "vit_small": partial(VisionTransformer, "small"),
    "vit_base": partial(VisionTransformer, "base"),
    **{name: partial(application, build) for name, build in APPLICATIONS.items()},
}


def register_trunk(name: str, builder: TrunkBuilder) -> None:
    """Makes a trunk available by name, to `build_trunk` and as a recipe's `model.start`.

    Args:
        name: Its name.
        builder: Takes `input_size` and any other options as keywords. Returns a model from RGB
            images in 0-255 to a feature map or a token sequence.
    """
    _TRUNKS[name] = builder


def list_trunks() -> list[str]:
    """Lists the trunks that `build_trunk` and a recipe's `model.start` take.

    Returns:
        Their names, with any that were added by `register_trunk`.
    """
    return list(_TRUNKS)


def trunk_options(name: str) -> list[str]:
    """Returns the names of the options that a trunk takes."""
    require_choice("trunk", name, _TRUNKS)
    return list(inspect.signature(_TRUNKS[name]).parameters)


def build_trunk(name: str, **options: Any) -> keras.Model:
    """Builds a registered trunk.

    Args:
        name: One of `list_trunks()`.
        **options: Its builder's options. All take `input_size`, and most take `weights`.

    Returns:
        A model from RGB images in 0-255 to a feature map.

    Example:
        >>> build_trunk("resnet18", stages=2, input_size=64, weights=None).output_shape
        (None, 8, 8, 128)
    """
    known = trunk_options(name)
    for option in options:
        require_choice(f"{name}'s option", option, known)
    return _TRUNKS[name](**options)

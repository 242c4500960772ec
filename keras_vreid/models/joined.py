"""Joins embedding models that were trained separately."""

import math
from collections.abc import Sequence

import keras
from keras import layers

from keras_vreid.errors import InputError
from keras_vreid.layers.resize import Resize
from keras_vreid.models.contract import embedding_shapes, preprocessing_of


def Joined(
    networks: Sequence[keras.Model], shares: Sequence[float] | None = None, *, name: str = "joined"
) -> keras.Model:
    """Builds a model whose cosine is a weighted mean of its networks' cosines.

    It takes the largest network's input size, and resizes the image for the others.

    Args:
        networks: Embedding models with distinct names.
        shares: Each network's weight in that mean. By default, they are equal.
        name: The model's name.

    Returns:
        An embedding model that shares the networks' weights.

    Example:
        >>> from keras_vreid.models import PooledHead, ResNet
        >>> trunks = [ResNet(18, stages=1, input_size=side, weights=None) for side in (32, 48)]
        >>> networks = [PooledHead(trunk, name=f"n{n}") for n, trunk in enumerate(trunks)]
        >>> Joined(networks, [3, 1]).input_shape
        (None, 48, 48, 3)
    """
    shares = [1.0] * len(networks) if shares is None else shares
    names, sizes = [n.name for n in networks], [embedding_shapes(n)[0] for n in networks]
    if len(set(names)) < max(2, len(names)) or len(shares) != len(names) or not min(shares) > 0:
        raise InputError(
            "`networks` must be two models or more with distinct names, and `shares` a positive "
            f"number for each. Received {names} and {list(shares)}."
        )
    if len({preprocessing_of(network).resampling for network in networks}) > 1:
        raise InputError(f"`networks` must have one resampling, and {names} differ.")
    largest = max(sizes, key=math.prod)
    images, parts = keras.Input((*largest, 3), name="images"), []
    for network, size, share in zip(networks, sizes, shares, strict=True):
        own = images if size == largest else Resize(*size, name=f"{network.name}_resize")(images)
        unit = layers.UnitNormalization(name=f"{network.name}_unit")(network(own))
        factor = math.sqrt(share / sum(shares))
        parts.append(layers.Rescaling(factor, name=f"{network.name}_share")(unit))
    return keras.Model(images, layers.Concatenate(name="parts")(parts), name=name)

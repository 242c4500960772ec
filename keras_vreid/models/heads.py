"""Heads that turn any trunk's feature map into an embedding."""

from collections.abc import Sequence

import keras
from keras import layers

from keras_vreid.errors import InputError
from keras_vreid.layers import (
    BatchNormNeck,
    CentreWeightedPooling,
    GeneralizedMeanPooling,
    Mirror,
    SpatialNormalization,
)
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.directional_pooling import POOLINGS
from keras_vreid.models.contract import shared_input


def DirectionalHead(
    trunk: keras.Model,
    directions: str = "H",
    *,
    grid: int | None = 4,
    spatial_normalization: bool = False,
    neck: bool = True,
    name: str | None = None,
) -> keras.Model:
    """Builds an embedding model that pools one shared trunk along one or more directions.

    Args:
        trunk: A model from images to a feature map.
        directions: Any of H (horizontal), V (vertical), D (diagonal) and A (anti-diagonal).
        grid: The map is first averaged down to this many cells a side. None keeps it whole.
        spatial_normalization: Whether QD-DLF's normalization follows each pooling.
        neck: Whether a `BatchNormNeck` ends the model.
        name: The model's name.

    Example:
        >>> from keras_vreid.models import ResNet
        >>> trunk = ResNet(18, stages=3, input_size=128, weights=None)
        >>> DirectionalHead(trunk, "HD").output_shape
        (None, 2816)
    """
    cells = _feature_map(trunk)
    sides = tuple(cells.shape[1:3])
    if grid is not None and sides != (grid, grid):
        if grid < 1 or sides[0] % grid or sides[1] % grid:
            raise InputError(
                f"`grid` must divide the trunk's {sides[0]} x {sides[1]} map, or be None. "
                f"Received: grid={grid!r}"
            )
        cells = layers.AveragePooling2D((sides[0] // grid, sides[1] // grid), name="grid")(cells)
    features = []
    for direction in check_directions(directions):
        lines = POOLINGS[direction](name=f"{direction}AP")(cells)
        if spatial_normalization:
            lines = SpatialNormalization(name=f"{direction}SN")(lines)
        features.append(layers.Flatten(name=f"{direction}_features")(lines))
    joined = layers.Concatenate(name="directions")(features) if features[1:] else features[0]
    return _finish(trunk, joined, neck, name or f"{trunk.name}_{directions.lower()}")


def PooledHead(
    trunk: keras.Model, pooling: str = "average", *, neck: bool = True, name: str | None = None
) -> keras.Model:
    """Builds an embedding model that pools a trunk's whole map: "average", "gem" or "centre"."""
    poolings = {
        "average": layers.GlobalAveragePooling2D,
        "gem": GeneralizedMeanPooling,
        "centre": CentreWeightedPooling,
    }
    if pooling not in poolings:
        raise InputError(
            f'`pooling` must be "average", "gem" or "centre". Received: pooling={pooling!r}'
        )
    pooled = poolings[pooling](name="pooling")(_feature_map(trunk))
    return _finish(trunk, pooled, neck, name or f"{trunk.name}_{pooling}")


def check_directions(directions: str) -> str:
    """Returns the directions in upper case, or refuses them."""
    letters = directions.upper() if isinstance(directions, str) else ""
    if not letters or not set(letters) <= set(POOLINGS) or len(set(letters)) < len(letters):
        raise InputError(
            '`directions` must be distinct letters from H, V, D and A, such as "DA". '
            f"Received: directions={directions!r}"
        )
    return letters


def _feature_map(trunk: keras.Model) -> Tensor:
    shapes = [tuple(output.shape) for output in trunk.outputs]
    if len(shapes) != 1 or len(shapes[0]) != 4 or None in shapes[0][1:]:
        raise InputError(
            "`trunk` must give one feature map of known shape (batch, height, width, channels). "
            f"Received outputs {shapes}."
        )
    return trunk.outputs[0]


def _finish(trunk: keras.Model, features: Tensor, neck: bool, name: str) -> keras.Model:
    embedding = BatchNormNeck(name="neck")(features) if neck else features
    return keras.Model(trunk.inputs[0], embedding, name=name)


def Ensemble(networks: Sequence[keras.Model], *, name: str = "ensemble") -> keras.Model:
    """Joins embedding models of one input size. Each sums over a crop and its mirror image."""
    images = shared_input(networks, "networks")
    mirrored = Mirror(name="mirror")(images)
    views = [layers.Add()([network(images), network(mirrored)]) for network in networks]
    return keras.Model(images, layers.Concatenate()(views) if views[1:] else views[0], name=name)

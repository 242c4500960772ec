"""Heads that turn any trunk's feature map or token sequence into an embedding."""

from collections.abc import Sequence

import keras
from keras import layers

from keras_vreid.errors import InputError, require_choice
from keras_vreid.layers import (
    BatchNormNeck,
    CentreWeightedPooling,
    GeneralizedMeanPooling,
    Mirror,
    Resize,
    SpatialNormalization,
)
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.directional_pooling import POOLINGS
from keras_vreid.models.contract import shared_input

GLOBAL_POOLINGS = {
    "average": layers.GlobalAveragePooling2D,
    "gem": GeneralizedMeanPooling,
    "centre": CentreWeightedPooling,
}
# A class token and up to eight register tokens come before a transformer's patches.
_MOST_LEADING_TOKENS = 9


def DirectionalHead(
    trunk: keras.Model,
    directions: str = "H",
    *,
    grid: int | None = 4,
    spatial_normalization: bool = False,
    neck: bool = True,
    name: str | None = None,
) -> keras.Model:
    """Builds an embedding model that pools a trunk's features along one or more directions.

    Args:
        trunk: A model from images to a feature map of any size, or to a token sequence.
        directions: Any of H (horizontal), V (vertical), D (diagonal) and A (anti-diagonal).
        grid: The map is first resized to this many cells a side. None keeps it whole.
        spatial_normalization: Whether QD-DLF's normalization follows each pooling.
        neck: Whether a `BatchNormNeck` ends the model.
        name: The model's name.

    Returns:
        A model from images to embeddings, which shares the trunk's weights.

    Example:
        >>> from keras_vreid.models import ResNet
        >>> trunk = ResNet(18, stages=3, input_size=128, weights=None)
        >>> DirectionalHead(trunk, "HD").output_shape
        (None, 2816)
    """
    cells = _feature_map(trunk)
    if grid is not None:
        if not isinstance(grid, int) or grid < 1:
            raise InputError(f"`grid` must be 1 or more, or None. Received: grid={grid!r}")
        cells = on_grid(cells, grid, grid, "grid")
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
    """Builds an embedding model that pools a trunk's features over the whole image.

    Args:
        trunk: A model from images to a feature map of any size, or to a token sequence.
        pooling: "average", "gem" (a generalized mean, for features that are never negative) or
            "centre" (an average that favours the middle).
        neck: Whether a `BatchNormNeck` ends the model.
        name: The model's name.

    Returns:
        A model from images to embeddings, which shares the trunk's weights.

    Example:
        >>> from keras_vreid.models import ResNet
        >>> PooledHead(ResNet(18, stages=2, input_size=64, weights=None), "gem").output_shape
        (None, 128)
    """
    require_choice("pooling", pooling, GLOBAL_POOLINGS)
    pooled = GLOBAL_POOLINGS[pooling](name="pooling")(_feature_map(trunk))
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


def on_grid(cells: Tensor, height: int, width: int, name: str) -> Tensor:
    """Resizes a feature map to `height` x `width` cells, averaging by area where it shrinks."""
    rows, columns = cells.shape[1:3]
    if (rows, columns) == (height, width):
        return cells
    if rows % height or columns % width:
        return Resize(height, width, name=name)(cells)
    return layers.AveragePooling2D((rows // height, columns // width), name=name)(cells)


def _feature_map(trunk: keras.Model) -> Tensor:
    outputs = getattr(trunk, "outputs", None) or []
    shapes = [tuple(output.shape) for output in outputs]
    if len(shapes) != 1 or len(shapes[0]) not in (3, 4):
        raise InputError(
            "`trunk` must be a Keras model with one output: a feature map (batch, height, width, "
            f"channels) or tokens (batch, tokens, channels). Received outputs {shapes}. Build it "
            "without its classifier and pooling, or take a model's with `trunk_of`."
        )
    size = tuple(trunk.inputs[0].shape[1:3])
    if None in (*size, *shapes[0][1:]):
        raise InputError(
            f"`trunk` must take images of a fixed size, and {trunk.name} takes {size}. "
            "Build it with one, or pass `with_input_size(trunk, 224)`."
        )
    return outputs[0] if len(shapes[0]) == 4 else _as_patches(outputs[0], *size)


def _as_patches(tokens: Tensor, height: int, width: int) -> Tensor:
    """Lays tokens out as the image's square patches, without any that come before those.

    Tokens that fit no such grid become one column.
    """
    _, count, channels = tokens.shape
    grids = ((height // patch, width // patch) for patch in range(1, min(height, width) + 1))
    fitting = (grid for grid in grids if 0 <= count - grid[0] * grid[1] <= _MOST_LEADING_TOKENS)
    rows, columns = next(fitting, (count, 1))
    if leading := count - rows * columns:
        tokens = layers.Cropping1D((leading, 0), name="patch_tokens")(tokens)
    return layers.Reshape((rows, columns, channels), name="patch_grid")(tokens)


def _finish(trunk: keras.Model, features: Tensor, neck: bool, name: str) -> keras.Model:
    embedding = BatchNormNeck(name="neck")(features) if neck else features
    return keras.Model(trunk.inputs[0], embedding, name=name)


def Ensemble(networks: Sequence[keras.Model], *, name: str = "ensemble") -> keras.Model:
    """Concatenates embedding models' outputs, each summed over a crop and its mirror image.

    Args:
        networks: Embedding models with one input size and distinct names.
        name: The model's name.

    Returns:
        An embedding model that shares the networks' weights.
    """
    images = shared_input(networks, "networks")
    mirrored = Mirror(name="mirror")(images)
    views = [layers.Add()([network(images), network(mirrored)]) for network in networks]
    return keras.Model(images, layers.Concatenate()(views) if views[1:] else views[0], name=name)

"""Vision Transformer trunks that match DINOv2's in PyTorch."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers
from safetensors import SafetensorError
from safetensors.numpy import load_file

from keras_vreid.errors import InputError, require_choice
from keras_vreid.hub import PinnedWeights
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.transformer import LayerScale, PatchTokens, SelfAttention, TokenMap
from keras_vreid.models.contract import InputSize, normalized_input

PATCH, BLOCKS = 14, 12


class _Variant(NamedTuple):
    channels: int
    heads: int
    weights: PinnedWeights


# Both are Apache-2.0.
_VARIANTS = {
    "small": _Variant(
        384,
        6,
        PinnedWeights(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
    ),
    "base": _Variant(
        768,
        12,
        PinnedWeights(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        ),
    ),
}


def VisionTransformer(
    variant: str = "small",
    *,
    blocks: int | Sequence[int] = BLOCKS,
    input_size: InputSize = 224,
    weights: str | os.PathLike[str] | None = "dinov2",
) -> keras.Model:
    """Builds a trunk from RGB images in 0-255 to a map of layer-normalized patch tokens.

    The map has a cell for each whole patch of 14 x 14 pixels. The class token is left out of it,
    because it mostly describes the viewpoint.

    Args:
        variant: "small", with 384 channels, or "base", with 768.
        blocks: How many of the 12 blocks to keep. Given several numbers, the map joins the
            channels after each of those blocks.
        input_size: A side, or (height, width).
        weights: "dinov2" downloads DINOv2's weights once. Or its model.safetensors, or None.

    Returns:
        A trunk, to put a head such as `PooledHead` on.

    Example:
        >>> VisionTransformer(blocks=(1, 2), input_size=112, weights=None).output_shape
        (None, 8, 8, 768)
    """
    require_choice("variant", variant, tuple(_VARIANTS))
    channels, heads, pinned = _VARIANTS[variant]
    taps = list(blocks) if isinstance(blocks, Sequence) else [blocks]
    if not taps or not set(taps) <= set(range(1, BLOCKS + 1)) or taps != sorted(set(taps)):
        raise InputError(
            f"`blocks` must be a number from 1 to {BLOCKS}, or several in rising order. "
            f"Received: blocks={blocks!r}"
        )

    images, x = normalized_input(input_size)
    patches = layers.Conv2D(channels, PATCH, PATCH, name="patches")(x)
    x, norm, tapped = PatchTokens(name="tokens")(patches), _layer_norm("norm"), []
    for number in range(1, taps[-1] + 1):
        x = _block(x, heads, f"block{number}")
        if number in taps:
            tapped.append(norm(x))
    x = layers.Concatenate(name="taps")(tapped) if tapped[1:] else tapped[0]
    token_map = TokenMap(name="token_map")([x, patches])
    trunk = keras.Model(images, token_map, name=f"vit_{variant}")
    if weights is not None:
        _load_dinov2(trunk, taps[-1], pinned.download() if weights == "dinov2" else weights)
    return trunk


def _block(x: Tensor, heads: int, name: str) -> Tensor:
    def add(x: Tensor, update: Tensor, number: int) -> Tensor:
        scaled = LayerScale(name=f"{name}_scale{number}")(update)
        return layers.Add(name=f"{name}_add{number}")([x, scaled])

    channels = x.shape[-1]
    y = layers.Dense(3 * channels, name=f"{name}_qkv")(_layer_norm(f"{name}_norm1")(x))
    y = SelfAttention(heads, name=f"{name}_attention")(y)
    x = add(x, layers.Dense(channels, name=f"{name}_projection")(y), 1)
    y = layers.Dense(4 * channels, "gelu", name=f"{name}_fc1")(_layer_norm(f"{name}_norm2")(x))
    return add(x, layers.Dense(channels, name=f"{name}_fc2")(y), 2)


def _layer_norm(name: str) -> layers.LayerNormalization:
    return layers.LayerNormalization(epsilon=1e-6, name=name)


def _load_dinov2(trunk: keras.Model, blocks: int, file: str | os.PathLike[str]) -> None:
    try:
        for name, values in _by_layer(load_file(file), blocks).items():
            trunk.get_layer(name).set_weights(values)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{file} cannot be read as a safetensors file: {error}") from error
    except (KeyError, ValueError) as error:
        raise InputError(f"{file} is not DINOv2's {trunk.name}: {error}") from error


def _by_layer(tensors: dict[str, Any], blocks: int) -> dict[str, list[Any]]:
    """Arranges the tensors of the `transformers` checkpoint as our layers' weights."""

    def affine(*names: str) -> list[Any]:
        kinds = "weight", "bias"
        return [np.concatenate([tensors[f"{n}.{kind}"] for n in names]).T for kind in kinds]

    kernel, bias = affine("embeddings.patch_embeddings.projection")
    positions = tensors["embeddings.position_embeddings"][0]
    weights = {
        "patches": [kernel.swapaxes(0, 1), bias],
        "tokens": [tensors["embeddings.cls_token"][0, 0] + positions[0], positions[1:]],
        "norm": affine("layernorm"),
    }
    for index in range(blocks):
        ours, theirs = f"block{index + 1}", f"encoder.layer.{index}"
        inputs = (f"{theirs}.attention.attention.{part}" for part in ("query", "key", "value"))
        weights[f"{ours}_qkv"] = affine(*inputs)
        weights[f"{ours}_projection"] = affine(f"{theirs}.attention.output.dense")
        for n in (1, 2):
            weights[f"{ours}_norm{n}"] = affine(f"{theirs}.norm{n}")
            weights[f"{ours}_fc{n}"] = affine(f"{theirs}.mlp.fc{n}")
            weights[f"{ours}_scale{n}"] = [tensors[f"{theirs}.layer_scale{n}.lambda1"]]
    return weights

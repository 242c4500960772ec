"""The networks of "Vehicle Re-identification Using Quadruple Directional Deep Learning Features".

Layers carry the names of the paper's Table I.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import layers

from keras_vreid.errors import InputError
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.embedding import SeparateNetworks
from keras_vreid.models.contract import InputSize, normalized_input, shared_input
from keras_vreid.models.heads import DirectionalHead, check_directions

_CHANNELS = (64, 128, 192, 256, 320)
_SLOPE = 0.15


def ShortDenseTrunk(
    *, width: float = 1.0, input_size: InputSize = 128, init_std: float | None = None
) -> keras.Model:
    """Builds the paper's basic architecture: Conv0, then five SDUs, each with max pooling.

    Args:
        width: Scales every layer's channels.
        input_size: A side, or (height, width). The feature map is 32 times smaller.
        init_std: Draws weights from N(0, init_std), as the paper's recipe does with 0.01.
            None is He initialization, under which an untrained model's outputs do not vanish.

    Returns:
        A trunk, to put a head such as `PooledHead` on.

    Example:
        >>> ShortDenseTrunk(width=0.25).output_shape
        (None, 4, 4, 80)
    """
    if not 0 < width <= 8:
        raise InputError(f"`width` must be above 0 and at most 8. Received: width={width!r}")

    def cblr(x: Tensor, channels: int, slope: float, name: str) -> Tensor:
        filters = max(1, round(channels * width))
        # Batch normalization would cancel a bias.
        x = layers.Conv2D(
            filters,
            3,
            padding="same",
            use_bias=False,
            kernel_initializer=_initializer(init_std),
            name=f"{name}_conv",
        )(x)
        x = layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_bn")(x)
        return (layers.LeakyReLU(slope, name=name) if slope else layers.ReLU(name=name))(x)

    images, x = normalized_input(input_size)
    x = cblr(x, _CHANNELS[0], _SLOPE, "Conv0")
    for number, channels in enumerate(_CHANNELS, start=1):
        unit, slope = f"SDU{number}", _SLOPE if number < len(_CHANNELS) else 0
        first = cblr(x, channels, slope, f"{unit}_1")
        joined = layers.Concatenate(name=f"{unit}_CAT1")([x, first])
        second = cblr(joined, channels, slope, f"{unit}_2")
        joined = layers.Concatenate(name=f"{unit}_CAT2")([x, first, second])
        x = cblr(joined, channels, slope, unit)
        x = layers.MaxPooling2D(3, 2, padding="same", name=f"MP{number}")(x)
    return keras.Model(images, x, name="short_dense")


def directional_network(direction: str, **trunk_options: Any) -> keras.Model:
    """Builds the network of one direction: H, V, D or A."""
    return DirectionalHead(
        ShortDenseTrunk(**trunk_options),
        direction,
        grid=None,
        spatial_normalization=True,
        neck=False,
        name=f"{direction.upper()}DFLN",
    )


def HDFLN(**trunk_options: Any) -> keras.Model:
    """Builds the QD-DLF network that averages its feature map along rows.

    Args:
        **trunk_options: `ShortDenseTrunk`'s options.

    Returns:
        An embedding model with random weights. At the paper's size, its embedding size is 1,280.
    """
    return directional_network("H", **trunk_options)


def VDFLN(**trunk_options: Any) -> keras.Model:
    """Builds the QD-DLF network that averages its feature map along columns.

    Args:
        **trunk_options: `ShortDenseTrunk`'s options.

    Returns:
        An embedding model with random weights. At the paper's size, its embedding size is 1,280.
    """
    return directional_network("V", **trunk_options)


def DDFLN(**trunk_options: Any) -> keras.Model:
    """Builds the QD-DLF network that averages its feature map along diagonals.

    Args:
        **trunk_options: `ShortDenseTrunk`'s options.

    Returns:
        An embedding model with random weights. At the paper's size, its embedding size is 2,240.
    """
    return directional_network("D", **trunk_options)


def ADFLN(**trunk_options: Any) -> keras.Model:
    """Builds the QD-DLF network that averages its feature map along anti-diagonals.

    Args:
        **trunk_options: `ShortDenseTrunk`'s options.

    Returns:
        An embedding model with random weights. At the paper's size, its embedding size is 2,240.
    """
    return directional_network("A", **trunk_options)


def QDDLF(directions: str | Sequence[keras.Model] = "HVDA", **trunk_options: Any) -> keras.Model:
    """Builds QD-DLF, which concatenates the embeddings of one network for each direction.

    Args:
        directions: Letters for new networks, such as "D", "DA" or "DAH" ("QD" is all four).
            Or trained networks, whose weights the result then shares.
        **trunk_options: `ShortDenseTrunk`'s options, for new networks.

    Returns:
        An embedding model. With all four directions at the paper's size, its embedding size is
        7,040. `train` trains its networks one at a time.

    Example:
        >>> QDDLF("DA", width=0.1).output_shape
        (None, 448)
    """
    if all(isinstance(direction, str) for direction in directions):
        asked = "".join(directions)
        letters = "HVDA" if asked.upper() == "QD" else check_directions(asked)
        networks = [directional_network(letter, **trunk_options) for letter in letters]
    elif trunk_options:
        raise InputError(f"Options apply to new networks only. Received: {trunk_options}")
    else:
        networks = list(directions)
    images = shared_input(networks, "directions")
    features = [network(images) for network in networks]
    joined = SeparateNetworks(name="joined")(features) if features[1:] else features[0]
    return keras.Model(images, joined, name="QDDLF")


def separate_networks(model: keras.Model) -> list[keras.Model]:
    """Returns the networks that `QDDLF` joined, or nothing for any other model."""
    if not isinstance(model.layers[-1], SeparateNetworks):
        return []
    return [layer for layer in model.layers if isinstance(layer, keras.Model)]


def FDLF(features: int = 256, **trunk_options: Any) -> keras.Model:
    """Builds the paper's ablation, with a dense layer in place of the directional pooling.

    Args:
        features: The embedding's size. The paper tries 128, 256, 512 and 1,024.
        **trunk_options: `ShortDenseTrunk`'s options.

    Returns:
        An embedding model with random weights.
    """
    if not isinstance(features, int) or features < 1:
        raise InputError(f"`features` must be a positive integer. Received: features={features!r}")
    trunk = ShortDenseTrunk(**trunk_options)
    initializer = _initializer(trunk_options.get("init_std"))
    flat = layers.Flatten(name="flatten")(trunk.output)
    embedding = layers.Dense(features, kernel_initializer=initializer, name="FC")(flat)
    return keras.Model(trunk.input, embedding, name=f"FDLF{features}")


def _initializer(std: float | None) -> Any:
    return "he_normal" if std is None else keras.initializers.RandomNormal(stddev=std)

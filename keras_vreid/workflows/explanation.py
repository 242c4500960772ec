"""`vreid explain`: which regions make two crops match."""

import os
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from keras_vreid.data.images import Pixels, as_rgb, read_image, resize
from keras_vreid.data.vectors import unit_vectors
from keras_vreid.models.contract import preprocessing_of, require_task
from keras_vreid.models.siamese import embedding_network
from keras_vreid.reports.plots import EXPLANATION_TITLE, plot_explanation, plot_output
from keras_vreid.reports.saliency import Saliency
from keras_vreid.zoo.presets import ModelName, from_preset


@dataclass(frozen=True)
class Explanation:
    """Why a pair scores as it does.

    Attributes:
        score: The cosine.
        directions: Each pooling direction's part of the score. The parts add up to it. There
            are none if the model has no directions, or mixes them.
        maps: For each crop, at its size, from -1 to 1. Positive regions raise the score.
    """

    score: float
    directions: dict[str, float]
    maps: tuple[Pixels, Pixels] = field(repr=False)


def explain(
    first: Any,
    second: Any,
    out: str | os.PathLike[str] | None = None,
    model: ModelName | keras.Model = "default",
) -> Explanation:
    """Shows which regions of two crops raise or lower their similarity.

    Args:
        first: An image file or an RGB array.
        second: The other one.
        out: A .png file to draw the result in.
        model: Anything that `from_preset` loads, or a Keras model.

    Returns:
        The score, and a map for each crop.
    """
    if out is None:
        return _explanation(_crops(first, second), model)
    with plot_output(out, EXPLANATION_TITLE) as staging:
        crops = _crops(first, second)
        result = _explanation(crops, model)
        plot_explanation(crops, list(result.maps), result.score, result.directions, staging)
    return result


def _crops(*images: Any) -> list[Pixels]:
    return [
        read_image(each) if isinstance(each, str | os.PathLike) else as_rgb(each) for each in images
    ]


def _explanation(crops: list[Pixels], model: ModelName | keras.Model) -> Explanation:
    network = embedding_network(model if isinstance(model, keras.Model) else from_preset(model))
    require_task(network, "embedding")
    images = np.stack(list(map(preprocessing_of(network), crops)))
    saliency = Saliency(network)
    units = unit_vectors(saliency.embed(images))
    maps = [
        resize(each / (np.abs(each).max() or 1), crop.shape[:2])
        for each, crop in zip(saliency.maps(images, units[::-1].copy()), crops, strict=True)
    ]
    products = units[0] * units[1]
    return Explanation(float(products.sum()), saliency.shares(products), (maps[0], maps[1]))

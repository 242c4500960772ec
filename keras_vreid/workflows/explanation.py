"""`vreid explain`: which regions make two crops match."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_vreid.atomic import require_suffix
from keras_vreid.data.images import Pixels, as_rgb, read_image, resize
from keras_vreid.errors import InputError
from keras_vreid.matching.similarity import unit_vectors
from keras_vreid.models.contract import preprocessing_of, require_task
from keras_vreid.models.siamese import embedding_network
from keras_vreid.reports.plots import plot_explanation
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
    """Explains the score of two image files or RGB arrays, and draws it in `out`, if given."""
    picture = None if out is None else require_suffix(Path(out), ".png", ".svg", ".pdf")
    files = [each for each in (first, second) if isinstance(each, str | os.PathLike)]
    crops = [
        read_image(each) if isinstance(each, str | os.PathLike) else as_rgb(each)
        for each in (first, second)
    ]
    if picture is not None and picture.exists() and any(map(picture.samefile, files)):
        raise InputError(f"{picture} is one of the two crops. Name another file to write.")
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
    result = Explanation(float(products.sum()), saliency.shares(products), (maps[0], maps[1]))
    if picture is not None:
        plot_explanation(crops, maps, result.score, result.directions, picture)
    return result

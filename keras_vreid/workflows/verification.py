"""A Siamese model's probability that two crops show one vehicle."""

import os

import keras
import numpy as np

from keras_vreid.errors import InputError
from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.streaming import Images
from keras_vreid.models.siamese import verification_head
from keras_vreid.zoo.presets import ModelName, locate
from keras_vreid.zoo.storage import load_verification_head


class Verifier:
    """Asks a Siamese model's verification head about pairs of images.

    The probability reflects the share of matching pairs in training, not at your site.

    Args:
        model: A `Siamese` model, or a preset or run that was trained as one.
    """

    def __init__(self, model: keras.Model | ModelName) -> None:
        is_stored = isinstance(model, str | os.PathLike)
        self._head = (
            load_verification_head(locate(model)) if is_stored else verification_head(model)
        )
        # The head magnifies rounding: bfloat16 can move a probability by several points.
        self._embedder = Embedder(model, precision="float32")

    def probability(self, first: Images, second: Images) -> Batch:
        """Judges pairs of images.

        Args:
            first: One image of each pair, as `Embedder.embed` takes them.
            second: The other image of each pair.

        Returns:
            For each pair, the probability that both images show the same vehicle.
        """
        sides = [self._embedder.embed(images, normalize=False) for images in (first, second)]
        if len(sides[0]) != len(sides[1]):
            raise InputError(
                "`first` and `second` must have one image for each pair. "
                f"Received {len(sides[0])} and {len(sides[1])}."
            )
        return np.asarray(self._head(sides, training=False), dtype=np.float32)[:, 1]

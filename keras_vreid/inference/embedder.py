"""`Embedder`: the tuned path from images to embeddings."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np

from keras_vreid.data.images import Preprocessing
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.inference.loading import EngineName, Precision, load_engine
from keras_vreid.inference.streaming import Failures, Images, embed_images
from keras_vreid.matching.neighbours import Rows
from keras_vreid.zoo.presets import ModelName

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)


class Embedder:
    """Turns images into unit vectors, whose cosine is the visual score.

    Args:
        model: A preset's name, a model folder, a run, a .keras file, a Keras model or a TF
            Serving address. A Keras model is used with the weights that it has now.
        engine: "auto" is Keras on a GPU and OpenVINO on a CPU. Or a registered engine.
        precision: "auto" is int8 for a preset that loses nothing by it. Otherwise it is bfloat16
            where OpenVINO has that natively, or else float32.

    An engine or precision that disagrees with float32 Keras on this machine is not used.
    `engine` and `precision` then say what runs instead. That may be "mixed", which is bfloat16
    after first layers in float32.

    Example:
        >>> len(Embedder("default").embed([np.zeros((90, 120, 3), np.uint8)]))
        1
    """

    def __init__(
        self,
        model: ModelName | keras.Model = "default",
        *,
        engine: EngineName = "auto",
        precision: Precision = "auto",
    ) -> None:
        self.model, self.options = model, {"engine": engine, "precision": precision}
        self._engine = load_engine(ModelSource.of(model), engine, precision)
        self.fingerprint = self._engine.fingerprint

    @property
    def engine(self) -> str:
        return self._engine.name

    @property
    def precision(self) -> str:
        return self._engine.precision

    @property
    def input_size(self) -> tuple[int, int] | None:
        """Height and width, or None where a server does the resizing."""
        return self.preprocessing.size if self.preprocessing else None

    @property
    def preprocessing(self) -> Preprocessing | None:
        """The model's, or None where a server applies it."""
        return self._engine.preprocessing

    @property
    def features(self) -> int:
        return self._engine.features

    def __repr__(self) -> str:
        return f"<Embedder {self.fingerprint}: {self.engine}, {self.precision}>"

    def embed(self, images: Images, *, normalize: bool = True) -> Batch:
        """Returns a float32 row for each image, in order.

        Args:
            images: `Sightings`, a manifest or a folder; or any iterable of paths, encoded files
                and RGB arrays in 0-255, of any sizes.
            normalize: False gives the model's raw output, for QD-DLF's Euclidean distance.
        """
        if not normalize and self._engine.normalizes:
            raise InputError("A served model gives unit vectors only, so `normalize` must be True.")
        return embed_images(self._engine, images, normalize=normalize)

    def embed_sightings(self, data: Data, *, skip_bad: bool = False) -> tuple[Sightings, Batch]:
        """Returns sightings and their embeddings, row for row.

        With `skip_bad`, each unreadable image is logged, and left out of both.
        """
        sightings = read_sightings(data)
        readable, embeddings = self.embed_readable(sightings, skip_bad=skip_bad)
        if len(readable) == len(sightings):
            return sightings, embeddings
        if not len(readable):
            raise InputError(f"No image of {sightings.source} can be read.")
        return sightings[readable], embeddings

    def embed_readable(self, images: Images, *, skip_bad: bool = True) -> tuple[Rows, Batch]:
        """Returns the positions of the images that can be read, and their embeddings."""
        failures: Failures = {}
        embeddings = embed_images(self._engine, images, failures=failures if skip_bad else None)
        for error in failures.values():
            logger.warning(f"Skipped: {error}")
        return np.delete(np.arange(len(embeddings) + len(failures)), list(failures)), embeddings

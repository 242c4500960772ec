"""A model in float32 Keras: what every engine is made from, and checked against."""

import logging
from functools import cached_property

import keras

from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.keras_engine import KerasEngine
from keras_vreid.inference.engines.probes import agrees, lowest_cosine, probe_images
from keras_vreid.models.contract import require_task, tolerance_of
from keras_vreid.models.copying import with_precision
from keras_vreid.models.plain_forms import in_plain_forms
from keras_vreid.models.siamese import embedding_network
from keras_vreid.zoo.card import Task
from keras_vreid.zoo.fingerprint import fingerprint

logger = logging.getLogger(__name__)


class Reference:
    """Holds a copy of the model, so that further training cannot change what was fingerprinted.

    Attributes:
        model: The copy.
        exact: An engine that runs it.
        tolerance: The model's own lowest cosine with float32, if it stores one.
    """

    def __init__(
        self, model: keras.Model, task: Task = "embedding", stored_fingerprint: str | None = None
    ) -> None:
        model = embedding_network(model)
        require_task(model, task)
        self.model, self._task = with_precision(model, "float32"), task
        self.fingerprint = fingerprint(self.model, stored=stored_fingerprint)
        self.tolerance = tolerance_of(self.model)
        self.exact = KerasEngine(self.model, task, self.fingerprint)

    @cached_property
    def expected(self) -> Batch:
        """The right outputs for the probe images."""
        return self.exact.run(probe_images(self.exact.preprocessing.size))

    def for_converters(self) -> KerasEngine:
        """Returns an engine whose graph is in the forms that converters fuse."""
        return KerasEngine(in_plain_forms(self.model), self._task)

    def on_keras(self, precision: str) -> KerasEngine:
        """Returns a Keras engine: float32, unless bfloat16 was asked for and agrees with it."""
        if precision == "bfloat16":
            copy = with_precision(self.model, "mixed_bfloat16")
            reduced = KerasEngine(copy, self._task, self.fingerprint)
            if agrees(reduced, self.expected, lowest_cosine(precision, precision, self.tolerance)):
                return reduced
            logger.warning("bfloat16 is inexact for this model. Using float32.")
        return self.exact

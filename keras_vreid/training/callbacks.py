"""Puts retrieval scores in Keras's logs."""

from typing import Any

import keras

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.errors import InputError
from keras_vreid.inference.engines.keras_engine import KerasEngine
from keras_vreid.inference.streaming import embed_images
from keras_vreid.layers import CosineClassifier
from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.protocol import has_matches, scored_rows
from keras_vreid.matching.scores import Scores
from keras_vreid.models.parts import without_classifier
from keras_vreid.models.siamese import embedding_network
from keras_vreid.training.losses import Identification


class RetrievalScores(keras.callbacks.Callback):
    """Adds `val_mAP` and `val_rank1` to the logs after each epoch.

    List it before the callbacks that read them, and give those `mode="max"`.

    Args:
        data: Labelled sightings of vehicles that are not in training.
        network: The embedding model, if the fitted model has several outputs. A `Siamese` model's
            is found without it, and so is the embedding that a classifier's last layer takes.
    """

    def __init__(self, data: Data, network: keras.Model | None = None) -> None:
        super().__init__()
        self.sightings = scored_rows(read_sightings(data))
        if not has_matches(self.sightings):
            raise InputError(
                f"{self.sightings.source} cannot be scored: no vehicle has two images, "
                "from different cameras where cameras are given."
            )
        self._network = network
        self._engine = None if network is None else KerasEngine(network)

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        if self._network is None:
            network = embedding_network(self.model)
            if network is self.model and _is_classifier(network):
                network = without_classifier(network)
            self._engine = KerasEngine(network)

    def score(self) -> Scores:
        """Scores the network's present weights."""
        if self._engine is None:
            raise InputError("Give `network` to score outside `model.fit`.")
        return evaluate_embeddings(embed_images(self._engine, self.sightings), self.sightings)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs is not None:
            scores = self.score()
            logs.update(val_mAP=scores.mAP, val_rank1=float(scores.cmc[0]))


def _is_classifier(model: keras.Model) -> bool:
    """Says whether the model's output is a score for each training vehicle."""
    last = model.layers[-1]
    if isinstance(last, CosineClassifier | keras.layers.Softmax):
        return True
    return getattr(last, "activation", None) is keras.activations.softmax or any(
        isinstance(loss, Identification) or "crossentropy" in str(getattr(loss, "fn", loss)).lower()
        for loss in keras.tree.flatten(model.loss)
    )

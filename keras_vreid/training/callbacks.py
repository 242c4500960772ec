"""Puts retrieval scores in Keras's logs."""

from typing import Any

import keras

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.errors import InputError
from keras_vreid.inference.engines.keras_engine import KerasEngine
from keras_vreid.inference.streaming import embed_images
from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.protocol import has_matches, scored_rows
from keras_vreid.matching.scores import Scores
from keras_vreid.models.siamese import embedding_network


class RetrievalScores(keras.callbacks.Callback):
    """Adds `val_mAP` and `val_rank1` to the logs after each epoch.

    List it before the callbacks that read them, and give those `mode="max"`.

    Args:
        data: Labelled sightings of vehicles that are not in training.
        network: The embedding model, where the fitted model has other heads. A `Siamese`
            model's is found without it.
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
            self._engine = KerasEngine(embedding_network(self.model))

    def score(self) -> Scores:
        """Scores the network's present weights."""
        if self._engine is None:
            raise InputError("Give `network` to score outside `model.fit`.")
        return evaluate_embeddings(embed_images(self._engine, self.sightings), self.sightings)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs is not None:
            scores = self.score()
            logs.update(val_mAP=scores.mAP, val_rank1=float(scores.cmc[0]))

"""Losses for `model.compile`. Each takes integer vehicle labels, and computes in float32."""

from typing import Any

import keras
from keras import ops

from keras_vreid.layers.base import Tensor, serializable
from keras_vreid.training.replicas import whole_batch


@serializable
class Identification(keras.losses.Loss):
    """Cross-entropy over the vehicles, with label smoothing. Predictions are (n, vehicles).

    Args:
        label_smoothing: The share of the target that is spread over all vehicles.
        from_logits: False if the model ends in a softmax, as `Siamese` does.
    """

    def __init__(
        self, label_smoothing: float = 0.1, from_logits: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.label_smoothing, self.from_logits = label_smoothing, from_logits

    def call(self, labels: Tensor, predictions: Tensor) -> Tensor:
        targets = ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), predictions.shape[-1])
        return keras.losses.categorical_crossentropy(
            targets, predictions, self.from_logits, self.label_smoothing
        )

    def get_config(self) -> dict[str, Any]:
        own = {"label_smoothing": self.label_smoothing, "from_logits": self.from_logits}
        return super().get_config() | own


@serializable
class HardTriplet(keras.losses.Loss):
    """Each image's furthest match against its closest negative in the batch, on unit vectors.

    An image with no match or no negative in the batch adds nothing.

    Args:
        margin: By how much the negative should be further, in Euclidean distance.
    """

    def __init__(self, margin: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    def call(self, labels: Tensor, embeddings: Tensor) -> Tensor:
        cosines, is_match, is_negative = _compare_all(labels, embeddings)
        distances = ops.sqrt(ops.maximum(2 - 2 * cosines, 1e-8))
        furthest_match = ops.max(ops.where(is_match, distances, -1e4), axis=1)
        closest_negative = ops.min(ops.where(is_negative, distances, 1e4), axis=1)
        return ops.relu(furthest_match - closest_negative + self.margin)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}


@serializable
class Contrastive(keras.losses.Loss):
    """In-batch contrastive loss: each image must pick out its matches from all the others.

    An image with no match in the batch adds nothing.

    Args:
        temperature: Cosines are divided by this before the softmax.
        first_simulated: Labels from this one up are compared only with each other, so that
            nothing is gained by telling simulated images from real ones.
    """

    def __init__(self, temperature: float = 0.07, first_simulated: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature, self.first_simulated = temperature, first_simulated

    def call(self, labels: Tensor, embeddings: Tensor) -> Tensor:
        cosines, is_match, is_negative = _compare_all(labels, embeddings, self.first_simulated)
        logits = ops.where(ops.logical_or(is_match, is_negative), cosines / self.temperature, -1e9)
        matches = ops.cast(is_match, logits.dtype)
        total = ops.sum(ops.log_softmax(logits) * matches, axis=1)
        return -total / ops.maximum(ops.sum(matches, axis=1), 1)

    def get_config(self) -> dict[str, Any]:
        own = {"temperature": self.temperature, "first_simulated": self.first_simulated}
        return super().get_config() | own


def unit_rows(embeddings: Tensor) -> Tensor:
    """Scales rows to length 1, with a finite gradient at zero."""
    return embeddings * ops.rsqrt(ops.sum(ops.square(embeddings), axis=1, keepdims=True) + 1e-12)


def _compare_all(
    labels: Tensor, embeddings: Tensor, first_simulated: int = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns (n, n) cosines, and which pairs are of one vehicle and of two.

    A batch of pairs has its labels in two columns, and the first sides' embeddings first.
    """
    units, labels = unit_rows(embeddings), ops.reshape(ops.transpose(labels), (-1,))
    units, labels = whole_batch(units), whole_batch(labels)
    places = ops.arange(ops.shape(labels)[0])
    is_negative = ops.not_equal(labels[:, None], labels[None, :])
    is_other = ops.not_equal(places[:, None], places[None, :])
    is_match = ops.logical_and(is_other, ops.logical_not(is_negative))
    if first_simulated:
        is_real = labels < first_simulated
        is_negative = ops.logical_and(is_negative, ops.equal(is_real[:, None], is_real[None, :]))
    return ops.matmul(units, ops.transpose(units)), is_match, is_negative

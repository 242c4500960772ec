"""Losses for `model.compile`. Each takes integer vehicle labels, and computes in float32.

A label that a loss cannot represent is an error on TensorFlow. Compiled code cannot raise one,
so under XLA and on JAX the loss becomes NaN instead.
"""

import math
from typing import Any

import keras
from keras import ops

from keras_vreid.errors import InputError
from keras_vreid.layers.base import Tensor, serializable, unit_rows

# Keras casts labels to float32, which merges neighbouring integers from here on.
_LABEL_LIMIT = 2**24
_MASKED = -1e9


@serializable
class Identification(keras.losses.Loss):
    """Cross-entropy over the training vehicles, with label smoothing.

    Labels run from 0 to vehicles - 1, and predictions have the shape (batch, vehicles).

    Args:
        label_smoothing: The share of the target that is spread over all vehicles.
        from_logits: False if the model ends in a softmax, as `Siamese` does.
        **kwargs: Arguments of `keras.losses.Loss`.

    Example:
        >>> round(float(Identification()(ops.array([1]), ops.zeros((1, 4)))), 3)
        1.386
    """

    def __init__(
        self, label_smoothing: float = 0.1, from_logits: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.label_smoothing, self.from_logits = label_smoothing, from_logits

    def call(self, labels: Tensor, predictions: Tensor) -> Tensor:
        return keras.losses.categorical_crossentropy(
            _one_hot(labels, predictions), predictions, self.from_logits, self.label_smoothing
        )

    def get_config(self) -> dict[str, Any]:
        own = {"label_smoothing": self.label_smoothing, "from_logits": self.from_logits}
        return super().get_config() | own


class MarginSoftmax(keras.losses.Loss):
    """Cross-entropy on a `CosineClassifier`'s cosines, with a margin against the true vehicle."""

    def __init__(self, margin: float, scale: float, label_smoothing: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin, self.scale, self.label_smoothing = margin, scale, label_smoothing

    def logits(self, cosines: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each cosine's unscaled logit as the true vehicle's, and as another's."""
        raise NotImplementedError

    def call(self, labels: Tensor, cosines: Tensor) -> Tensor:
        # The slack allows for rounding in half precision.
        cosines = _required(
            cosines,
            ops.logical_not(ops.abs(cosines) > 1.02),
            f"{type(self).__name__} takes cosines. End the model in a `layers.CosineClassifier`.",
        )
        targets = _one_hot(labels, cosines)
        as_true, as_other = self.logits(cosines)
        logits = self.scale * (targets * as_true + (1 - targets) * as_other)
        return keras.losses.categorical_crossentropy(targets, logits, True, self.label_smoothing)

    def get_config(self) -> dict[str, Any]:
        names = "margin", "scale", "label_smoothing"
        return super().get_config() | {name: getattr(self, name) for name in names}


@serializable
class ArcFace(MarginSoftmax):
    """ArcFace (Deng et al., 2019): a classification loss that adds a margin to the true angle.

    Labels run from 0 to vehicles - 1. Predictions come from a `layers.CosineClassifier`.

    Args:
        margin: The angle that is added, in radians.
        scale: Cosines are multiplied by this before the softmax.
        label_smoothing: The share of the target that is spread over all vehicles.
        **kwargs: Arguments of `keras.losses.Loss`.

    Example:
        >>> float(ArcFace()(ops.array([0]), ops.array([[0.6, 0.4]]))) > 10
        True
    """

    def __init__(
        self, margin: float = 0.5, scale: float = 64.0, label_smoothing: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(margin, scale, label_smoothing, **kwargs)

    def logits(self, cosines: Tensor) -> tuple[Tensor, Tensor]:
        sines = ops.sqrt(ops.maximum(1 - ops.square(cosines), 1e-7))
        widened = cosines * math.cos(self.margin) - sines * math.sin(self.margin)
        # Past 180 degrees the cosine rises again, and would reward a worse angle.
        linear = cosines - self.margin * math.sin(self.margin)
        return ops.where(cosines > -math.cos(self.margin), widened, linear), cosines


@serializable
class CircleSoftmax(MarginSoftmax):
    """Circle loss (Sun et al., 2020) as a classification loss, as in fast-reid's SBS models.

    Labels run from 0 to vehicles - 1. Predictions come from a `layers.CosineClassifier`.
    `Circle` is the form that needs no classifier.

    Args:
        margin: The true vehicle's cosine should be above 1 - margin, and the others below margin.
        scale: Logits are multiplied by this before the softmax.
        label_smoothing: The share of the target that is spread over all vehicles.
        **kwargs: Arguments of `keras.losses.Loss`.
    """

    def __init__(
        self, margin: float = 0.25, scale: float = 64.0, label_smoothing: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(margin, scale, label_smoothing, **kwargs)

    def logits(self, cosines: Tensor) -> tuple[Tensor, Tensor]:
        return _circle_logits(cosines, self.margin)


@serializable
class Circle(keras.losses.Loss):
    """Circle loss (Sun et al., 2020) on the pairs in a batch of embeddings.

    Each pair counts more the further its cosine is from the ideal. An image with no positive or
    no negative in the batch adds nothing.

    Args:
        margin: Positives should have cosines above 1 - margin, and negatives below margin.
        scale: The paper's gamma. Higher values put more weight on the hardest pairs.
        **kwargs: Arguments of `keras.losses.Loss`.
    """

    def __init__(self, margin: float = 0.25, scale: float = 64.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin, self.scale = margin, scale

    def call(self, labels: Tensor, embeddings: Tensor) -> Tensor:
        cosines, is_positive, is_negative = _compare_all(labels, unit_rows(embeddings))
        as_positive, as_negative = _circle_logits(cosines, self.margin)
        positives = ops.logsumexp(ops.where(is_positive, -self.scale * as_positive, _MASKED), 1)
        negatives = ops.logsumexp(ops.where(is_negative, self.scale * as_negative, _MASKED), 1)
        return _checked(labels, ops.softplus(positives + negatives))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin, "scale": self.scale}


@serializable
class HardTriplet(keras.losses.Loss):
    """Batch-hard triplet loss: each image's furthest positive against its closest negative.

    Predictions are embeddings. An image with no positive or no negative in the batch adds nothing.

    Args:
        margin: By how much the negative should be further, in Euclidean distance.
        soft: Uses log(1 + exp(x)) in place of max(0, x), so that no triplet is ever ignored.
        normalize: Whether embeddings are scaled to unit length first.
        **kwargs: Arguments of `keras.losses.Loss`.
    """

    def __init__(
        self, margin: float = 0.3, soft: bool = False, normalize: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.margin, self.soft, self.normalize = margin, soft, normalize

    def call(self, labels: Tensor, embeddings: Tensor) -> Tensor:
        embeddings = unit_rows(embeddings) if self.normalize else embeddings
        products, is_positive, is_negative = _compare_all(labels, embeddings)
        squares = _whole_batch(ops.sum(ops.square(embeddings), axis=1))
        distances = ops.sqrt(ops.maximum(squares[:, None] + squares - 2 * products, 1e-8))
        furthest_positive = ops.max(ops.where(is_positive, distances, _MASKED), axis=1)
        closest_negative = ops.min(ops.where(is_negative, distances, -_MASKED), axis=1)
        hinge = ops.softplus if self.soft else ops.relu
        return _checked(labels, hinge(furthest_positive - closest_negative + self.margin))

    def get_config(self) -> dict[str, Any]:
        own = {"margin": self.margin, "soft": self.soft, "normalize": self.normalize}
        return super().get_config() | own


@serializable
class Contrastive(keras.losses.Loss):
    """Supervised contrastive loss: each image must pick its positives out of the whole batch.

    Predictions are embeddings. An image with no positive in the batch adds nothing.

    Args:
        temperature: Cosines are divided by this before the softmax.
        first_simulated: Labels from this one up are compared only with each other, so that
            nothing is gained by telling simulated images from real ones.
        **kwargs: Arguments of `keras.losses.Loss`.

    Example:
        >>> embeddings = ops.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
        >>> round(float(Contrastive()(ops.array([7, 7, 9, 9]), embeddings)), 3)
        0.0
    """

    def __init__(self, temperature: float = 0.07, first_simulated: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature, self.first_simulated = temperature, first_simulated

    def call(self, labels: Tensor, embeddings: Tensor) -> Tensor:
        units = unit_rows(embeddings)
        cosines, is_positive, is_negative = _compare_all(labels, units, self.first_simulated)
        is_pair = ops.logical_or(is_positive, is_negative)
        logits = ops.where(is_pair, cosines / self.temperature, _MASKED)
        positives = ops.cast(is_positive, logits.dtype)
        total = ops.sum(ops.log_softmax(logits) * positives, axis=1)
        return _checked(labels, -total / ops.maximum(ops.sum(positives, axis=1), 1))

    def get_config(self) -> dict[str, Any]:
        own = {"temperature": self.temperature, "first_simulated": self.first_simulated}
        return super().get_config() | own


@serializable
def penalty(labels: Tensor, values: Tensor) -> Tensor:
    """The loss for an output that is itself the amount to minimize."""
    return values


@serializable
def spread(labels: Tensor, embeddings: Tensor) -> Tensor:
    """A metric: the variance of a batch's unit embeddings, which is 0 once they have collapsed."""
    units = unit_rows(ops.cast(embeddings, "float32"))
    return ops.sum(ops.square(units - ops.mean(units, axis=0)), axis=1)


def _circle_logits(cosines: Tensor, margin: float) -> tuple[Tensor, Tensor]:
    fixed = ops.stop_gradient(cosines)
    as_positive = ops.relu(1 + margin - fixed) * (cosines - 1 + margin)
    return as_positive, ops.relu(fixed + margin) * (cosines - margin)


def _compare_all(
    labels: Tensor, embeddings: Tensor, first_simulated: int = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns (n, n) dot products, and which pairs are of one vehicle and of two.

    A batch of pairs has its labels in two columns, and the first sides' embeddings first.
    """
    labels = _one_each(ops.transpose(labels), embeddings)
    embeddings, labels = _whole_batch(embeddings), _whole_batch(labels)
    places = ops.arange(ops.shape(labels)[0])
    is_negative = ops.not_equal(labels[:, None], labels[None, :])
    is_other = ops.not_equal(places[:, None], places[None, :])
    is_positive = ops.logical_and(is_other, ops.logical_not(is_negative))
    if first_simulated:
        is_real = labels < first_simulated
        is_negative = ops.logical_and(is_negative, ops.equal(is_real[:, None], is_real[None, :]))
    return ops.matmul(embeddings, ops.transpose(embeddings)), is_positive, is_negative


def _whole_batch(tensor: Tensor) -> Tensor:
    """Joins every replica's rows, so that pairs are mined across the batch, as on JAX."""
    if keras.backend.backend() != "tensorflow":
        return tensor
    import tensorflow as tf

    context = tf.distribute.get_replica_context()
    return context.all_gather(tensor, 0) if context and context.num_replicas_in_sync > 1 else tensor


def _one_each(labels: Tensor, predictions: Tensor) -> Tensor:
    flat = ops.reshape(labels, (-1,))
    counts = {flat.shape[0], predictions.shape[0]} - {None}
    if len(counts) > 1:
        raise InputError(
            "Each image needs one integer label, not a one-hot row. "
            f"Received {flat.shape[0]} labels for {predictions.shape[0]} images."
        )
    return flat


def _one_hot(labels: Tensor, predictions: Tensor) -> Tensor:
    labels, classes = _one_each(labels, predictions), predictions.shape[-1]
    return _checked(labels, ops.one_hot(ops.cast(labels, "int32"), classes), classes)


def _checked(labels: Tensor, result: Tensor, limit: int = _LABEL_LIMIT) -> Tensor:
    """Returns `result`, if every label is a whole number from 0 to `limit` - 1."""
    labels = ops.cast(labels, "float32")
    return _required(
        result,
        ops.equal(labels, ops.clip(ops.round(labels), 0, limit - 1)),
        f"Vehicle labels must be whole numbers from 0 to {limit - 1}. "
        "Renumber them with `np.unique(labels, return_inverse=True)[1]`.",
    )


def _required(result: Tensor, conditions: Tensor, message: str) -> Tensor:
    holds = ops.all(conditions)
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        tf.debugging.Assert(holds, [message])
    return result + ops.cast(ops.where(holds, 0.0, math.nan), result.dtype)

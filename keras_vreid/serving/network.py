"""A model as every export holds it: in float32, folded and frozen."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import keras
import tensorflow as tf

from keras_vreid.errors import InputError
from keras_vreid.layers.base import Tensor
from keras_vreid.models.copying import with_precision
from keras_vreid.models.folding import fold_batch_norm
from keras_vreid.models.plain_forms import in_plain_forms
from keras_vreid.models.siamese import embedding_network, is_siamese, verification_head
from keras_vreid.serving.tracing import Converter, failing_layer, frozen
from keras_vreid.zoo.presets import ModelName, from_preset, locate, read_card
from keras_vreid.zoo.storage import VERIFICATION_FILE, describe, load_verification_head


class Network:
    """Loads what is to be exported.

    Attributes:
        card: The model's own card or, for a Keras model, a new one. It lists no files.
        output: The name of its result: "embedding" or "mask".
    """

    def __init__(self, model: ModelName | keras.Model) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("Exporting needs the TensorFlow backend. Unset KERAS_BACKEND.")
        self._head, card = None, None
        if isinstance(model, str | os.PathLike):
            if (path := locate(model)).is_dir():
                card = read_card(model)
                if VERIFICATION_FILE in card.files:
                    self._head = load_verification_head(path)
            model = from_preset(model)
        if is_siamese(model):
            self._head = with_precision(verification_head(model), "float32")
        self._model = with_precision(embedding_network(model), "float32")
        self.card = replace(card or describe(self._model, None, None), files={}, parts=[])
        self._images = tf.TensorSpec((None, *self.card.input_size, 3), name="images")
        self.output = "embedding" if self.card.task == "embedding" else "mask"

    @cached_property
    def raw(self) -> Callable[[Tensor], Tensor]:
        """From resized images to the model's own output."""
        return frozen(self.simplified, self._images)

    @cached_property
    def simplified(self) -> keras.Model:
        """The model with its normalization folded, in the forms that converters know."""
        return in_plain_forms(fold_batch_norm(self._model))

    @cached_property
    def verify(self) -> Callable[..., Tensor] | None:
        """From two batches of raw embeddings to (n, 2), if the model has a verification head."""
        side = tf.TensorSpec((None, self.card.features))
        return None if self._head is None else frozen(self._head, side, side)

    def finish(self, raw: Tensor) -> Tensor:
        """Returns unit vectors or, for a segmenter, (n, height, width) probabilities."""
        if self.output == "mask":
            return raw[..., 0]
        return tf.math.l2_normalize(raw, axis=1, epsilon=1e-36)

    def converted(self, format: str, convert: Converter) -> Any:
        """Returns what `convert` makes of a function from `images` to the finished output.

        If that fails, the error names the layer that is to blame.
        """
        model = self.simplified
        try:
            raw = self.raw
            return convert(
                tf.function(
                    lambda images: {self.output: self.finish(raw(images))},
                    input_signature=[self._images],
                    autograph=False,
                )
            )
        except Exception as error:  # Converters have no common base class for their failures.
            layer, cause = failing_layer(model, convert) or (None, error)
            what = f'the layer "{layer.name}" ({type(layer).__name__})' if layer else "this model"
            reason = " ".join(str(cause).split())[:300]
            raise InputError(
                f"{format} cannot hold {what}: {reason.rstrip('.')}. "
                "Write it with other operations, or choose another format."
            ) from error

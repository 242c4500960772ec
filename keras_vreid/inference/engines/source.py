"""What an engine is made from."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from keras_vreid.inference.address import is_address
from keras_vreid.inference.engines.int8 import Int8Ranges
from keras_vreid.startup import import_keras
from keras_vreid.zoo.card import Card, Task
from keras_vreid.zoo.presets import ModelName, from_preset, locate, stored_identity

if TYPE_CHECKING:
    import keras

    from keras_vreid.inference.engines.reference import Reference


@dataclass
class ModelSource:
    """A model that is not built until an engine needs it, so that a cached one needs no Keras.

    Attributes:
        build: Returns the Keras model.
        task: What the model must give. All of its outputs are flattened, and joined in order.
        identity: Text that changes whenever the model does, to find it in the cache.
        int8: Its ranges, if it can run in int8.
        address: Where it is served, if it is.
        stored_fingerprint: The fingerprint in its card, if it has one.
    """

    build: Callable[[], keras.Model]
    task: Task = "embedding"
    identity: str | None = None
    int8: Int8Ranges | None = None
    address: str | None = None
    stored_fingerprint: str | None = None

    @classmethod
    def of(cls, model: ModelName | keras.Model, task: Task = "embedding") -> ModelSource:
        """Takes whatever `Embedder` does."""
        if not isinstance(model, str | os.PathLike):
            return cls(lambda: model, task)
        if is_address(model):
            return cls(partial(from_preset, model), task, address=str(model))
        source = cls(partial(from_preset, model), task, stored_identity(model))
        if (folder := locate(model)).is_dir():
            source.int8 = Int8Ranges.of(folder)
            source.stored_fingerprint = Card.read(folder).fingerprint
        return source

    @cached_property
    def reference(self) -> Reference:
        """The model in float32 Keras."""
        import_keras()
        from keras_vreid.inference.engines.reference import Reference

        return Reference(self.build(), self.task, self.stored_fingerprint)

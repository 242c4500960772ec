"""The model that a user named, loaded only if there turn out to be images to embed.

`data` and `gallery` hold tables and arrays. This is their only way to a model.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import keras

    from keras_vreid.inference.embedder import Embedder

AnyModel: TypeAlias = "Embedder | ModelChoice | str | os.PathLike[str] | keras.Model"


@dataclass(frozen=True)
class StoredModel:
    """A model as bytes, or as a server's address, or known only by its embeddings."""

    fingerprint: str
    features: int
    name: str = ""
    address: str = ""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)


@dataclass
class ModelChoice:
    """Anything that `Embedder` takes, with its settings. None leaves the choice to the data."""

    model: Any = None
    engine: str = "auto"
    precision: str = "auto"
    _loaded: Embedder | None = field(default=None, repr=False)

    @classmethod
    def of(cls, model: AnyModel | None, **settings: str) -> ModelChoice:
        return model if isinstance(model, ModelChoice) else cls(model, **settings)  # type: ignore[arg-type]

    def has(self, fingerprint: str | None) -> bool:
        """Says whether `load` has anything but a guess to go by."""
        from keras_vreid.zoo.presets import preset_with

        return self.model is not None or bool(fingerprint and preset_with(fingerprint))

    def load(self, fingerprint: str | None = None) -> Embedder:
        """With no model named, it takes the preset that has `fingerprint`, or else `default`."""
        from keras_vreid.inference import packing
        from keras_vreid.inference.embedder import Embedder
        from keras_vreid.zoo.presets import preset_with

        if isinstance(self.model, Embedder):
            return self.model
        if self._loaded is None:
            settings: dict[str, Any] = {"engine": self.engine, "precision": self.precision}
            if isinstance(self.model, StoredModel):
                self._loaded = packing.unpack(self.model, **settings)
            elif self.model is None:
                preset = fingerprint and preset_with(fingerprint)
                self._loaded = Embedder(preset or "default", **settings)
            else:
                self._loaded = Embedder(self.model, **settings)
        return self._loaded

    def packed(self, fingerprint: str | None = None) -> StoredModel:
        """Returns a copy of what `load` gives, to store or to send."""
        from keras_vreid.inference import packing

        return packing.pack(self.load(fingerprint))

"""`Embedder`: the tuned path from images to embeddings."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError, suggest
from keras_vreid.inference import hardware
from keras_vreid.inference.conversion import Conversion, cache_file
from keras_vreid.inference.engine import Batch, Engine
from keras_vreid.inference.openvino_engine import checked_engine
from keras_vreid.inference.streaming import Failures, Images, embed_images
from keras_vreid.zoo.presets import ModelName, from_preset, stored_identity

if TYPE_CHECKING:
    import keras

EngineName = Literal["auto", "keras", "openvino"]
Precision = Literal["auto", "float32", "bfloat16", "int8"]

logger = logging.getLogger(__name__)


class Embedder:
    """Turns images into unit vectors, whose cosine is the visual score.

    Args:
        model: A preset's name, a model folder, a run, a .keras file or a Keras model. A Keras
            model is used with the weights that it has now.
        engine: "auto" is Keras on a GPU and OpenVINO on a CPU.
        precision: "auto" is bfloat16 where OpenVINO has it natively, and otherwise float32.

    An engine or precision that disagrees with float32 Keras on this machine is not used.
    `engine` and `precision` then say what runs instead.

    Example:
        >>> Embedder("default").embed([np.zeros((90, 120, 3), np.uint8)]).shape
        (1, 1024)
    """

    fingerprint: str
    _engine: Engine

    def __init__(
        self,
        model: ModelName | keras.Model = "default",
        *,
        engine: EngineName = "auto",
        precision: Precision = "auto",
    ) -> None:
        for name, value, kind in (
            ("engine", engine, EngineName),
            ("precision", precision, Precision),
        ):
            if value not in get_args(kind):
                raise InputError(
                    f'`{name}` cannot be "{value}". {suggest(str(value), get_args(kind))}'
                )
        if precision == "int8":
            raise InputError("int8 needs a calibration, and this model has none. Use `auto`.")
        if engine == "auto":
            engine = "keras" if hardware.keras_gpus() else "openvino"

        is_stored = isinstance(model, str | os.PathLike)
        if engine == "openvino" and is_stored:
            cached = Conversion.load(cache_file(stored_identity(model)))
            if cached and self._use_openvino(cached, precision):
                return
        from_disk = model if is_stored else None
        self._set_up(from_preset(model) if is_stored else model, from_disk, engine, precision)

    @property
    def engine(self) -> str:
        return self._engine.name

    @property
    def precision(self) -> str:
        return self._engine.precision

    @property
    def input_size(self) -> tuple[int, int]:
        return self._engine.input_size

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
        return embed_images(self._engine, images, normalize=normalize)

    def embed_sightings(self, data: Data, *, skip_bad: bool = False) -> tuple[Sightings, Batch]:
        """Returns sightings and their embeddings, row for row.

        With `skip_bad`, each unreadable image is logged, and left out of both.
        """
        sightings = read_sightings(data)
        failures: Failures = {}
        embeddings = embed_images(self._engine, sightings, failures=failures if skip_bad else None)
        for error in failures.values():
            logger.warning(f"Skipped: {error}")
        if failures:
            if len(failures) == len(sightings):
                raise InputError(f"No image of {sightings.source} can be read.")
            sightings = sightings[np.delete(np.arange(len(sightings)), list(failures))]
        return sightings, embeddings

    def _use_openvino(self, conversion: Conversion, precision: Precision) -> bool:
        engine = checked_engine(conversion, precision)
        if engine is not None:
            self._engine, self.fingerprint = engine, conversion.fingerprint
        return engine is not None

    def _set_up(
        self, model: keras.Model, stored: ModelName | None, engine: EngineName, precision: Precision
    ) -> None:
        from keras_vreid.inference.reference import Reference

        reference = Reference(model)
        self.fingerprint = reference.fingerprint
        if engine == "openvino":
            file = cache_file(self.fingerprint if stored is None else stored_identity(stored))
            # The fingerprint cannot see a change in a user's layer code, but the probes can.
            cached = None if stored else Conversion.load(file)
            if cached and self._use_openvino(reference.vouch_for(cached), precision):
                return
            logger.info("Converting the model for this processor. This is done once.")
            conversion = reference.convert()
            if conversion and self._use_openvino(conversion, precision):
                conversion.save(file)
                return
            if conversion:
                logger.warning("OpenVINO disagrees with Keras on this model here. Using Keras.")
        self._engine = reference.engine(precision)

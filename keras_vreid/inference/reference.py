"""A model in float32 Keras: what every engine is made from, and checked against."""

import logging
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import keras
import numpy as np

from keras_vreid.errors import InputError
from keras_vreid.inference.conversion import Conversion
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.keras_engine import KerasEngine
from keras_vreid.inference.probes import agrees, probe_images
from keras_vreid.models.contract import embedding_shapes, is_segmenter, with_precision
from keras_vreid.models.siamese import embedding_network
from keras_vreid.startup import converter_without_telemetry
from keras_vreid.zoo.card import Task
from keras_vreid.zoo.fingerprint import fingerprint

logger = logging.getLogger(__name__)


class Reference:
    """Holds a copy of the model, so that further training cannot change what was fingerprinted."""

    def __init__(self, model: keras.Model, task: Task = "embedding") -> None:
        model = embedding_network(model)
        if task == "embedding":
            embedding_shapes(model)
        elif not is_segmenter(model):
            raise InputError(
                "`model` must be a segmenter, from (batch, height, width, 3) to "
                f"(batch, height, width, 1). Received {getattr(model, 'name', model)!r}."
            )
        self._model = with_precision(model, "float32")
        self.fingerprint = fingerprint(self._model)
        if task == "segmentation":
            # Engines deal in flat vectors.
            flat = keras.layers.Flatten(dtype="float32")(self._model.outputs[0])
            self._model = keras.Model(self._model.inputs[0], flat)
        self._float32 = KerasEngine(self._model)

    @cached_property
    def _expected(self) -> Batch:
        return self._float32.run(probe_images(self._float32.input_size))

    def engine(self, precision: str) -> KerasEngine:
        """Returns a Keras engine: float32, unless bfloat16 was asked for and agrees with it."""
        if precision == "bfloat16":
            reduced = KerasEngine(with_precision(self._model, "mixed_bfloat16"))
            if agrees(reduced, self._expected):
                return reduced
            logger.warning("bfloat16 is inexact for this model. Using float32.")
        return self._float32

    def vouch_for(self, conversion: Conversion) -> Conversion:
        """Returns the conversion, to be checked against this model's present outputs."""
        return replace(conversion, expected=self._expected)

    def convert(self) -> Conversion | None:
        """Converts to OpenVINO, or says why not and returns None."""
        if keras.backend.backend() != "tensorflow":
            logger.info("Conversion to OpenVINO needs the TensorFlow backend. Using Keras.")
            return None
        logger.info("Converting the model for this processor. This is done once.")
        try:
            traced = self._float32.graph(batch_size=1)
            with converter_without_telemetry() as openvino, tempfile.TemporaryDirectory() as folder:
                # Unless the output is named, each custom gradient leaves a stray one.
                converted = openvino.convert_model(traced, output=traced.outputs[0].name)
                graph = Path(folder) / "model.xml"
                openvino.save_model(converted, graph, compress_to_fp16=False)
                files = [np.fromfile(graph.with_suffix(end), np.uint8) for end in (".xml", ".bin")]
            resampling = self._float32.resampling
            return Conversion(self.fingerprint, resampling, files[0], files[1], self._expected)
        except Exception as error:  # The converter has no common base class for its failures.
            logger.warning("OpenVINO cannot convert this model. Using Keras, which is slower.")
            logger.debug(error)
            return None

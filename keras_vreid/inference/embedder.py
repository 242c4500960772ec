"""`Embedder`: the tuned path from images to embeddings."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from keras_vreid.data.images import Pixels, Preprocessing
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.inference.address import is_address
from keras_vreid.inference.boxes import cut_boxes
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.inference.loading import EngineName, Precision, load_engine
from keras_vreid.inference.streaming import Failures, Images, embed_crops, embed_images
from keras_vreid.matching.neighbours import Rows
from keras_vreid.model_choice import StoredModel
from keras_vreid.zoo.presets import ModelName

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)


class Embedder:
    """Turns images into embeddings: unit vectors, whose cosine says how alike two vehicles look.

    It is safe across threads, can be pickled, and keeps working in a forked process.

    An engine or precision that disagrees with float32 Keras on this machine is not used.
    `engine` and `precision` then say what runs instead. That may be "mixed", which is bfloat16
    after first layers in float32.

    Args:
        model: A preset's name, a model folder, a run, a .keras file, a Keras model or a TF
            Serving address. A Keras model is used with the weights that it has now.
        engine: "auto" is Keras on a GPU and OpenVINO on a CPU. Or a registered engine.
        precision: "auto" is int8 for a preset that loses nothing by it. Otherwise it is bfloat16
            where OpenVINO has that natively, or else float32.

    Attributes:
        fingerprint: Identifies the model. Only embeddings with one fingerprint can be compared.

    Example:
        >>> Embedder("fast").embed([np.zeros((90, 120, 3), np.uint8)]).shape
        (1, 1024)
    """

    def __init__(
        self,
        model: ModelName | keras.Model = "default",
        *,
        engine: EngineName = "auto",
        precision: Precision = "auto",
    ) -> None:
        self.model, self.options = model, {"engine": engine, "precision": precision}
        source = ModelSource.of(model)
        self._engine = load_engine(source, engine, precision)
        self.fingerprint = self._engine.fingerprint
        # The caller may train a Keras model further, so pickling uses the copy that was made.
        self._snapshot = None if isinstance(model, str | os.PathLike) else source.reference.model
        self._packed: StoredModel | None = None
        _in_process[self.fingerprint, engine, precision] = self

    def __reduce__(self) -> tuple[Any, ...]:
        from keras_vreid.inference import packing

        self._packed = self._packed or packing.pack_to_send(self, self._snapshot)
        return _unpickled, (self._packed, self.options["engine"], self.options["precision"])

    @property
    def engine(self) -> str:
        """The name of the engine that runs the model."""
        return self._engine.name

    @property
    def precision(self) -> str:
        """The precision that it runs in."""
        return self._engine.precision

    @property
    def input_size(self) -> tuple[int, int] | None:
        """Height and width, or None where a server does the resizing."""
        return self.preprocessing.size if self.preprocessing else None

    @property
    def preprocessing(self) -> Preprocessing | None:
        """The model's, or None where a server applies it."""
        return self._engine.preprocessing

    @property
    def features(self) -> int:
        """The embedding size."""
        return self._engine.features

    def __repr__(self) -> str:
        return f"<Embedder {self.fingerprint}: {self.engine}, {self.precision}>"

    def embed(self, images: Images, *, normalize: bool = True) -> Batch:
        """Embeds images.

        Args:
            images: `Sightings`, a manifest or a folder; or any iterable of paths, encoded files
                and RGB arrays in 0-255, of any sizes.
            normalize: False gives the model's raw output, for QD-DLF's Euclidean distance.

        Returns:
            A float32 row for each image, in order.
        """
        if not normalize and self._engine.normalizes:
            raise InputError("A served model gives unit vectors only, so `normalize` must be True.")
        return embed_images(self._engine, images, normalize=normalize)

    def embed_boxes(self, frame: Pixels, xyxy: ArrayLike, *, bgr: bool = False) -> Batch:
        """Embeds the boxes in one video frame, as a tracker needs.

        Boxes are clipped to the frame. One that is then empty, or holds NaN, is embedded as the
        nearest strip of pixels: its row is a unit vector too, but describes no vehicle.

        Args:
            frame: An array of shape (height, width, 3), in 0-255.
            xyxy: A row for each box: left, top, right and bottom, in pixels.
            bgr: True if the frame's channels are blue, green and red, as OpenCV reads them.

        Returns:
            A float32 row for each box, in order.

        Example:
            >>> frame = np.zeros((1080, 1920, 3), np.uint8)
            >>> Embedder("fast").embed_boxes(frame, [[10, 20, 200, 140]], bgr=True).shape
            (1, 1024)
        """
        return embed_crops(self._engine, cut_boxes(frame, xyxy, bgr))

    def embed_sightings(self, data: Data, *, skip_bad: bool = False) -> tuple[Sightings, Batch]:
        """Embeds a table of sightings.

        Args:
            data: Anything that `read_sightings` takes.
            skip_bad: Logs each unreadable image, and leaves it out of both results.

        Returns:
            The sightings and their embeddings, row for row.
        """
        sightings = read_sightings(data)
        readable, embeddings = self.embed_readable(sightings, skip_bad=skip_bad)
        if len(readable) == len(sightings):
            return sightings, embeddings
        if not len(readable):
            raise InputError(f"No image of {sightings.source} can be read.")
        return sightings[readable], embeddings

    def embed_readable(self, images: Images, *, skip_bad: bool = True) -> tuple[Rows, Batch]:
        """Embeds those images that can be read.

        Args:
            images: As for `embed`.
            skip_bad: False makes an unreadable image an error.

        Returns:
            The positions of the readable images, and their embeddings.
        """
        failures: Failures = {}
        embeddings = embed_images(self._engine, images, failures=failures if skip_bad else None)
        for error in failures.values():
            logger.warning(f"Skipped: {error}")
        return np.delete(np.arange(len(embeddings) + len(failures)), list(failures)), embeddings


# A pool sends its function's embedder with every task. A worker that has it already reuses it.
_in_process: WeakValueDictionary[tuple[str, str, str], Embedder] = WeakValueDictionary()


def _unpickled(model: StoredModel, engine: str, precision: str) -> Embedder:
    from keras_vreid.inference import packing

    # Two servers can hold one model, so an address is always opened anew.
    present = _in_process.get((model.fingerprint, engine, precision))
    if present is not None and not (model.address or is_address(present.model)):
        return present
    return packing.unpack_sent(model, engine, precision)

"""The protocol of an engine: what runs a model for `Embedder` and `Masker`."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Pixels, Preprocessing, decode_image

Batch = NDArray[np.float32]


class Engine(Protocol):
    """Turns images into one flat row each. Every method is safe across threads.

    Attributes:
        name: The engine's name, for messages.
        precision: The precision that it runs in.
        fingerprint: The model's.
        preprocessing: The model's, or None if the engine leaves that to a server.
        features: The length of a row: the embedding size.
        batch_size: The most images that `run` should be given at once.
        normalizes: Whether rows are unit vectors already, so that raw ones cannot be had.
    """

    name: str
    precision: str
    fingerprint: str
    features: int
    batch_size: int
    normalizes: bool

    @property
    def preprocessing(self) -> Preprocessing | None: ...

    def decode(self, file: bytes, name: str) -> Any:
        """Turns an image file's bytes into what `prepare` takes, or raises `ImageError`."""

    def prepare(self, image: Any) -> Any:
        """Turns RGB pixels of any size, or what `decode` gave, into one item for `run`."""

    def run(self, images: Sequence[Any] | Batch) -> Batch:
        """Returns a row for each prepared image."""


class LocalEngine:
    """A base for engines that decode and resize in this process, as nearly all do.

    A subclass sets the protocol's other attributes, and gives `run`.

    Attributes:
        takes_iterators: Whether `run` also takes an iterator of any length, so that one image is
            prepared while another runs.
    """

    preprocessing: Preprocessing
    normalizes = False
    takes_iterators = False

    def decode(self, file: bytes, name: str) -> Pixels:
        return decode_image(file, name)

    def prepare(self, image: Pixels) -> Batch:
        return self.preprocessing(image)

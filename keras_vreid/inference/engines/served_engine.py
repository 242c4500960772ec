"""Embeds through TF Serving, on one version of one model."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from keras_vreid.data.images import Pixels, decode_image, encode_image
from keras_vreid.errors import InputError, ServerError
from keras_vreid.inference.address import MOST_IMAGES_IN_A_REQUEST, Address
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.inference.engines.transports import Failure, Grpc, Reply, Rest

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_REQUEST_BYTES = 16 * 1024**2


class ServedEngine:
    """Pins the version that is served when it is made, and checks every reply's fingerprint."""

    name = "tf-serving"
    precision = "float32"
    preprocessing = None
    normalizes = True

    def __init__(self, address: str) -> None:
        self._address = Address.parse(address)
        self._transports: dict[int, Rest | Grpc] = {}
        self.batch_size, self.version = self._address.batch, self._address.version
        first = self._predict([encode_image(np.zeros((8, 8, 3), np.uint8), ".png")])
        self.version, self.features = first.version, first.embeddings.shape[1]
        self.fingerprint = self._address.fingerprint or min(first.fingerprints)
        self._checked(first)

    @property
    def _transport(self) -> Rest | Grpc:
        """One for each process, or a forked one would read replies that are meant for another."""
        if os.getpid() not in self._transports:
            kind = Rest if self._address.scheme.startswith("http") else Grpc
            self._transports[os.getpid()] = kind(self._address)
        return self._transports[os.getpid()]

    def decode(self, file: bytes, name: str) -> bytes | Pixels:
        """Returns a file as it is if the server reads it as we do, and otherwise its pixels.

        Each is decoded here first, as one bad image would fail a whole batch on the server.
        """
        pixels = decode_image(file, name)
        return file if file.startswith((b"\xff\xd8\xff", b"\x89PNG")) else pixels

    def prepare(self, image: bytes | Pixels) -> bytes:
        return image if isinstance(image, bytes) else encode_image(image, ".png")

    def run(self, images: Iterable[Any]) -> Batch:
        return np.concatenate([self._checked(self._predict(part)) for part in _requests(images)])

    def _checked(self, reply: Reply) -> Batch:
        if other := reply.fingerprints - {self.fingerprint}:
            raise ServerError(
                f"Expected model {self.fingerprint}, but {self._address} is {min(other)}. "
                "Their embeddings cannot be mixed."
            )
        return reply.embeddings

    def _predict(self, files: list[bytes]) -> Reply:
        attempts = 0
        while True:
            try:
                reply = self._transport.predict(files, self.version)
                if reply.embeddings.shape[:-1] != (len(files),) or not reply.fingerprints:
                    raise Failure("its reply does not have a row for each image")
                return reply
            except Failure as failure:
                attempts += 1
                if not failure.passing or attempts > self._address.retries:
                    version = "" if self.version is None else f"version {self.version} of "
                    tries = f" in {attempts} attempts" if attempts > 1 else ""
                    raise ServerError(
                        f"No embeddings from {version}{self._address}{tries}: {failure}"
                    ) from failure
                time.sleep(min(_FIRST_PAUSE * 2 ** (attempts - 1), _LONGEST_PAUSE))


def open_engine(source: ModelSource, precision: str) -> ServedEngine:
    if source.address is None:
        raise InputError("The engine tf-serving needs a server's address as the model.")
    if source.task != "embedding":
        raise InputError("This needs the model's weights, so a server's address will not do.")
    return ServedEngine(source.address)


def _requests(files: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Splits a batch, so that no request passes the server's, a proxy's or a proto's limit."""
    part: list[bytes] = []
    for file in files:
        is_large = sum(map(len, part)) + len(file) > _REQUEST_BYTES
        if part and (is_large or len(part) == MOST_IMAGES_IN_A_REQUEST):
            yield part
            part = []
        part.append(file)
    yield part

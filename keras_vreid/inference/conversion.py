"""A model converted to OpenVINO, and the cache that keeps it."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from keras_vreid import __version__
from keras_vreid.atomic import atomic_file
from keras_vreid.data.images import PREPROCESSING
from keras_vreid.errors import InputError
from keras_vreid.inference.engine import Batch
from keras_vreid.startup import import_openvino

MAX_CACHE_BYTES = 2 * 1024**3

logger = logging.getLogger(__name__)


def cache_file(identity: str) -> Path:
    """Returns where a model's conversion is kept. Another version gets another file."""
    folder = os.environ.get("VREID_CACHE") or platformdirs.user_cache_dir("keras-vreid", False)
    key = f"{identity} {PREPROCESSING} {__version__} {import_openvino().__version__}"
    return Path(folder) / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.engine"


@dataclass(frozen=True)
class Conversion:
    """OpenVINO's float32 graph of a model, and what Keras gave for the probe images."""

    fingerprint: str
    graph: bytes
    weights: NDArray[np.uint8]
    expected: Batch

    @classmethod
    def load(cls, file: Path) -> "Conversion | None":
        """Returns None for a file that is missing, damaged, or made for another model."""
        try:
            # The archive's CRCs are checked as it is read.
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                if str(stored["name"]) != file.name:
                    return None
                fingerprint, graph = str(stored["fingerprint"]), stored["graph"].tobytes()
                return cls(fingerprint, graph, stored["weights"], stored["expected"])
        except Exception:  # Damage surfaces as many kinds of error, and each means "convert again".
            return None

    def save(self, file: Path) -> None:
        """Stores the conversion if the cache can be written."""
        try:
            with atomic_file(file) as staging, staging.open("wb") as stream:
                np.savez(
                    stream,
                    name=file.name,
                    fingerprint=self.fingerprint,
                    graph=np.frombuffer(self.graph, np.uint8),
                    weights=self.weights,
                    expected=self.expected,
                )
            _drop_oldest(file)
        except (OSError, InputError):
            logger.warning(
                f"The cache {file.parent} cannot be written, so the model will be converted at "
                "each start. Set VREID_CACHE to a folder that can be."
            )


def _drop_oldest(newest: Path) -> None:
    others = [file for file in newest.parent.glob(f"{'?' * 32}.engine") if file != newest]
    total = newest.stat().st_size
    for file in sorted(others, key=lambda file: -file.stat().st_mtime):
        total += file.stat().st_size
        if total > MAX_CACHE_BYTES:
            file.unlink(missing_ok=True)

"""What differs when a batch is split over devices or machines."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_vreid.errors import InputError


@dataclass(frozen=True)
class Replicas:
    """`count` devices, in `workers` processes, of which this one is number `rank`."""

    distribution: Any = None
    count: int = 1
    workers: int = 1
    rank: int = 0

    @classmethod
    def of(cls, distribution: Any) -> "Replicas":
        """Takes a strategy or a distribution or, given None, the one that is in force."""
        if keras.backend.backend() == "jax":
            import jax

            given = distribution or keras.distribution.distribution()
            if isinstance(given, keras.distribution.DataParallel):
                own = keras.distribution.DataParallel(given.device_mesh, auto_shard_dataset=False)
                return cls(
                    own, own.device_mesh.devices.size, jax.process_count(), jax.process_index()
                )
        else:
            import tensorflow as tf

            given = distribution or (
                tf.distribute.get_strategy() if tf.distribute.has_strategy() else None
            )
            if isinstance(given, tf.distribute.MirroredStrategy):
                return cls(given, given.num_replicas_in_sync)
        if given is not None:
            raise InputError(
                "`distribution` must be a MirroredStrategy on TensorFlow, "
                "or a DataParallel on JAX. "
                f"Received {type(given).__name__} on {keras.backend.backend()}."
            )
        return cls()

    @property
    def is_mirrored(self) -> bool:
        return self.count > 1 and keras.backend.backend() == "tensorflow"

    def scope(self) -> AbstractContextManager[Any]:
        return nullcontext() if self.distribution is None else self.distribution.scope()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Lifts Keras's distribution, under which every `predict` would need every worker."""
        previous = keras.distribution.distribution()
        keras.distribution.set_distribution(None)
        try:
            yield
        finally:
            keras.distribution.set_distribution(previous)

    def share(self, size: int, in_pairs: bool) -> Callable[[int], Any]:
        """Returns what picks this worker's rows of a batch. Both sides of a pair stay together."""
        sides = 1 + in_pairs
        if size % (sides * self.count):
            raise InputError(
                f"A batch of {size // sides} {'pairs' if in_pairs else 'images'} does not divide "
                f"among {self.count} replicas. Change `batches.size`. "
                "With few vehicles, a batch holds them all."
            )
        return lambda rows: np.arange(rows).reshape(sides, self.workers, -1)[:, self.rank].ravel()

    def run_folder(self, out: Path) -> AbstractContextManager[Path]:
        """Only worker 0 writes the run. The others keep theirs in a folder that is then removed."""
        return _scratch() if self.rank else nullcontext(out)

    def require_agreement(self, describe: Callable[[], str]) -> None:
        if self.workers > 1:
            from jax.experimental.multihost_utils import process_allgather

            own = np.frombuffer(hashlib.sha256(describe().encode()).digest(), np.uint8)
            if (process_allgather(own) != own).any():
                raise InputError(
                    "The workers differ in their recipe, data or starting weights. "
                    "Give all the same."
                )

    def copy_from_chief(self, file: Path) -> None:
        """Gives every worker a copy of worker 0's file, so that resuming needs no shared disk."""
        if self.workers > 1:
            from jax.experimental.multihost_utils import broadcast_one_to_all

            content = file.read_bytes() if file.exists() else b""
            if size := int(broadcast_one_to_all(np.int32(len(content)))):
                received = broadcast_one_to_all(np.frombuffer(content.ljust(size), np.uint8))
                if self.rank:
                    file.write_bytes(np.asarray(received, np.uint8).tobytes())


ONE_DEVICE = Replicas()


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)

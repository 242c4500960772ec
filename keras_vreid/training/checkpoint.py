"""One file that holds all that a killed run needs to go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from keras_vreid.atomic import atomic_file
from keras_vreid.errors import InputError


@dataclass
class Checkpoint:
    """The state after the last finished epoch.

    Attributes:
        file: Where it is stored.
        kept: The weights that the run would end with now.
        kept_epoch: The epoch that they are from. 0 is the starting model.
        kept_score: Their validation mAP.
        history: The logs of each finished epoch.
    """

    file: Path
    kept: list[Any]
    kept_epoch: int = 0
    kept_score: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)

    def save(self, model: keras.Model) -> None:
        groups = {"state": map(keras.ops.convert_to_numpy, _state(model)), "kept": self.kept}
        tensors = {
            f"{group}/{number}": np.array(value, order="C")
            for group, values in groups.items()
            for number, value in enumerate(values)
        }
        progress = json.dumps([self.kept_epoch, self.kept_score, self.history])
        with atomic_file(self.file) as staging:
            save_file(tensors, staging, {"progress": progress})

    def read_progress(self) -> None:
        """Loads the history and the kept weights."""
        with self._opened() as stored:
            self.kept = [stored.get_tensor(f"kept/{n}") for n in range(len(self.kept))]
            progress = json.loads(stored.metadata()["progress"])
        self.kept_epoch, self.kept_score, self.history = progress

    def restore(self, model: keras.Model) -> None:
        """Loads the weights, and the optimizer with its place in the schedule."""
        with self._opened() as stored:
            for number, variable in enumerate(_state(model)):
                variable.assign(stored.get_tensor(f"state/{number}"))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with safe_open(self.file, "np") as stored:
                yield stored
        except (SafetensorError, ValueError, KeyError) as error:
            raise InputError(
                f"{self.file} cannot be resumed from ({error}). Delete it to start again."
            ) from error


def _state(model: keras.Model) -> list[Any]:
    # Unlike `weights`, these also hold the dropout layers' random state.
    return [*model.trainable_variables, *model.non_trainable_variables, *model.optimizer.variables]

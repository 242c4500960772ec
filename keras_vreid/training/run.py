"""A run's folder, and the result of a run."""

import csv
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import keras
from filelock import FileLock, Timeout

from keras_vreid.atomic import atomic_file, require_unused
from keras_vreid.errors import InputError
from keras_vreid.formats import JsonFormat
from keras_vreid.matching.scores import Scores
from keras_vreid.training.recipe import Recipe, recipe_of_run
from keras_vreid.zoo.presets import RUN_FILE, RUN_MODEL_FOLDER

PREVIEW_FILE = "preview.png"
_RECIPE_FILE = "recipe.toml"
_CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Run:
    """A finished run. It stands for its folder, so it works wherever a model's path does.

    Attributes:
        folder: Where the run is stored.
        model: The trained Keras model.
        before: The starting model's validation scores, if there was validation data.
        after: The kept model's.
        kept_epochs: For each network, the epoch whose weights were kept. 0 is the start.
        history: A row for each epoch of each network.
    """

    folder: Path
    model: keras.Model = field(repr=False)
    before: Scores | None
    after: Scores | None
    kept_epochs: dict[str, int]
    history: list[dict[str, Any]] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def to_dict(self) -> dict[str, Any]:
        """Returns the result as `vreid train --json` prints it."""
        before, after = (scores and scores.to_dict() for scores in (self.before, self.after))
        return {"before": before, "after": after, "kept_epochs": self.kept_epochs}


@dataclass(frozen=True)
class RunRecord:
    """The contents of `run.json`. `start` is the starting model's fingerprint."""

    status: Literal["running", "finished", "diverged"]
    seed: int = 0
    data_fingerprint: str = ""
    start: str = ""
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    kept_epochs: dict[str, int] = field(default_factory=dict)


RUN_JSON = JsonFormat(RunRecord, "a run's record")


class RunFolder:
    """Starts a run in an unused folder, or resumes the same unfinished run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = self._read_record()

    def _read_record(self) -> RunRecord:
        if not (self.folder / RUN_FILE).is_file():
            require_unused(self.folder, but=PREVIEW_FILE)
            return RunRecord("running")
        record = RUN_JSON.read(self.folder / RUN_FILE)
        if record.status != "running":
            raise InputError(
                f"{self.folder} already holds a run that has ended. Choose another folder. "
                f"To train that model further, start from it with --model {self.folder}"
            )
        return record

    @contextmanager
    def open(self, recipe: Recipe, data_fingerprint: str, start: str) -> Iterator[None]:
        """Claims the folder for a run of this recipe, data and starting model."""
        self.record = self._read_record()
        if not (self.folder / RUN_FILE).is_file():
            self.update()
        (self.folder / _CHECKPOINTS).mkdir(exist_ok=True)
        try:
            lock = FileLock(self.folder / _CHECKPOINTS / "lock", timeout=0).acquire()
        except Timeout as error:
            raise InputError(f"Another process is training in {self.folder}.") from error
        with lock:
            self.record = self._read_record()
            # Until its first epoch ends, a run has nothing to lose, and may start differently.
            if self.checkpoint(0).exists():
                self._require_same(recipe, data_fingerprint, start)
            self.update(seed=recipe.seed, data_fingerprint=data_fingerprint, start=start)
            with atomic_file(self.folder / _RECIPE_FILE) as staging:
                staging.write_bytes(recipe.to_toml().encode())
            # A run killed while it was ending may have left this.
            shutil.rmtree(self.folder / RUN_MODEL_FOLDER, ignore_errors=True)
            yield
        shutil.rmtree(self.folder / _CHECKPOINTS)

    def _require_same(self, recipe: Recipe, data_fingerprint: str, start: str) -> None:
        # The start goes by its weights, not its name: an alias may have moved since.
        earlier = recipe_of_run(self.folder / _RECIPE_FILE, recipe.model.start)
        is_same = {
            "recipe": earlier == recipe,
            "data": self.record.data_fingerprint == data_fingerprint,
            "starting model": self.record.start == start,
        }
        if changed := [name for name, same in is_same.items() if not same]:
            raise InputError(
                f"{self.folder} holds an unfinished run with a different {' and '.join(changed)}. "
                "Repeat its command to resume it, or choose another folder."
            )

    def checkpoint(self, number: int) -> Path:
        return self.folder / _CHECKPOINTS / f"{number}.safetensors"

    def update(self, **facts: Any) -> None:
        self.record = replace(self.record, **facts)
        with atomic_file(self.folder / RUN_FILE) as staging:
            staging.write_bytes(RUN_JSON.encode(self.record, indent=2))

    def write_history(self, history: list[dict[str, Any]]) -> None:
        columns = dict.fromkeys(["network", "epoch", *(name for row in history for name in row)])
        with (
            atomic_file(self.folder / "history.csv") as staging,
            staging.open("w", newline="", encoding="utf-8") as stream,
        ):
            writer = csv.DictWriter(stream, list(columns))
            writer.writeheader()
            writer.writerows(history)

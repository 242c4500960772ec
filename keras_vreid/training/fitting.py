"""Trains one network by a recipe, through `model.fit`."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.matching.scores import Scores
from keras_vreid.models.contract import preprocessing_of
from keras_vreid.models.parts import trunk_layers
from keras_vreid.models.siamese import is_siamese, verification_head
from keras_vreid.progress import progress_bar
from keras_vreid.training.assembly import compile_by_recipe, recipe_batches, training_model
from keras_vreid.training.callbacks import RetrievalScores
from keras_vreid.training.checkpoint import Checkpoint
from keras_vreid.training.hardware import training_copy
from keras_vreid.training.optimizers import optimizer_settings, rate_of, set_rate
from keras_vreid.training.recipe import OptimizerSettings, Recipe
from keras_vreid.training.replicas import ONE_DEVICE, Replicas
from keras_vreid.training.splitting import TrainingData

Logs = dict[str, Any]

_COLLAPSED_SPREAD = 1e-4
_STEPS_TO_TIME = 3

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    """How one network's training ended. `failure` says why it stopped early, if it did."""

    history: list[Logs]
    kept_epoch: int
    verification: keras.Model | None
    failure: str | None


class _Diverged(Exception):
    pass


def fit_network(
    network: keras.Model,
    data: TrainingData,
    recipe: Recipe,
    precision: str,
    checkpoint_file: Path,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    networks_left: int = 1,
    replicas: Replicas = ONE_DEVICE,
) -> Outcome:
    """Trains `network` in place, resuming from `checkpoint_file` if it exists.

    The network ends with the weights that the recipe keeps, which are always finite.
    """
    batches = recipe_batches(data.train, preprocessing_of(network), recipe)
    batches.share = replicas.share(batches.size, in_pairs=bool(recipe.loss.verification))
    optimizer = optimizer_settings(recipe, network)
    steps, frozen_epochs = batches.sampler.steps, min(optimizer.freeze_epochs, recipe.epochs)
    with replicas.scope():
        working = training_copy(network, precision, synchronized=replicas.is_mirrored)
        model = training_model(working, data.vehicles, steps * recipe.epochs, recipe)
    trunk = [layer for layer in trunk_layers(working) if layer.trainable] if frozen_epochs else []

    def begin_phase(frozen: bool) -> None:
        # An optimizer serves a fixed set of weights, so each phase has its own.
        for layer in trunk:
            layer.trainable = not frozen
        if not model.trainable_weights:
            raise InputError(
                "The model has no weights to train. Lower `optimizer.freeze_epochs`, add a "
                "classification loss, or make some layers trainable."
            )
        with replicas.scope():
            first_step = 0 if frozen else frozen_epochs * steps
            total = steps * recipe.epochs
            compile_by_recipe(model, working, data.vehicles, total, recipe, first_step)
            model.optimizer.build(model.trainable_variables)

    scorer = None
    if data.val is not None:
        scorer = (
            _LocalScores(data.val, working, training_copy(network, precision), replicas)
            if replicas.count > 1
            else RetrievalScores(data.val, working)
        )

    checkpoint = Checkpoint(checkpoint_file, kept=model.get_weights())
    replicas.copy_from_chief(checkpoint_file)
    if checkpoint_file.exists():
        checkpoint.read_progress()
    is_frozen = max(1, len(checkpoint.history)) <= frozen_epochs
    begin_phase(is_frozen)
    if checkpoint.history:
        checkpoint.restore(model)
        logger.info(f"Resuming {network.name} after epoch {len(checkpoint.history)}.")
    elif scorer is not None and recipe.validation.keep == "best":
        checkpoint.kept_score = scorer.score().mAP

    # Under a strategy, Keras first draws from the dataset to build the model, which is no epoch.
    rewind = keras.callbacks.LambdaCallback(lambda epoch, _: setattr(batches, "epoch", epoch))
    ours = [rewind, _Guard(recipe), *([scorer] if scorer else [])]
    ours += [_Keeper(checkpoint, recipe), _Reporter(network.name, recipe.epochs, networks_left)]

    def follow_plateau(*_: Any) -> None:
        rate = plateau_rate(optimizer, [epoch["loss"] for epoch in checkpoint.history])
        set_rate(model.optimizer, rate, optimizer.trunk_factor)

    if optimizer.schedule == "plateau":
        ours.append(keras.callbacks.LambdaCallback(on_epoch_begin=follow_plateau))

    def fit_until(last_epoch: int) -> None:
        batches.epoch = len(checkpoint.history)
        if batches.epoch < last_epoch:
            dataset = batches.dataset()
            with replicas.scope():
                model.fit(
                    dataset,
                    initial_epoch=batches.epoch,
                    epochs=last_epoch,
                    callbacks=[*ours, *callbacks],
                    shuffle=False,
                    verbose=0,
                )

    failure = None
    try:
        fit_until(frozen_epochs if is_frozen else recipe.epochs)
        # A callback may have stopped the first phase early, which ends the run.
        if is_frozen and len(checkpoint.history) == frozen_epochs < recipe.epochs:
            begin_phase(frozen=False)
            fit_until(recipe.epochs)
    except _Diverged as error:
        failure = str(error)
    model.set_weights(checkpoint.kept)
    network.set_weights(working.get_weights())
    verification = verification_head(model) if is_siamese(model) else None
    return Outcome(checkpoint.history, checkpoint.kept_epoch, verification, failure)


def plateau_rate(spec: OptimizerSettings, losses: list[float]) -> float:
    """Returns the rate after these epochs: a tenth, for good, once the loss has converged.

    A loss that has not yet halved is slow to start, not converged. This reads only the history,
    so a resumed run follows the same schedule.
    """
    lowest, stalled = math.inf, 0
    for loss in losses:
        lowest, stalled = (loss, 0) if loss < 0.99 * lowest else (lowest, stalled + 1)
        if stalled >= spec.patience and lowest < losses[0] / 2:
            return spec.learning_rate / 10
    return spec.learning_rate


class _LocalScores(RetrievalScores):
    """Scores a copy on one device. Each worker does, so that all keep the same epoch."""

    def __init__(
        self, data: Sightings, trained: keras.Model, copy: keras.Model, replicas: Replicas
    ) -> None:
        super().__init__(data, copy)
        self._pair, self._replicas = (trained, copy), replicas

    def score(self) -> Scores:
        trained, copy = self._pair
        with self._replicas.alone():
            copy.set_weights(trained.get_weights())
            return super().score()


class _Guard(keras.callbacks.Callback):
    """Stops a run that has gone wrong, before its weights are scored or kept."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self._cause = (
            f"The likely cause is too high a learning rate ({recipe.optimizer.learning_rate:g})"
        )
        self._epoch = 0
        self._is_finite = True

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._epoch = epoch + 1

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        # Keras may call this from another thread, so the error is raised at the epoch's end.
        if not math.isfinite(logs["loss"]):
            self._is_finite, self.model.stop_training = False, True

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if not (self._is_finite and all(np.isfinite(w).all() for w in self.model.get_weights())):
            raise _Diverged(
                f"The loss or the weights became NaN or infinite in epoch {self._epoch}. "
                f'{self._cause}, or a layer that needs `precision = "float32"`.'
            )
        if logs["embedding_spread"] < _COLLAPSED_SPREAD:
            raise _Diverged(
                f"The embeddings collapsed in epoch {self._epoch}: every image gets the same one. "
                f"{self._cause}, a triplet loss on its own, or images that are all alike."
            )


class _Keeper(keras.callbacks.Callback):
    """Records each epoch, keeps the weights that the recipe wants, and saves the checkpoint."""

    def __init__(self, checkpoint: Checkpoint, recipe: Recipe) -> None:
        super().__init__()
        self._checkpoint, self._keep_last = checkpoint, recipe.validation.keep == "last"

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._began = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        state, score = self._checkpoint, logs.get("val_mAP", 0.0)
        # The starting model must be beaten. Between trained epochs, a tie goes to the later one.
        if (
            self._keep_last
            or score > state.kept_score
            or (state.kept_epoch and score == state.kept_score)
        ):
            state.kept, state.kept_epoch = self.model.get_weights(), epoch + 1
            state.kept_score = score
        row = {"epoch": epoch + 1, **{name: float(value) for name, value in logs.items()}}
        row["learning_rate"] = rate_of(self.model.optimizer)
        state.history.append(row | {"seconds": round(time.perf_counter() - self._began, 2)})
        state.save(self.model)


class _Reporter(keras.callbacks.Callback):
    """Announces the estimated time, and shows a bar and a line for each epoch."""

    def __init__(self, name: str, epochs: int, networks_left: int) -> None:
        super().__init__()
        self._name, self._epochs, self._networks_left = name, epochs, networks_left
        self._step_starts: list[float] = []
        self._announced = False

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._epoch = epoch
        self._bar = progress_bar(self.params["steps"], f"Epoch {epoch + 1}", "step")

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        self._bar.update()
        if self._announced:
            return
        self._step_starts.append(time.perf_counter())
        steps, epochs = self.params["steps"], self._epochs
        left = (epochs - self._epoch) * steps - batch + (self._networks_left - 1) * epochs * steps
        if len(self._step_starts) > _STEPS_TO_TIME + 1 or left == 1:
            # The first step also traces the model, so it says nothing about the rest.
            durations = np.diff(self._step_starts[1:])
            seconds = left * np.median(durations) if len(durations) else 0
            logger.info(f"Estimated time: {_duration(seconds)}.")
            self._announced = True

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._bar.close()
        line = f"{self._name}, epoch {epoch + 1}/{self._epochs}: loss {logs['loss']:.3f}"
        if "val_mAP" in logs:
            line += f", mAP {100 * logs['val_mAP']:.1f}, rank-1 {100 * logs['val_rank1']:.1f}"
        logger.info(line)


def _duration(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"

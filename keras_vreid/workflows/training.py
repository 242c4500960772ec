"""`vreid train`: from labelled sightings to a run folder."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.errors import TrainingError
from keras_vreid.internals import all_layers
from keras_vreid.matching.scores import Scores
from keras_vreid.messages import messages_shown
from keras_vreid.models.contract import preprocessing_of
from keras_vreid.models.copying import in_float32
from keras_vreid.models.qd_dlf import separate_networks
from keras_vreid.models.siamese import (
    Siamese,
    embedding_network,
    is_siamese,
    verification_head,
)
from keras_vreid.reports.plots import plot_history
from keras_vreid.reports.sheets import write_sheet
from keras_vreid.training.assembly import recipe_batches
from keras_vreid.training.callbacks import RetrievalScores
from keras_vreid.training.fitting import Outcome, fit_network
from keras_vreid.training.hardware import device_name, fastest_precision
from keras_vreid.training.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from keras_vreid.training.replicas import Replicas
from keras_vreid.training.run import PREVIEW_FILE, Run, RunFolder
from keras_vreid.training.splitting import TrainingData, prepare
from keras_vreid.training.starting import check_start, starting_model
from keras_vreid.training.whitening import whitened
from keras_vreid.zoo.fingerprint import fingerprint
from keras_vreid.zoo.presets import RUN_MODEL_FOLDER, ModelName
from keras_vreid.zoo.storage import save_model

_PREVIEW_TILES = 128

logger = logging.getLogger(__name__)


@messages_shown()
def train(
    model: keras.Model | ModelName | None,
    sightings: Data,
    recipe: RecipeSource = DEFAULT_RECIPE,
    *,
    out: str | os.PathLike[str],
    epochs: int | None = None,
    seed: int | None = None,
    skip_bad: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    distribution: Any = None,
) -> Run:
    """Trains any embedding model by a recipe. The same call resumes a run that was killed.

    Args:
        model: A Keras model, which is trained in place; anything that `from_preset` loads; or
            None for the model that the recipe names. A recipe's whitening is only in `Run.model`.
        sightings: Labelled data.
        recipe: A recipe's name, a TOML file, or a dictionary of changes to `finetune`.
        out: The run's folder, which then works wherever a model does.
        epochs: Replaces the recipe's.
        seed: Replaces the recipe's.
        skip_bad: Lists unreadable images and goes on without them.
        callbacks: More callbacks for `model.fit`.
        distribution: A `tf.distribute.MirroredStrategy` or, on JAX, a
            `keras.distribution.DataParallel`. The default is the one in whose scope this is called.

    Returns:
        The run, with the trained model and its scores before and after.

    Raises:
        TrainingError: The run diverged. `out` then holds the last good weights.

    Example:
        ```py
        run = vreid.train("fast", "crops.csv", out="my-cameras")
        embedder = vreid.Embedder(run)
        ```
    """
    replicas = Replicas.of(distribution)
    with replicas.alone(), replicas.run_folder(Path(out)) as own, ExitStack() as claim:
        folder = RunFolder(own)
        recipe, data, given, network = _set_up(
            model, sightings, recipe, skip_bad, epochs=epochs, seed=seed
        )
        # A model made in the caller's script has other random weights each time that it runs.
        start = fingerprint(network, weights=given is not model)
        claim.enter_context(folder.open(recipe, data.fingerprint, start))
        replicas.require_agreement(lambda: f"{recipe} {data.fingerprint} {fingerprint(network)}")
        run, outcomes = _train_networks(network, data, recipe, folder, callbacks, replicas)
        result = run.to_dict()
        about = {"recipe": asdict(recipe), "data_fingerprint": data.fingerprint, **result}
        stored = _with_verification(given, outcomes, run)
        save_model(stored, folder.folder / RUN_MODEL_FOLDER, about=about)
        folder.write_history(run.history)
        plot_history(run.history, folder.folder / "history.png")
        failure = outcomes[-1].failure
        folder.update(status="diverged" if failure else "finished", **result)
    if failure:
        raise TrainingError(f"{failure}\n{out} holds the last good weights.")
    return replace(run, model=given if run.model is network else run.model, folder=Path(out))


def preview_batch(
    model: keras.Model | ModelName | None,
    sightings: Data,
    recipe: RecipeSource = DEFAULT_RECIPE,
    *,
    out: str | os.PathLike[str],
    seed: int | None = None,
    skip_bad: bool = False,
) -> Path:
    """Draws the first augmented batch that `train` would fit, and trains nothing.

    Args:
        model: As for `train`.
        sightings: Labelled data.
        recipe: As for `train`.
        out: The run's folder, in which `preview.png` is written.
        seed: Replaces the recipe's.
        skip_bad: Lists unreadable images and goes on without them.

    Returns:
        The picture's path.
    """
    recipe, data, _, network = _set_up(model, sightings, recipe, skip_bad, seed=seed)
    batches = recipe_batches(data.train, preprocessing_of(network), recipe)
    rows, chance = next(batches.plan())
    images = np.concatenate(
        keras.tree.flatten(batches.finish(*batches.source.load(rows), chance)[0])
    )
    if recipe.batches.kind == "pairs":
        images = np.stack(np.split(images, 2), axis=1).reshape(images.shape)
    write_sheet(list(images[:_PREVIEW_TILES]), Path(out) / PREVIEW_FILE, columns=8)
    return Path(out) / PREVIEW_FILE


def _set_up(
    model: keras.Model | ModelName | None,
    sightings: Data,
    source: RecipeSource,
    skip_bad: bool,
    **changes: int | None,
) -> tuple[Recipe, TrainingData, keras.Model, keras.Model]:
    """Returns the recipe, the data, the starting model, and the embedding model within that."""
    recipe = load_recipe(source, **{key: v for key, v in changes.items() if v is not None})
    if isinstance(model, str | os.PathLike):
        recipe, model = load_recipe(recipe, model={"start": os.fspath(model)}), None
    data = prepare(read_sightings(sightings), recipe, skip_bad=skip_bad)
    keras.utils.set_random_seed(recipe.seed)
    given = starting_model(recipe.model) if model is None else model
    network = embedding_network(given)
    check_start(network, recipe, is_users_own=model is not None)
    if any(isinstance(layer, keras.layers.Lambda) for layer in all_layers(network)):
        logger.warning(
            "The model has a Lambda layer. It trains in place, but its run will not load, since "
            "loading never runs code. Call `keras.ops` directly, or write a layer class."
        )
    return recipe, data, given, network


def _train_networks(
    model: keras.Model,
    data: TrainingData,
    recipe: Recipe,
    folder: RunFolder,
    callbacks: Sequence[keras.callbacks.Callback],
    replicas: Replicas,
) -> tuple[Run, list[Outcome]]:
    """Trains the model or, as QD-DLF does, each of the networks that it joins."""
    precision = fastest_precision() if recipe.precision == "auto" else recipe.precision
    devices = device_name() if replicas.count == 1 else f"{replicas.count} replicas"
    logger.info(
        f"Training on {devices} in {precision}: {len(data.train)} images of "
        f"{data.vehicles} vehicles, and {len(data.val or ())} images for validation."
    )

    def score(model: keras.Model) -> Scores | None:
        return None if data.val is None else RetrievalScores(data.val, in_float32(model)).score()

    start, before = model.get_weights(), score(model)
    if before:
        logger.info(f"Before: mAP {100 * before.mAP:.1f}, rank-1 {100 * before.cmc[0]:.1f}")
        if before.mAP == 1 and recipe.validation.keep == "best":
            logger.info(
                'No epoch can beat that. Validate on more vehicles, or set `keep = "last"`.'
            )
    networks = [model] if recipe.loss.verification else separate_networks(model) or [model]
    outcomes: list[Outcome] = []
    history, kept = [], {}
    for number, network in enumerate(networks):
        own = replace(recipe, seed=recipe.seed + number)
        checkpoint, left = folder.checkpoint(number), len(networks) - number
        outcomes.append(
            fit_network(network, data, own, precision, checkpoint, callbacks, left, replicas)
        )
        history += [{"network": network.name, **row} for row in outcomes[-1].history]
        kept[network.name] = outcomes[-1].kept_epoch
        if outcomes[-1].failure:
            break
    trained = _finished(model, start, data, recipe) if any(kept.values()) else model
    after = score(trained)
    # Epochs were compared a network at a time, in the training precision. This check decides.
    if recipe.validation.keep == "best" and before and after and after.mAP <= before.mAP:
        model.set_weights(start)
        trained, after, kept = model, before, dict.fromkeys(kept, 0)
    return Run(folder.folder, trained, before, after, kept, history), outcomes


def _finished(
    model: keras.Model, start: list[Any], data: TrainingData, recipe: Recipe
) -> keras.Model:
    """Averages the weights with the starting ones, in place, and adds the whitening."""
    if share := recipe.finish.start_share:
        pairs = zip(start, model.get_weights(), strict=True)
        model.set_weights([share * before + (1 - share) * after for before, after in pairs])
    if not recipe.finish.whitening:
        return model
    # An occlusion is no difference between views, and would only add noise to the fit.
    unoccluded = load_recipe(recipe, augment={"occlusion": 0})
    batches = recipe_batches(data.train, preprocessing_of(model), unoccluded)
    return whitened(model, batches, recipe.finish.whitening)


def _with_verification(given: keras.Model, outcomes: list[Outcome], run: Run) -> keras.Model:
    """Returns what to store: the network, in a Siamese model if its head was trained with it."""
    trained = outcomes[0].verification
    if trained is None or not any(run.kept_epochs.values()):
        return run.model
    siamese = given if is_siamese(given) else Siamese(2, given)
    verification_head(siamese).set_weights(trained.get_weights())
    return siamese

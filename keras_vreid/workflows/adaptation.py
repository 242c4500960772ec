"""`vreid adapt`: fits a model to a site's cameras, without labels."""

import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from keras_vreid.atomic import atomic_folder, require_unused
from keras_vreid.data.labels import as_labels
from keras_vreid.data.reading import Data, read_input
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError
from keras_vreid.inference.embedder import Embedder
from keras_vreid.layers.site_correction import SiteCorrection
from keras_vreid.matching.site_fit import SiteFit, fit_site
from keras_vreid.messages import messages_shown
from keras_vreid.models.copying import with_precision
from keras_vreid.models.siamese import embedding_network
from keras_vreid.traffic.linking import link_sightings
from keras_vreid.workflows.quantization import carry_over
from keras_vreid.workflows.training import train
from keras_vreid.zoo.presets import ModelName, from_preset
from keras_vreid.zoo.storage import save_model

MOST_CROPS = 20_000

_FEWEST_CROPS, _FEWEST_TO_TRAIN, _LINK_PRECISION = 16, 32, 0.95
_RECIPE = {"optimizer": {"learning_rate": 2e-4}, "validation": {"keep": "last", "hold_out": 0}}
# The share of fine-tuning's change that is kept, so that the network forgets less.
_KEPT_CHANGE = 0.4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` wrote. It stands for its folder, so it works wherever a model's path does."""

    folder: Path
    fingerprint: str
    images: int
    cameras: int
    matches: int

    def __fspath__(self) -> str:
        return str(self.folder)


@messages_shown()
def adapt(
    data: Data,
    out: str | os.PathLike[str],
    model: ModelName | keras.Model = "default",
    *,
    epochs: int = 0,
    skip_bad: bool = False,
) -> Adaptation:
    """Writes the model followed by its fit to these cameras. It never reads `vehicle`.

    Args:
        data: Crops with cameras and, if there are any, times and tracks. Up to 20,000 are used.
        out: A new folder.
        model: Anything that `from_preset` loads, or a Keras model, which is left as it is.
        epochs: First fine-tunes on the confident matches for this long.
        skip_bad: Logs unreadable images and goes on without them.
    """
    require_unused(Path(out))
    if epochs < 0:
        raise InputError(f"`epochs` must be 0 or more. Received {epochs}.")
    sightings = _usable(read_input(data, skip_bad=skip_bad))
    is_stored = not isinstance(model, keras.Model)
    network = embedding_network(from_preset(model) if is_stored else model)
    start = Embedder(model if is_stored else network)
    sightings, vectors = start.embed_sightings(sightings, skip_bad=skip_bad)
    fit = fit_site(vectors, sightings)
    tuned = _fine_tuned(network, fit.apply(vectors), sightings, epochs) if epochs else None
    if tuned is not None:
        network, fit = tuned, fit_site(Embedder(tuned).embed(sightings), sightings)
    if fit.is_identity:
        logger.info(fit.summary())
    about = {
        "adapted_from": start.fingerprint,
        "epochs": 0 if tuned is None else epochs,
        "images": len(sightings),
        "matches": fit.matches,
    }
    with atomic_folder(out) as staging:
        card = save_model(_followed_by(network, fit), staging, about=about)
        if is_stored and tuned is None:
            carry_over(model, staging)
    return Adaptation(Path(out), card.fingerprint, len(sightings), fit.cameras, fit.matches)


def _usable(data: Sightings) -> Sightings:
    """Returns the rows that have a camera, without labels."""
    if data.camera is None:
        raise InputError(f"{data.source} has no `camera` column, which adapting needs.")
    sightings = data[data.camera != ""]
    sightings.vehicle = sightings.split = None
    if len(sightings) < _FEWEST_CROPS:
        raise InputError(
            f"{data.source} has {len(sightings)} crop(s) with a camera, "
            f"and adapting needs {_FEWEST_CROPS}."
        )
    if sightings.time is None:
        rows = np.random.default_rng(0).permutation(len(sightings))
    else:
        # One span of time keeps a vehicle's sightings together, which a sample would not.
        rows = np.argsort(-sightings.time, kind="stable")
    return sightings[np.sort(rows[:MOST_CROPS])]


def _followed_by(network: keras.Model, fit: SiteFit) -> keras.Model:
    if fit.is_identity:
        return network
    # The number keeps the name unique in a model that is adapted again.
    name = f"site_correction_{len(network.layers)}"
    layer = SiteCorrection.from_fit(fit, name=name, dtype="float32")
    return keras.Model(network.inputs[0], layer(network.outputs[0]), name=network.name)


def _fine_tuned(
    network: keras.Model, vectors: Vectors, sightings: Sightings, epochs: int
) -> keras.Model | None:
    """Trains a copy on the vehicles that linking finds in several tracks, if there are enough."""
    labelled = sightings[:]
    if labelled.time is not None and np.isnan(labelled.time).any():
        labelled.time = None
    linking = link_sightings(vectors, labelled, precision=_LINK_PRECISION)
    is_matched = np.bincount(linking.of_track) > 1
    if is_matched.sum() < _FEWEST_TO_TRAIN:
        logger.info(
            f"Only {is_matched.sum()} vehicles match with confidence: too few to fine-tune on."
        )
        return None
    labelled.vehicle = as_labels(linking.vehicles)
    tuned = with_precision(network, "float32")
    with tempfile.TemporaryDirectory() as folder:
        train(tuned, labelled[is_matched[linking.vehicles]], _RECIPE, out=folder, epochs=epochs)
    for weight, before in zip(tuned.weights, network.get_weights(), strict=True):
        weight.assign(before + _KEPT_CHANGE * (weight - before))
    return tuned

"""`vreid adapt`: fits a model to a site's cameras, without labels."""

import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_vreid.atomic import require_unused
from keras_vreid.data.images import Resampling, Size, read_row, read_stretched, stretch
from keras_vreid.data.joining import join_sightings
from keras_vreid.data.labels import as_labels, label_codes
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import ImageError, InputError
from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.engine import Batch
from keras_vreid.layers.familiarity import thumbnails
from keras_vreid.matching.fusion import make_tracks
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.nuisance import Nuisance, find_nuisance
from keras_vreid.matching.pairing import pair_tracks
from keras_vreid.messages import messages_shown
from keras_vreid.models.contract import embedding_shapes, resampling_of, with_precision
from keras_vreid.models.siamese import embedding_network
from keras_vreid.simulation import simulate
from keras_vreid.threads import in_order
from keras_vreid.traffic.linking import link_sightings
from keras_vreid.training.adaptation import (
    familiarity_weights,
    refresh_statistics,
    without_nuisance,
)
from keras_vreid.workflows.training import train
from keras_vreid.zoo.fingerprint import fingerprint
from keras_vreid.zoo.presets import ModelName, from_preset
from keras_vreid.zoo.storage import save_model

MOST_CROPS = 20_000

_PIXELS_FOR_STATISTICS, _FEWEST_CROPS = 128**3, 16
_CONFIDENT, _FEWEST_MATCHES, _FEWEST_TO_TRAIN = 0.8, 5, 32
_RECIPE = {"optimizer": {"learning_rate": 2e-4}, "validation": {"keep": "last", "hold_out": 0}}
_CROPS_FOR_FAMILIARITY, _CROPS_AT_ONCE = 3072, 32
# The share of fine-tuning's change that is kept. The rest adds little gain, and most of the harm.
_KEPT_CHANGE = 0.4
_REHEARSAL: dict[str, Any] = {"cameras": 16, "viewpoint_spread": 180, "seed": 900}
_MOST_REHEARSED = 1000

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
    """Writes a copy of the model that suits these cameras. It never reads `vehicle`.

    Args:
        data: Crops with cameras and, if there are any, times. Up to 20,000 are used.
        out: A new folder.
        model: Anything that `from_preset` loads, or a Keras model, which is left as it is.
        epochs: Also fine-tunes on the confident matches for this long.
        skip_bad: Logs unreadable images and goes on without them.
    """
    require_unused(Path(out))
    if epochs < 0:
        raise InputError(f"`epochs` must be 0 or more. Received {epochs}.")
    sightings = _usable(read_sightings(data, complete=not skip_bad))
    given = model if isinstance(model, keras.Model) else from_preset(model)
    network = with_precision(embedding_network(given), "float32")
    about = {"adapted_from": fingerprint(network), "epochs": epochs}
    stretching = embedding_shapes(network)[0], resampling_of(network)
    refresh_statistics(network, _sample(sightings, *stretching))
    sightings, vectors = Embedder(network).embed_sightings(sightings, skip_bad=skip_bad)
    nuisance, matches = _nuisance(vectors, sightings)
    if (
        epochs
        and nuisance
        and _fine_tune(network, nuisance.remove_from(vectors), sightings, epochs)
    ):
        nuisance, matches = _nuisance(Embedder(network).embed(sightings), sightings)
    if nuisance is None:
        logger.info("Too few vehicles match between cameras, so only the statistics are refreshed.")
    else:
        network = without_nuisance(network, nuisance, _familiarity(sightings, *stretching))
    card = save_model(
        network, Path(out), about=about | {"images": len(sightings), "matches": matches}
    )
    cameras = len(set(sightings.columns()["camera"]))
    return Adaptation(Path(out), card.fingerprint, len(sightings), cameras, matches)


def _usable(data: Sightings) -> Sightings:
    """Returns the rows that have a camera, without labels, and with times only if all have one."""
    if data.camera is None:
        raise InputError(f"{data.source} has no `camera` column, which adapting needs.")
    sightings = data[data.camera != ""]
    sightings.vehicle = sightings.split = None
    if len(sightings) < _FEWEST_CROPS:
        raise InputError(
            f"{data.source} has {len(sightings)} crop(s) with a camera, "
            f"and adapting needs {_FEWEST_CROPS}."
        )
    if sightings.time is not None and np.isnan(sightings.time).any():
        logger.info("Some crops have no time, so times are not used.")
        sightings.time = None
    if sightings.time is None:
        rows = np.random.default_rng(0).permutation(len(sightings))
    else:
        # One stretch of time keeps a vehicle's sightings together, which a sample would not.
        rows = np.argsort(-sightings.time, kind="stable")
    return sightings[np.sort(rows[:MOST_CROPS])]


def _sample(sightings: Sightings, size: Size, resampling: Resampling) -> Batch:
    """Reads a batch for the statistics. Embedding reports any unreadable image."""
    images, wanted = [], max(_FEWEST_CROPS, _PIXELS_FOR_STATISTICS // (size[0] * size[1]))
    for row in np.random.default_rng(0).permutation(len(sightings)):
        try:
            images.append(stretch(read_row(sightings, row), size, resampling))
        except ImageError as error:
            failure = error
        if len(images) == wanted:
            break
    if not images:
        raise failure
    return np.stack(images)


def _familiarity(sightings: Sightings, size: Size, resampling: Resampling) -> list[Batch]:
    def read(part: Rows) -> Batch:
        images = read_stretched(sightings, part, size, resampling)
        return keras.ops.convert_to_numpy(thumbnails(images))

    rows = np.random.default_rng(0).permutation(len(sightings))[:_CROPS_FOR_FAMILIARITY]
    batches = in_order(read, np.array_split(rows, len(rows) // _CROPS_AT_ONCE + 1))
    cameras = label_codes(sightings.columns()["camera"][rows])
    return familiarity_weights(np.concatenate(list(batches)), cameras)


def _nuisance(vectors: Vectors, sightings: Sightings) -> tuple[Nuisance | None, int]:
    tracks = make_tracks(vectors, sightings, "default")
    cameras = label_codes(tracks.cameras)
    pairs = pair_tracks(tracks.vectors, cameras, None if sightings.time is None else tracks.starts)
    kept = (pairs.probability > _CONFIDENT) & (cameras[pairs.first] != cameras[pairs.second])
    if (count := int(kept.sum())) < _FEWEST_MATCHES:
        return None, count
    return find_nuisance(tracks.vectors, cameras, pairs.first[kept], pairs.second[kept]), count


def _fine_tune(network: keras.Model, vectors: Vectors, sightings: Sightings, epochs: int) -> bool:
    """Trains in place on the vehicles that linking finds in several tracks, if there are enough."""
    linking = link_sightings(vectors, sightings, precision=0.95)
    is_matched = np.bincount(linking.of_track) > 1
    if is_matched.sum() < _FEWEST_TO_TRAIN:
        logger.info(
            f"Only {is_matched.sum()} vehicles match with confidence: too few to fine-tune on."
        )
        return False
    labelled = sightings[:]
    labelled.vehicle = as_labels(linking.vehicles)
    start = network.get_weights()
    with tempfile.TemporaryDirectory() as folder:
        # As many daytime vehicles from every side keep the network from forgetting other sites.
        vehicles = min(int(is_matched.sum()), _MOST_REHEARSED)
        rehearsal = simulate(Path(folder, "site"), vehicles=vehicles, **_REHEARSAL)
        both = join_sightings([labelled[is_matched[linking.vehicles]], rehearsal])
        train(network, both, _RECIPE, out=Path(folder, "run"), epochs=epochs)
    for weight, before in zip(network.weights, start, strict=True):
        weight.assign(before + _KEPT_CHANGE * (weight - before))
    return True

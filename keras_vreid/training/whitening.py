"""A last, linear layer that shrinks whatever differs between views of one vehicle."""

import itertools

import keras
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import rows_by_code
from keras_vreid.inference.engines.keras_engine import KerasEngine
from keras_vreid.models.copying import in_float32
from keras_vreid.training.datasets import BatchStream

Floats = NDArray[np.floating]

# Several times the size of any embedding, which is what a covariance needs.
_MOST_IMAGES = 12_000


def whitened(network: keras.Model, batches: BatchStream, ridge: float) -> keras.Model:
    """Returns `network` followed by a whitening that is fitted on an epoch of its batches."""
    engine, drawn = KerasEngine(in_float32(network)), []
    for rows, chance in itertools.islice(batches.plan(), _MOST_IMAGES // batches.size + 1):
        images, labels = batches.source.load(rows)
        drawn.append((engine.run(batches.augmented(images, chance)), labels))
    embeddings, vehicles = map(np.concatenate, zip(*drawn, strict=True))
    mean, matrix = fit_whitening(embeddings, vehicles, ridge)
    layer = keras.layers.Dense(
        len(mean), trainable=False, dtype="float32", name=f"whitening_{len(network.layers)}"
    )
    model = keras.Model(network.inputs[0], layer(network.outputs[0]), name=network.name)
    layer.set_weights([matrix, -mean @ matrix])
    return model


def fit_whitening(
    embeddings: Floats, vehicles: NDArray[np.integer], ridge: float
) -> tuple[Floats, Floats]:
    """Returns the mean and the matrix that whiten the within-vehicle covariance.

    Each dimension is first standardized. `ridge` times the mean variance is added in every
    direction, so a large one changes little.
    """
    mean, scale = embeddings.mean(axis=0), embeddings.std(axis=0) + 1e-6
    residuals = (embeddings - mean).astype(np.float64) / scale
    for rows in rows_by_code(vehicles.astype(np.int64)).values():
        residuals[rows] -= residuals[rows].mean(axis=0)
    variances, directions = np.linalg.eigh(residuals.T @ residuals)
    factors = (1 + variances.clip(0) / (ridge * variances.mean() + 1e-12)) ** -0.5
    # A column for each direction, so that rounding by column keeps the small factors exact.
    return mean, directions * factors / scale[:, None]

"""Checks an engine against float32 Keras, on a few fixed images."""

import cv2
import numpy as np

from keras_vreid.data.images import Size, resize
from keras_vreid.inference.engine import Batch, Engine
from keras_vreid.threads import in_order

_PROBES = 4
_LOWEST_COSINE_IN_FLOAT32, _LOWEST_COSINE_IN_BFLOAT16 = 0.9999, 0.997


def probe_images(size: Size) -> Batch:
    """Draws blocks of colour on grey, with edges and grain, as vehicles on a road have."""
    rng = np.random.default_rng(0)
    images = []
    for _ in range(_PROBES):
        image = np.full((96, 96, 3), rng.uniform(70, 150), dtype=np.float32)
        for side in range(64, 4, -4):
            top, left = rng.integers(8, 89 - side, 2)
            colour = rng.uniform(0, 200) + rng.uniform(0, 55, 3)
            image[top : top + rng.integers(side // 3, side), left : left + side] = colour
        grainy = cv2.GaussianBlur(image, (0, 0), 0.7) + rng.normal(0, 3, image.shape)
        images.append(resize(np.clip(grainy, 0, 255), size))
    return np.stack(images)


def lowest_cosine(precision: str, asked: str, tolerance: float | None) -> float:
    """Returns what the probes must reach in a floating-point precision.

    A model's own tolerance holds unless it is stricter than usual and bfloat16 was asked for.
    """
    if precision == "float32":
        return _LOWEST_COSINE_IN_FLOAT32
    own = tolerance or _LOWEST_COSINE_IN_BFLOAT16
    return own if asked == "auto" else min(own, _LOWEST_COSINE_IN_BFLOAT16)


def agrees(engine: Engine, expected: Batch, lowest_cosine: float) -> bool:
    """Says whether the engine's embeddings of the probes have the right direction and length."""
    assert engine.preprocessing is not None
    images = probe_images(engine.preprocessing.size)
    actual = np.concatenate(list(in_order(engine.run, images[:, None])))
    if actual.shape != expected.shape:
        return False
    # For vectors of one length, this distance is what a given cosine allows.
    allowed = np.sqrt(2 - 2 * lowest_cosine)
    errors, lengths = (
        np.linalg.norm(vectors.astype(np.float64), axis=1)
        for vectors in (actual - expected, expected)
    )
    return bool((errors <= allowed * lengths).all())

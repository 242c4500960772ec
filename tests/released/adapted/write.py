"""Wrote this folder, when run with keras-vreid 0.3.0: a tiny model that `adapt` extended."""

import tempfile
from pathlib import Path

import cv2
import keras
import numpy as np

import keras_vreid as vreid

HERE, VEHICLES, SIDE = Path(__file__).parent, 150, 4

rng = np.random.default_rng(0)
keras.utils.set_random_seed(0)
inputs = keras.Input((SIDE, SIDE, 3))
flat = keras.layers.Flatten()(keras.layers.Rescaling(1 / 64, -2)(inputs))
start = keras.Model(inputs, keras.layers.BatchNormalization()(keras.layers.Dense(24)(flat)))
looks = rng.uniform(60, 190, (VEHICLES, SIDE, SIDE, 3))
crops = np.concatenate([looks + cast + rng.normal(0, 6, looks.shape) for cast in (-20, 20)])
with tempfile.TemporaryDirectory() as folder:
    files = [f"{folder}/{row}.png" for row in range(len(crops))]
    for file, crop in zip(files, crops, strict=True):
        cv2.imwrite(file, crop.astype(np.uint8))
    site = vreid.Sightings(files, camera=np.repeat(["a", "b"], VEHICLES))
    run = vreid.adapt(site, HERE / "model", start)

# Four crops like the site's, and four that its `Familiarity` layer does not recognize.
images = np.concatenate([crops[:4, ..., ::-1], rng.uniform(0, 25, (4, SIDE, SIDE, 3))])
images = images.astype(np.uint8)
embeddings = vreid.Embedder(run, engine="keras", precision="float32").embed(images)
np.savez(HERE / "recorded.npz", images=images, embeddings=embeddings, fingerprint=run.fingerprint)

"""Trains a run once: a finished one is reused, and a killed one resumes."""

import sys
from pathlib import Path

import keras_vreid as vreid
from keras_vreid.training import Recipe, load_recipe
from keras_vreid.training.run import RUN_JSON
from keras_vreid.training.splitting import prepare


def trained(data: Path, recipe: Recipe, out: Path) -> Path:
    record = RUN_JSON.read(out / "run.json") if (out / "run.json").exists() else None
    if record is None or record.status != "finished":
        vreid.train(None, data, recipe, out=out)
    elif (
        load_recipe(out / "recipe.toml") != recipe
        or record.data_fingerprint != prepare(vreid.read_sightings(data), recipe).fingerprint
    ):
        sys.exit(f"{out} was trained by another recipe or on other data. Choose another folder.")
    return out

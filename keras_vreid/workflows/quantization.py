"""`vreid quantize`: measures the ranges that int8 needs."""

import os
import shutil
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.hub import sha256_of
from keras_vreid.inference.engines.int8 import INT8_FILE, Int8Ranges
from keras_vreid.inference.engines.openvino_engine import measure_int8
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.zoo.card import Card
from keras_vreid.zoo.presets import ModelName, from_preset, locate
from keras_vreid.zoo.storage import save_model

_IMAGES = 128


def quantize(model: ModelName, data: Data, out: str | os.PathLike[str]) -> float:
    """Copies a model to a new folder, where it also runs with `precision="int8"`.

    It measures up to 128 of the crops, and returns their lowest cosine between int8 and float32.
    The fingerprint stays the same.
    """
    with atomic_folder(out) as staging:
        if (source := locate(model)).is_file():
            card = save_model(from_preset(model), staging)
        else:
            card = Card.read(source)
            card.verify(source)
            for name in card.files:
                shutil.copyfile(source / Path(name).name, staging / Path(name).name)
        ranges, lowest = measure(model, data)
        attach(ranges, card, staging)
    return lowest


def measure(model: ModelName, data: Data) -> tuple[Int8Ranges, float]:
    """Returns the ranges, and the lowest cosine that they give on the crops that were measured."""
    sightings, source = read_sightings(data), ModelSource.of(model)
    rows = np.random.default_rng(0).permutation(len(sightings))[:_IMAGES]
    return measure_int8(source, source.reference.exact.preprocessing.read(sightings, rows))


def attach(ranges: Int8Ranges, card: Card, folder: Path) -> None:
    ranges.write(folder / INT8_FILE)
    card.files[INT8_FILE] = sha256_of(folder / INT8_FILE)
    card.write(folder)

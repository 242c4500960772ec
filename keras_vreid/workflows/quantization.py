"""`vreid quantize`: gives a model the calibration that int8 needs."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.images import read_stretched
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.errors import InputError
from keras_vreid.inference.int8 import CALIBRATION_FILE, Calibration, calibrate
from keras_vreid.inference.openvino_engine import OpenVinoEngine
from keras_vreid.inference.probes import probe_images
from keras_vreid.inference.reference import Reference
from keras_vreid.matching.similarity import unit_vectors
from keras_vreid.zoo.card import Card, sha256_of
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
        calibration, lowest = measure(model, data)
        attach(calibration, card, staging)
    return lowest


def measure(model: ModelName, data: Data) -> tuple[Calibration, float]:
    """Returns the calibration, and the lowest cosine that it gives on the crops that it saw."""
    sightings, reference = read_sightings(data), Reference(from_preset(model))
    if (conversion := reference.convert()) is None:
        raise InputError("int8 needs a model that converts to OpenVINO.")
    exact = OpenVinoEngine(conversion, "float32")
    rows = np.random.default_rng(0).permutation(len(sightings))[:_IMAGES]
    images = read_stretched(sightings, rows, exact.input_size, exact.resampling)
    calibration = calibrate(conversion.read(), images)
    rounded = OpenVinoEngine(conversion, "int8", calibration)

    def lowest_cosine(batch: np.ndarray) -> float:
        first, second = (unit_vectors(engine.run(batch)) for engine in (exact, rounded))
        return float((first * second).sum(axis=1).min())

    on_probes = lowest_cosine(probe_images(exact.input_size))
    return replace(calibration, probe_cosine=on_probes), lowest_cosine(images)


def attach(calibration: Calibration, card: Card, folder: Path) -> None:
    calibration.write(folder)
    card.files[CALIBRATION_FILE] = sha256_of(folder / CALIBRATION_FILE)
    card.write(folder)

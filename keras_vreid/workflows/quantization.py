"""`vreid quantize`: measures the ranges that int8 needs."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.vectors import unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.hub import sha256_of
from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.compilation import Compilation
from keras_vreid.inference.engines.conversion import Conversion
from keras_vreid.inference.engines.int8 import INT8_FILE, Int8Ranges, measure_ranges
from keras_vreid.inference.engines.openvino_engine import OpenVinoEngine
from keras_vreid.inference.engines.probes import probe_images
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.threads import in_order
from keras_vreid.zoo.card import Card
from keras_vreid.zoo.presets import ModelName, from_preset, locate
from keras_vreid.zoo.storage import save_model

_IMAGES = 128


def quantize(model: ModelName, data: Data, out: str | os.PathLike[str]) -> float:
    """Calibrates a model for `precision="int8"`, by measuring the range of each layer's input.

    Args:
        model: Anything that `from_preset` loads.
        data: Crops like those that it will embed. Up to 128 are used.
        out: A new folder, which then works as a model with the same fingerprint.

    Returns:
        The lowest cosine between int8 and float32 embeddings of those crops.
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
    if (conversion := Conversion.of(source.reference)) is None:
        raise InputError("int8 needs a model that converts to OpenVINO.")
    images = conversion.preprocessing.read(sightings, rows)
    ranges, engine = _probed(conversion, measure_ranges(conversion.read(), images))
    exact = OpenVinoEngine(Compilation.of(conversion, "float32"))
    return ranges, _lowest_cosine(_run(engine, images), _run(exact, images))


def carry_over(start: ModelName, folder: Path) -> None:
    """Lets a model that only adds layers after `start` use the int8 ranges that `start` has."""
    ranges = ModelSource.of(start).int8
    if ranges and (conversion := Conversion.of(ModelSource.of(folder).reference)):
        attach(_probed(conversion, ranges)[0], Card.read(folder), folder)


def attach(ranges: Int8Ranges, card: Card, folder: Path) -> None:
    ranges.write(folder / INT8_FILE)
    card.files[INT8_FILE] = sha256_of(folder / INT8_FILE)
    card.write(folder)


def _probed(conversion: Conversion, ranges: Int8Ranges) -> tuple[Int8Ranges, OpenVinoEngine]:
    """Returns the ranges with their error on the probe images, and an engine that uses them."""
    engine = OpenVinoEngine(Compilation.of(conversion, "int8", ranges))
    rounded = _run(engine, probe_images(conversion.preprocessing.size))
    return replace(ranges, probe_cosine=_lowest_cosine(rounded, conversion.expected)), engine


def _run(engine: OpenVinoEngine, images: Batch) -> Batch:
    return np.concatenate(list(in_order(engine.run, images[:, None])))


def _lowest_cosine(first: Batch, second: Batch) -> float:
    return float((unit_vectors(first) * unit_vectors(second)).sum(axis=1).min())

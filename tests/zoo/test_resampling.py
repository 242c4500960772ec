"""A model marked with `BicubicInput` gets Pillow's pixels wherever it is used."""

import os
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import files_of, small_model

import keras_vreid as vreid
from keras_vreid.data.images import Preprocessing
from keras_vreid.serving import decoding
from keras_vreid.training.datasets import LabelledImages
from scripts.c_loader import Loader


def marked(model):
    images = keras.Input(model.input_shape[1:])
    return keras.Model(images, model(vreid.layers.BicubicInput()(images)), name="marked")


def by_pillow(files):
    bicubic, images = Image.Resampling.BICUBIC, map(Image.open, files)
    return np.float32([i.resize((32, i.height), bicubic).resize((32, 32), bicubic) for i in images])


@given(st.integers(1, 200), st.integers(1, 200))
def test_tensorflow_gives_pillows_pixels(height, width):
    pixels = np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)
    preprocessing = Preprocessing((64, 48), "bicubic")
    expected = preprocessing(pixels)
    errors = np.abs(decoding.resize(tf.constant(pixels[None]), preprocessing)[0] - expected)
    # Pillow's arithmetic is in fixed point, so a value near a half may round the other way.
    assert errors.max() <= 2
    assert errors.mean() < 0.1


def test_the_mark_survives_saving_caching_and_adapting(site, tmp_path):
    model, files = marked(small_model()), files_of(site)
    card = vreid.save_model(model, tmp_path / "folder")
    model.save(tmp_path / "model.keras")
    adapted = vreid.adapt(site, tmp_path / "adapted", model)
    assert (card.resampling, vreid.read_card(adapted).resampling) == ("bicubic", "bicubic")
    # The folder comes twice: the second time, its engine is read from the cache without Keras.
    for source in (model, tmp_path / "folder", tmp_path / "folder", tmp_path / "model.keras"):
        actual = vreid.Embedder(source, precision="float32").embed(files, normalize=False)
        np.testing.assert_allclose(actual, model(by_pillow(files)), atol=1e-4)
    plain = vreid.Embedder(small_model(), precision="float32").embed(files, normalize=False)
    assert np.abs(plain - actual).max() > 1e-3


def test_training_reads_the_same_pixels(site, tmp_path, monkeypatch):
    batches, load = [], LabelledImages.load

    def watched(self, rows):
        batches.append((load(self, rows), files_of(self.sightings[rows])))
        return batches[-1][0]

    monkeypatch.setattr(LabelledImages, "load", watched)
    run = vreid.train(marked(small_model()), site, {"batches": {"size": 8}}, out=tmp_path, epochs=1)
    (images, _), files = batches[0]
    np.testing.assert_array_equal(images, by_pillow(files))
    assert vreid.read_card(run).resampling == "bicubic"


@pytest.mark.skipif(sys.platform != "linux", reason="the C loader is opened as on Linux")
def test_a_saved_model_resizes_likewise(site, tmp_path):
    model, files = marked(small_model()), files_of(site[:4])
    expected = vreid.matching.unit_vectors(np.asarray(model(by_pillow(files))))
    folder = vreid.export(model, tmp_path)
    for library in {None, os.environ.get("VREID_OLD_TENSORFLOW")}:
        with Loader(folder, library) as loader:
            served = loader.run(image_bytes=[Path(file).read_bytes() for file in files])
            of_pixels = loader.run("pixels", images=np.asarray(Image.open(files[0]))[None])
        np.testing.assert_allclose(served["embedding"], expected, atol=1e-4)
        np.testing.assert_allclose(of_pixels["embedding"], expected[:1], atol=1e-4)


def test_models_that_resize_differently_do_not_join():
    with pytest.raises(vreid.InputError, match="resized alike"):
        vreid.models.Ensemble([small_model(), marked(small_model())])

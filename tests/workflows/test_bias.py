import json

import cv2
import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import files_of, small_model

import keras_vreid as vreid
from keras_vreid.data.images import read_image, read_row
from keras_vreid.training.bias import Confusion, split_equally


@given(st.integers(0, 1000), st.lists(st.integers(120, 400), min_size=2, max_size=4))
def test_splits_are_equal_70_15_15_and_share_no_vehicle(seed, sizes):
    rng = np.random.default_rng(seed)
    datasets = []
    for number, size in enumerate(sizes):
        vehicles = rng.integers(80, size=size)
        datasets.append(
            vreid.Sightings([f"{number} {n} {v}" for n, v in enumerate(vehicles)], vehicle=vehicles)
        )
    parts = [part.sightings for part in split_equally(datasets, 200, seed).values()]
    counts = np.array([np.bincount(part.vehicle.astype(int)) for part in parts])
    assert (counts == counts[:, :1]).all()
    assert 0.6 * min(200, *sizes) <= counts[:, 0].sum() <= 201
    np.testing.assert_allclose(counts[:, 0] / counts[:, 0].sum(), [0.7, 0.15, 0.15], atol=0.015)
    vehicles = [{path.split()[-1] for path in part.path} for part in parts]
    assert len(set.union(*vehicles)) == sum(map(len, vehicles))


def test_the_interval_is_wilsons():
    assert Confusion(np.array([[45, 5], [15, 35]]), 100).interval == pytest.approx(
        (0.711, 0.867), abs=1e-3
    )


def test_a_tinted_copy_is_told_apart_and_an_exact_copy_is_not(site, tmp_path, monkeypatch):
    def small_classifier(classes, trunk, weights):
        network = small_model()
        return keras.Model(network.input, keras.layers.Dense(classes)(network.output))

    monkeypatch.setattr("keras_vreid.workflows.bias.Classifier", small_classifier)
    (tmp_path / "$tinted$").mkdir()
    for row in range(len(site)):
        cv2.imwrite(str(tmp_path / "$tinted$" / f"{row}.png"), read_row(site, row) * (0.3, 1, 0.3))
    plain, options = (
        vreid.Sightings(files_of(site), source="plain"),
        {"weights": None, "epochs": 20},
    )
    study = vreid.measure_bias([plain, tmp_path / "$tinted$"], tmp_path / "a", **options)
    stored = json.loads((tmp_path / "a" / "bias.json").read_text())
    assert stored == study.to_dict() and stored["datasets"] == ["plain", "$tinted$"]
    assert stored["before"]["interval"][0] > 0.5
    assert np.sum(stored["after"]["counts"]) == 2 * stored["images_from_each"]["test"]
    assert read_image(tmp_path / "a" / "bias.png").std() > 20

    low, high = vreid.measure_bias(
        [site, site], tmp_path / "b", weights=None, epochs=1, recipe="finetune"
    ).before.interval
    assert low < 0.5 < high


@pytest.mark.parametrize("trunk", ["inception_v3", "vgg16"])
def test_the_papers_trunks_have_their_own_preprocessing_inside(trunk):
    model = vreid.training.training_copy(
        vreid.models.Classifier(3, trunk, weights=None, input_size=80), "float32"
    )
    network = next(layer for layer in model.layers if isinstance(layer, keras.Model))
    images = np.random.default_rng(0).uniform(0, 255, (2, 80, 80, 3)).astype(np.float32)
    model.get_layer("classify").kernel.assign(np.ones(model.get_layer("classify").kernel.shape))
    features = network(getattr(keras.applications, trunk).preprocess_input(images.copy()))
    np.testing.assert_allclose(model(images)[:, 0], np.mean(features, (1, 2)).sum(1), rtol=1e-3)


def test_the_usual_classifier_has_a_logit_for_each_dataset():
    assert vreid.models.Classifier(3, weights=None).output_shape == (None, 3)


def test_too_little_data_is_refused(site, tmp_path):
    with pytest.raises(vreid.InputError, match="from 2 to"):
        vreid.measure_bias([site], tmp_path)
    with pytest.raises(vreid.InputError, match="too few images or vehicles"):
        vreid.measure_bias([site, site[:6]], tmp_path)

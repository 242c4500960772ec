import json

import cv2
import keras
import numpy as np
import pytest
from support import presets_to_test, run_vreid

import keras_vreid as vreid
from keras_vreid.reports.saliency import Saliency

EMBEDDERS = [name for name in presets_to_test() if vreid.read_card(name).task == "embedding"]


@pytest.mark.parametrize(
    "name", ["fast", *(pytest.param(name, marks=pytest.mark.slow) for name in EMBEDDERS)]
)
def test_masking_the_marked_regions_costs_more_than_masking_others(site, name):
    saliency, rng = Saliency(vreid.from_preset(name)), np.random.default_rng(0)
    rows = [np.flatnonzero(site.vehicle == vehicle)[:2] for vehicle in np.unique(site.vehicle)[:8]]
    preprocessing = vreid.read_card(name).preprocessing
    first, second = (preprocessing.read(site, side) for side in zip(*rows, strict=True))
    targets = vreid.matching.unit_vectors(saliency.embed(second))
    maps = saliency.maps(first, targets)

    def score(maps):
        hidden = maps > np.quantile(maps, 0.75, axis=(1, 2), keepdims=True)
        masked = np.where(hidden[..., None], first.mean(axis=(1, 2), keepdims=True), first)
        return (vreid.matching.unit_vectors(saliency.embed(masked)) * targets).sum(axis=1).mean()

    shifted = np.stack([np.roll(each, rng.integers(32, 96, 2), (0, 1)) for each in maps])
    assert score(maps) < min(score(-maps), score(shifted))


def test_a_mirrored_branch_marks_the_place_where_the_thing_is():
    images = keras.Input((32, 32, 3))
    network = keras.Model(
        images, keras.layers.GlobalAveragePooling2D()(keras.layers.AveragePooling2D(2)(images))
    )
    crop = np.zeros((32, 32, 3), np.uint8)
    crop[4:12, 2:10] = 255
    marked = vreid.explain(crop, crop, model=vreid.models.Ensemble([network])).maps[0]
    assert (marked[6:10, 4:8].min(), marked[:, 16:].max()) == pytest.approx((1, 0), abs=0.2)


@pytest.mark.slow
def test_each_direction_has_its_own_networks_part(site, tmp_path):
    files, name = [site.file(0), site.file(1)], "qd_dlf.two_camera"
    result = json.loads(
        run_vreid("explain", *files, "-o", tmp_path / "a.png", "-m", name, "--json").stdout
    )
    whole, part = (
        vreid.Embedder(n, engine="keras").embed(files, normalize=False)
        for n in (name, "ddfln.two_camera")
    )
    assert result["directions"]["diagonal"] == pytest.approx(
        part[0] @ part[1] / np.linalg.norm(whole, axis=1).prod(), abs=1e-4
    )
    assert sum(result["directions"].values()) == pytest.approx(result["score"], abs=1e-4)
    assert cv2.imread(str(tmp_path / "a.png")).std() > 20


def test_only_an_earlier_explanation_is_replaced(site, small_model_folder, tmp_path):
    files, photo = [site.file(0), site.file(1)], tmp_path / "photo.png"
    cv2.imwrite(str(photo), np.zeros((4, 4, 3), np.uint8))
    with pytest.raises(vreid.InputError, match="already exists"):
        vreid.explain(*files, photo, small_model_folder)
    assert cv2.imread(str(photo)).shape == (4, 4, 3)
    for _ in range(2):
        vreid.explain(*files, tmp_path / "why.png", small_model_folder)

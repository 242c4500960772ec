import logging

import cv2
import numpy as np
import onnxruntime
import pytest
from support import cosines, files_of, small_model

import keras_vreid as vreid


@pytest.fixture(scope="module")
def lamps(tmp_path_factory):
    return vreid.simulate(
        tmp_path_factory.mktemp("lamps"), vehicles=140, cameras=4, seed=5, lighting="lamps"
    )


@pytest.fixture(scope="module")
def seen(lamps):
    return lamps[lamps.vehicle < "v0090"]


@pytest.fixture(scope="module")
def adapted(seen, tmp_path_factory):
    return vreid.adapt(seen, tmp_path_factory.mktemp("adapted"), "fast")


def test_it_gains_on_vehicles_that_it_never_saw(lamps, adapted):
    unseen = lamps[lamps.vehicle >= "v0090"]
    before, after = (vreid.evaluate_model(unseen, model).mAP for model in ("fast", adapted))
    assert after > before + 0.1


def test_it_is_the_site_fit_after_its_start_and_as_quick(lamps, seen, adapted):
    start, files = vreid.Embedder("fast"), files_of(lamps[:24])
    expected = vreid.fit_site(start.embed(seen), seen).apply(start.embed(files))
    embedder = vreid.Embedder(adapted)
    assert embedder.precision == start.precision
    assert cosines(embedder.embed(files), expected).min() > 0.99
    assert vreid.Embedder(adapted, precision="int8").precision == "int8"


def test_it_exports_and_explains(lamps, adapted, tmp_path):
    model = vreid.from_preset(adapted)
    images = vreid.models.preprocessing_of(model).read(lamps, np.arange(4))
    onnx = onnxruntime.InferenceSession(vreid.export(adapted, tmp_path, "onnx") / "model.onnx")
    assert cosines(onnx.run(None, {"images": images})[0], model(images)).min() > 0.9999
    assert vreid.explain(lamps.file(0), lamps.file(1), model=adapted).maps[0].max() > 0


def test_it_reads_no_label_and_adapts_an_adapted_model(seen, tmp_path):
    model, relabelled = small_model(), seen[::-1]
    relabelled.vehicle = seen.vehicle
    first = vreid.adapt(seen, tmp_path / "a", model)
    assert vreid.adapt(relabelled, tmp_path / "b", model).fingerprint == first.fingerprint
    again = vreid.from_preset(vreid.adapt(seen, tmp_path / "c", first))
    assert [type(layer) for layer in again.layers[-2:]] == [vreid.layers.SiteCorrection] * 2


def test_fine_tuning_changes_the_kernels_of_a_copy(tmp_path):
    model, rng = small_model(), np.random.default_rng(0)
    files = [tmp_path / f"{row}.png" for row in range(120)]
    for file, look in zip(
        files, np.tile(rng.uniform(20, 230, (60, 3, 3, 3)), (2, 1, 1, 1)), strict=True
    ):
        cv2.imwrite(file, np.uint8(look + rng.uniform(-5, 5, look.shape)))
    start = model.get_weights()
    site = vreid.Sightings(files, camera=np.repeat(["a", "b"], 60))
    run = vreid.adapt(site, tmp_path / "run", model, epochs=1)
    assert not np.allclose(vreid.from_preset(run).get_weights()[0], start[0])
    assert all(map(np.array_equal, model.get_weights(), start))
    assert vreid.read_card(run).about["epochs"] == 1


def test_one_camera_leaves_the_model_as_it_was(lamps, tmp_path, caplog):
    model = small_model()
    with caplog.at_level(logging.INFO, "keras_vreid"):
        run = vreid.adapt(lamps[lamps.camera == "c01"], tmp_path / "a", model, epochs=1)
    assert (run.cameras, run.matches) == (1, 0)
    assert run.fingerprint == vreid.Embedder(model).fingerprint
    assert "changed nothing" in caplog.text
    with pytest.raises(vreid.InputError, match="no `camera`"):
        vreid.adapt(lamps.root / "images", tmp_path / "b")

import numpy as np
import onnxruntime
import pytest
from support import cosines, files_of, small_model

import keras_vreid as vreid
from keras_vreid.data.images import read_image, stretch
from keras_vreid.matching import unit_vectors
from keras_vreid.matching.nuisance import find_nuisance


@pytest.fixture(scope="module")
def lamps(tmp_path_factory):
    return vreid.simulate(
        tmp_path_factory.mktemp("lamps"), vehicles=140, cameras=4, seed=5, lighting="lamps"
    )


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return vreid.simulate(tmp_path_factory.mktemp("day"), vehicles=100, cameras=6, seed=6)


@pytest.fixture(scope="module")
def adapted(lamps, tmp_path_factory):
    return vreid.adapt(lamps, tmp_path_factory.mktemp("adapted"))


def test_it_gains_on_vehicles_that_it_never_saw_and_reads_no_label(lamps, tmp_path):
    seen, unseen = lamps[lamps.vehicle < "v0090"], lamps[lamps.vehicle >= "v0090"]
    run = vreid.adapt(seen, tmp_path / "a")
    assert vreid.evaluate_model(unseen, run).mAP > vreid.evaluate_model(unseen).mAP + 0.05
    seen.vehicle = seen.vehicle[::-1]
    assert vreid.adapt(seen, tmp_path / "b").fingerprint == run.fingerprint
    with pytest.raises(vreid.InputError, match="calibration"):
        vreid.Embedder(run, precision="int8")
    assert vreid.explain(lamps.file(0), lamps.file(1), model=run).maps[0].max() > 0


def test_only_crops_like_the_sites_lose_the_residual_in_every_engine(lamps, day, adapted, tmp_path):
    files, model = files_of(lamps[:20]) + files_of(day[:20]), vreid.from_preset(adapted)
    images = np.stack([stretch(read_image(file), (128, 128)) for file in files])
    (gate,) = (layer for layer in model.layers if isinstance(layer, vreid.layers.Familiarity))
    own, other = np.reshape(gate(images), (2, 20)).mean(axis=1)
    assert (own > 0.85, other) == (True, 0)
    onnx = onnxruntime.InferenceSession(vreid.export(adapted, tmp_path, "onnx") / "model.onnx")
    assert cosines(onnx.run(None, {"images": images})[0], model(images)).min() > 0.9999
    assert cosines(vreid.Embedder(adapted).embed(files), model(images)).min() > 0.998


def test_a_site_in_other_light_comes_to_no_harm(day, adapted):
    assert vreid.evaluate_model(day, adapted).mAP > vreid.evaluate_model(day).mAP - 0.01


def test_fine_tuning_changes_the_kernels_and_forgets_no_other_site(lamps, day, tmp_path):
    run = vreid.adapt(lamps, tmp_path, epochs=1)
    before, after = (vreid.from_preset(name).get_weights()[0] for name in ("default", run))
    assert not np.allclose(before, after)
    assert vreid.evaluate_model(lamps, run).mAP > vreid.evaluate_model(lamps).mAP
    assert vreid.evaluate_model(day, run).mAP > vreid.evaluate_model(day).mAP - 0.01


def test_one_camera_refreshes_the_statistics_of_a_copy(lamps, tmp_path):
    model = small_model()
    start = model.get_weights()
    run = vreid.adapt(lamps[lamps.camera == "c01"], tmp_path / "a", model)
    changed = [
        w.name
        for w, old in zip(vreid.from_preset(run).weights, start, strict=True)
        if not np.allclose(w, old)
    ]
    assert (run.matches, changed) == (0, ["moving_mean", "moving_variance"])
    assert all(map(np.array_equal, model.get_weights(), start))
    with pytest.raises(vreid.InputError, match="no `camera`"):
        vreid.adapt(lamps.root / "images", tmp_path / "b")


def test_cameras_that_repeat_the_same_files_leave_the_model_much_as_it_was(lamps, tmp_path):
    cameras = [f"c{number // 8}" for number in range(80)]
    run = vreid.adapt(vreid.Sightings(files_of(lamps[:8]) * 10, camera=cameras), tmp_path)
    assert cosines(*(vreid.Embedder(m).embed(lamps[8:40]) for m in (run, "default"))).min() > 0.8


def test_a_camera_that_sees_only_trucks_keeps_the_direction_of_trucks():
    rng, (camera, truck) = np.random.default_rng(0), np.eye(64, dtype=np.float32)[:2]
    vehicles = rng.normal(size=(200, 64)) + 8 * truck * (np.arange(200) < 60)[:, None]
    views = np.r_[vehicles, vehicles[:60] + 8 * camera] + 0.2 * rng.normal(size=(260, 64))
    nuisance = find_nuisance(
        unit_vectors(views), np.repeat([0, 1], [200, 60]), np.arange(60), 200 + np.arange(60)
    )
    left = np.linalg.norm(nuisance.remove_from(np.stack([camera, truck])), axis=1)
    assert left[0] < 0.25 < 0.75 < left[1]


def test_a_real_camera_that_sees_only_trucks_does_no_harm(two_camera, tmp_path):
    val = vreid.read_sightings(two_camera / "val.csv")
    site = val[np.array(["truck" in path for path in val.path]) | (val.camera == val.camera[0])]
    models = [
        vreid.Embedder(m, precision="float32") for m in ("default", vreid.adapt(site, tmp_path))
    ]
    for data in (site, val):
        before, after = (vreid.evaluate_model(data, model).mAP for model in models)
        assert after > before - 0.005


def test_real_crops_come_to_no_harm(two_camera, tmp_path):
    val, new = (two_camera / f"{name}.csv" for name in ("val", "new-camera"))
    run = vreid.Embedder(vreid.adapt(new, tmp_path))
    for data in (val, new):
        assert vreid.evaluate_model(data, run).mAP > vreid.evaluate_model(data).mAP - 0.005

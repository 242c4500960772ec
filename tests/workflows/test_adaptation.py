import numpy as np
import pytest
from support import cosines, small_model

import keras_vreid as vreid
from keras_vreid.matching import unit_vectors
from keras_vreid.matching.nuisance import find_nuisance


@pytest.fixture(scope="module")
def lamps(tmp_path_factory):
    return vreid.simulate(
        tmp_path_factory.mktemp("lamps"), vehicles=140, cameras=4, seed=5, lighting="lamps"
    )


def test_it_gains_on_vehicles_that_it_never_saw_and_reads_no_label(lamps, tmp_path):
    seen, unseen = lamps[lamps.vehicle < "v0090"], lamps[lamps.vehicle >= "v0090"]
    run = vreid.adapt(seen, tmp_path / "a")
    assert vreid.evaluate_model(unseen, run).mAP > vreid.evaluate_model(unseen).mAP + 0.05
    seen.vehicle = seen.vehicle[::-1]
    assert vreid.adapt(seen, tmp_path / "b").fingerprint == run.fingerprint
    with pytest.raises(vreid.InputError, match="calibration"):
        vreid.Embedder(run, precision="int8")
    from keras_vreid.serving.network import Network

    images = np.random.default_rng(0).uniform(0, 255, (2, 128, 128, 3)).astype(np.float32)
    assert (
        cosines(Network(run).on_arrays()(images)["embedding"], vreid.from_preset(run)(images)).min()
        > 0.9999
    )
    assert vreid.explain(lamps.file(0), lamps.file(1), model=run).maps[0].max() > 0


def test_fine_tuning_changes_the_kernels(lamps, tmp_path):
    run = vreid.adapt(lamps, tmp_path, epochs=1)
    before, after = (vreid.from_preset(name).get_weights()[0] for name in ("default", run))
    assert not np.allclose(before, after)
    assert vreid.evaluate_model(lamps, run).mAP > vreid.evaluate_model(lamps).mAP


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


def test_a_camera_that_sees_only_trucks_keeps_the_direction_of_trucks():
    rng, (camera, truck) = np.random.default_rng(0), np.eye(64, dtype=np.float32)[:2]
    vehicles = rng.normal(size=(200, 64)) + 8 * truck * (np.arange(200) < 60)[:, None]
    views = np.r_[vehicles, vehicles[:60] + 8 * camera] + 0.2 * rng.normal(size=(260, 64))
    nuisance = find_nuisance(
        unit_vectors(views), np.repeat([0, 1], [200, 60]), np.arange(60), 200 + np.arange(60)
    )
    left = np.linalg.norm(nuisance.remove_from(np.stack([camera, truck])), axis=1)
    assert left[0] < 0.25 < 0.75 < left[1]


def test_real_crops_come_to_no_harm(two_camera, tmp_path):
    val, new = (two_camera / f"{name}.csv" for name in ("val", "new-camera"))
    run = vreid.Embedder(vreid.adapt(new, tmp_path))
    for data in (val, new):
        assert vreid.evaluate_model(data, run).mAP > vreid.evaluate_model(data).mAP - 0.005

import csv
import json
import logging

import keras
import numpy as np
import pytest
from support import cosines, files_of, small_model

import keras_vreid as vreid
from keras_vreid.training import load_recipe
from keras_vreid.training.splitting import prepare
from keras_vreid.zoo.fingerprint import fingerprint

QUICK = {"epochs": 3, "batches": {"size": 16}, "optimizer": {"learning_rate": 0.01}}
UNVALIDATED = {"keep": "last", "hold_out": 0}


def relabelled(site, **columns):
    return vreid.Sightings(files_of(site), **{"vehicle": site.vehicle, **columns})


class Killed(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        if epoch == 1:
            raise KeyboardInterrupt


class SquareRootHead(keras.layers.Layer):
    """Written outside the package, and never registered with Keras."""

    def build(self, input_shape):
        self.dense = keras.layers.Dense(12)
        self.dense.build(input_shape)

    def call(self, features):
        return self.dense(keras.ops.sqrt(1 + features * features) + features)


def test_an_outside_head_trains_embeds_and_scores(site, tmp_path, caplog):
    caplog.set_level(logging.INFO, "keras_vreid")
    base = small_model()
    model = keras.Model(
        base.input, SquareRootHead()(keras.ops.tanh(base.output / 4) * np.full(16, 2.0))
    )
    recipe = load_recipe(QUICK, epochs=12, validation={"hold_out": 0.4}, loss={"triplet": 1})
    run = vreid.train(model, site, recipe, out=tmp_path)

    assert run.after.mAP > run.before.mAP
    assert "Training on" in caplog.text and "Estimated time" in caplog.text
    stored = {"run.json", "recipe.toml", "history.csv", "history.png", "model"}
    assert {file.name for file in tmp_path.iterdir()} == stored
    assert load_recipe(tmp_path / "recipe.toml") == recipe
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["status"], record["seed"], len(record["data_fingerprint"])) == (
        "finished",
        0,
        32,
    )
    history = list(csv.DictReader((tmp_path / "history.csv").read_text().splitlines()))
    scores = [float(row["val_mAP"]) for row in history]
    assert scores[run.kept_epochs[model.name] - 1] == max(scores)

    embedder = vreid.Embedder(run)
    assert embedder.fingerprint == fingerprint(model)
    assert (
        cosines(embedder.embed(site), vreid.Embedder(model, engine="keras").embed(site)).min()
        > 0.99
    )
    assert vreid.evaluate_model(site, run).mAP > vreid.evaluate_model(site, small_model()).mAP
    with pytest.raises(vreid.InputError, match="already holds a run"):
        vreid.train(model, site, recipe, out=tmp_path)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_a_killed_run_resumes_to_the_same_weights(site, tmp_path, optimizer):
    recipe = load_recipe(
        QUICK,
        epochs=4,
        precision="float32",
        validation=UNVALIDATED,
        loss={"identification": 1, "dropout": 0.3},
        optimizer={"name": optimizer, "schedule": "plateau" if optimizer == "sgd" else "cosine"},
    )
    whole = vreid.train(small_model(), site, recipe, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        vreid.train(small_model(), site, recipe, out=tmp_path / "cut", callbacks=[Killed()])
    with pytest.raises(vreid.InputError, match="unfinished run"):
        vreid.Embedder(tmp_path / "cut")
    with pytest.raises(vreid.InputError, match="different recipe and data"):
        vreid.train(small_model(), site[1:], recipe, out=tmp_path / "cut", epochs=5)
    resumed = vreid.train(small_model(seed=5), site, recipe, out=tmp_path / "cut")
    for name in ("loss", "learning_rate"):
        expected = [row[name] for row in whole.history]
        assert [row[name] for row in resumed.history] == pytest.approx(expected, rel=1e-3)
    # The first bias has no true gradient, so Adam turns its rounding noise into steps.
    np.testing.assert_allclose(
        resumed.model.get_weights()[0], whole.model.get_weights()[0], atol=1e-3
    )


def test_an_unbeaten_start_is_kept(site, small_model_folder, tmp_path):
    files = [site.file(row) for row in range(8) for _ in range(2)]
    copies = vreid.Sightings(
        [*files_of(site), *files[:8]],
        vehicle=[*site.vehicle, *"aabbccdd"],
        split=["train"] * len(site) + ["val"] * 8,
    )
    for row in range(len(site) + 1, len(copies), 2):
        copies.path[row] = str(tmp_path / f"{row}.jpg")
        (tmp_path / f"{row}.jpg").write_bytes((site.root / copies.path[row - 1]).read_bytes())
    run = vreid.train(small_model_folder, copies, QUICK, out=tmp_path / "run")
    assert (run.before.mAP, run.kept_epochs) == (1, {"small": 0})
    assert vreid.read_card(run).fingerprint == vreid.read_card(small_model_folder).fingerprint


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (0, "collapsed")])
def test_a_diverging_run_stops_and_keeps_the_last_good_weights(site, tmp_path, value, message):
    good = []

    class Saboteur(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            good[:] = self.model.get_weights()
            self.model.set_weights([weight * value for weight in good])

    recipe = load_recipe(QUICK, validation=UNVALIDATED, optimizer={"name": "sgd", "momentum": 0})
    with pytest.raises(vreid.TrainingError, match=f"{message}.* in epoch 2.*likely cause"):
        vreid.train(small_model(), site, recipe, out=tmp_path, callbacks=[Saboteur()])
    np.testing.assert_array_equal(vreid.from_preset(tmp_path).get_weights()[0], good[0])


def test_qd_dlf_trains_its_networks_apart(site, tmp_path):
    spec = {"head": "DA", "width": 0.05, "input_size": 32}
    recipe = load_recipe("qd-dlf-veri", epochs=1, model=spec)
    run = vreid.train(None, site, recipe, out=tmp_path)
    assert run.kept_epochs == {"DDFLN": 1, "ADFLN": 1}
    assert run.before is None
    assert vreid.read_card(run).features == 2 * 16


def test_the_siamese_recipe_stores_a_verification_head_that_learned(site, tmp_path):
    recipe = load_recipe(
        "siamese", epochs=30, loss={"dropout": 0}, batches={"last_negatives": 1, "size": 32}
    )
    run = vreid.train(small_model(), site, recipe, out=tmp_path)
    verifier, files = vreid.Verifier(run), files_of(site)
    assert (
        verifier.probability(files, files).mean()
        > verifier.probability(files, files[::-1]).mean() + 0.05
    )


def test_whole_vehicles_are_held_out_and_single_images_still_train(site):
    vehicles = [*site.vehicle[:-3], "only", "once", ""]
    data = prepare(relabelled(site, vehicle=vehicles, camera=site.camera), load_recipe())
    assert not set(data.train.vehicle) & set(data.val.vehicle)
    assert {"only", "once"} <= set(data.train.vehicle)
    assert len(data.train) + len(data.val) == len(site) - 1


@pytest.mark.parametrize("camera", [None, "gate"])
def test_one_camera_or_none_and_fewer_vehicles_than_a_batch(site, tmp_path, camera):
    sightings = relabelled(site, camera=[camera] * len(site))
    run = vreid.train(small_model(), sightings, out=tmp_path, epochs=1)
    assert run.after.queries > 0 and np.isfinite(run.history[0]["loss"])


def test_data_that_cannot_train_is_refused_before_anything_is_written(site, tmp_path):
    count = len(site)
    cases = {
        "no vehicle labels": relabelled(site, vehicle=None),
        "single image": relabelled(site, vehicle=range(count)),
        "1 vehicle": relabelled(site, vehicle=["a"] * count),
        "4 are needed": relabelled(site, vehicle=np.arange(count) % 3),
        "in both": relabelled(site, split=["val"] + ["train"] * (count - 1)),
        "gone.jpg does not exist": vreid.Sightings(
            [*files_of(site), "gone.jpg"], vehicle=[*site.vehicle, "x"]
        ),
    }
    for message, sightings in cases.items():
        with pytest.raises(vreid.InputError, match=message):
            vreid.train(None, sightings, out=tmp_path / "run")
    assert not any(tmp_path.iterdir())

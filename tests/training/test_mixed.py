"""The recipe features that train the transformer presets."""

import keras
import numpy as np
import pytest
from support import small_model

import keras_vreid as vreid
from keras_vreid import models
from keras_vreid.data.images import Preprocessing
from keras_vreid.training import Contrastive, assembly, load_recipe
from keras_vreid.training.drift import Drift
from keras_vreid.training.samplers import IdentitySampler
from keras_vreid.training.whitening import fit_whitening

RNG = np.random.default_rng(0)
UNVALIDATED = {"keep": "last", "hold_out": 0}
MIXED = {"batches": {"size": 16}, "simulation": {"vehicles": 6, "share": 0.5, "augment": 0.25}}


def tiny_transformer(input_size):
    return models.VisionTransformer(blocks=1, input_size=input_size, weights=None)


def test_a_batch_holds_real_vehicles_and_then_softly_augmented_simulated_ones(site):
    batches = assembly.recipe_batches(site, Preprocessing((32, 32)), load_recipe(MIXED))
    for rows, chance in batches.plan():
        labels = batches.source.load(rows)[1]
        assert list(labels >= len(set(site.vehicle))) == [False] * 8 + [True] * 8
        assert (labels[::2] == labels[1::2]).all() and len(set(labels)) == 8
        assert np.abs(chance[8:]).max() <= 0.25 < np.abs(chance[:8]).max()


def test_simulated_and_real_images_are_never_contrasted():
    labels, embeddings = np.repeat(np.arange(5), 2), RNG.normal(size=(10, 8)).astype(np.float32)
    apart = [Contrastive().call(labels[s], embeddings[s]) for s in (slice(4), slice(4, None))]
    together = Contrastive(first_simulated=2).call(labels, embeddings)
    np.testing.assert_allclose(together, np.concatenate(apart), atol=1e-5)


def test_look_alikes_share_a_batch():
    vehicles = np.repeat(np.arange(40), 2)
    similar = np.arange(40)[:, None] ^ np.array([1, 2, 3])
    sampler = IdentitySampler(vehicles, np.zeros(80, int), 8, 2, similar, group=4)
    for rows in sampler.epoch(0, RNG):
        assert list(np.unique(vehicles[rows] // 4, return_counts=True)[1]) == [8, 8]


def test_drift_is_the_cosine_distance_between_feature_maps():
    trunk = models.ResNet(18, stages=1, input_size=32, weights=None)
    joined = models.Joined([models.PooledHead(trunk, name=name) for name in "ab"])
    drift = Drift(joined, vreid.training.training_copy(joined, "float32"))
    images = RNG.uniform(0, 255, (2, 32, 32, 3)).astype(np.float32)
    before = np.asarray(trunk(images))
    np.testing.assert_allclose(drift(images)[1], 0, atol=1e-5)
    trunk.weights[0].assign(RNG.normal(0, 0.1, trunk.weights[0].shape))
    after = np.asarray(trunk(images))
    lengths = np.linalg.norm(before, axis=3) * np.linalg.norm(after, axis=3)
    expected = 1 - ((before * after).sum(3) / lengths).mean((1, 2))
    np.testing.assert_allclose(drift(images)[1], expected, atol=1e-5)


def test_whitening_evens_out_what_differs_between_views():
    vehicles = np.repeat(np.arange(500), 4)
    views = RNG.normal(size=(2000, 6)) @ RNG.normal(size=(6, 6))
    embeddings = RNG.normal(3, 1, (500, 6))[vehicles] + views
    mean, matrix = fit_whitening(embeddings, vehicles, ridge=1e-6)
    result = ((embeddings - mean) @ matrix).reshape(500, 4, 6)
    within = np.cov((result - result.mean(1, keepdims=True)).reshape(-1, 6).T)
    np.testing.assert_allclose(within / within[0, 0], np.eye(6), atol=0.01)
    np.testing.assert_allclose(result.mean((0, 1)), 0, atol=1e-9)


def test_the_kept_weights_are_averaged_with_the_starting_ones(site, tmp_path):
    class Last(keras.callbacks.Callback):
        def on_train_end(self, logs=None):
            self.kernel = self.model.get_weights()[0]

    model, last = small_model(), Last()
    start = model.get_weights()[0]
    recipe = {"epochs": 1, "finish": {"start_share": 0.25}, "validation": UNVALIDATED}
    vreid.train(model, site, recipe, out=tmp_path, callbacks=[last])
    assert np.abs(last.kernel - start).max() > 1e-4
    np.testing.assert_allclose(model.get_weights()[0], 0.25 * start + 0.75 * last.kernel, atol=1e-7)


def test_a_registered_trunk_trains_by_the_transformers_recipe(site, tmp_path, monkeypatch):
    monkeypatch.setattr(models.trunks, "_TRUNKS", {})
    models.register_trunk("tiny", tiny_transformer)
    recipe = load_recipe(
        "transformer", epochs=1, model={"start": "tiny", "input_size": 42}, **MIXED
    )
    saving = keras.callbacks.ModelCheckpoint(tmp_path / "checkpoint.keras")
    run = vreid.train(None, site, recipe, out=tmp_path / "run", callbacks=[saving])
    assert "drift" in keras.saving.load_model(saving.filepath).output
    assert run.history[0]["drift_loss"] > 0
    assert run.history[0]["learning_rate"] < recipe.optimizer.learning_rate / 10
    assert isinstance(run.model.layers[-1], keras.layers.Dense)
    images = RNG.uniform(0, 255, (2, 42, 42, 3)).astype(np.float32)
    np.testing.assert_allclose(vreid.from_preset(run)(images), run.model(images), atol=1e-5)


def test_joined_networks_average_their_cosines():
    trunks = [models.ResNet(18, stages=1, input_size=side, weights=None) for side in (56, 32)]
    large, small = (models.PooledHead(trunk, name=f"n{n}") for n, trunk in enumerate(trunks))
    images = RNG.uniform(0, 255, (2, 56, 56, 3)).astype(np.float32)
    shrunk = np.stack([Preprocessing((32, 32))(image) for image in images])
    parts = [vreid.matching.unit_vectors(np.asarray(x)) for x in (large(images), small(shrunk))]
    expected = np.hstack([0.75**0.5 * parts[0], 0.25**0.5 * parts[1]])
    np.testing.assert_allclose(models.Joined([large, small], [3, 1])(images), expected, atol=1e-5)
    with pytest.raises(vreid.InputError, match="a positive number for each"):
        models.Joined([large, small], [1, 0])

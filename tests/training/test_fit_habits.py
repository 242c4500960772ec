"""What an engineer does with `model.fit`, and the recipe keys that stand for it."""

import keras
import numpy as np
import pytest
from support import small_model

import keras_vreid as vreid
from keras_vreid import models, training
from keras_vreid.training.schedules import HeldCosineDecay
from keras_vreid.training.starting import starting_model
from keras_vreid.zoo.fingerprint import fingerprint

IMAGES = np.random.default_rng(0).uniform(0, 255, (4, 32, 32, 3)).astype(np.float32)
UNVALIDATED = {"keep": "last", "hold_out": 0}


def test_a_training_copy_saves_as_the_plain_model(tmp_path):
    model = small_model()
    copy = training.training_copy(model, "float32")
    copy.compile("adam", training.Circle())
    files = tmp_path / "whole.keras", tmp_path / "only.weights.h5"
    saves = [keras.callbacks.ModelCheckpoint(f, save_weights_only=f.suffix == ".h5") for f in files]
    copy.fit(IMAGES, np.array([0, 0, 1, 1]), verbose=0, callbacks=saves)
    before = fingerprint(model)
    model.load_weights(files[1])
    assert before != fingerprint(model) == fingerprint(keras.saving.load_model(files[0]))


@pytest.mark.parametrize(
    ("head", "loss"),
    [
        (lambda: keras.layers.Dense(3), training.Identification()),
        (lambda: keras.layers.Dense(3), keras.losses.SparseCategoricalCrossentropy(True)),
        (lambda: keras.layers.Dense(3, "softmax"), "mse"),
        (lambda: vreid.layers.CosineClassifier(3), training.ArcFace()),
    ],
)
def test_a_classifier_is_scored_by_its_embedding(site, head, loss):
    network = small_model()
    classifier = keras.Model(network.input, head()(keras.layers.Dropout(0.5)(network.output)))
    classifier.compile("sgd", loss)
    scorer = training.RetrievalScores(site)
    scorer.set_model(classifier)
    scorer.on_train_begin()
    assert scorer.score().mAP == training.RetrievalScores(site, network).score().mAP


def test_the_schedule_is_kerass_cosine_and_can_hold_its_rate():
    expected = keras.optimizers.schedules.CosineDecay(0.25, 16, warmup_target=1.0, warmup_steps=4)
    for step in (0, 2, 4, 11, 20):
        assert float(HeldCosineDecay(1, 4, 4, 20, 0)(step)) == pytest.approx(
            float(expected(step)), abs=1e-6
        )
    held = HeldCosineDecay(1, 4, 10, 20, offset=5)
    assert [float(held(step)) for step in (0, 5, 10)] == pytest.approx([1, 1, 0.5])


class Weights(keras.callbacks.Callback):
    def __init__(self, stop_after=None):
        super().__init__()
        self.epochs, self.stop_after = [], stop_after

    def on_epoch_end(self, epoch, logs=None):
        self.epochs.append(self.model.get_weights())
        if epoch + 1 == self.stop_after:
            raise KeyboardInterrupt


def test_the_trunk_is_frozen_and_then_slower_and_such_a_run_resumes(site, tmp_path):
    # One step an epoch. Adam's first moves every weight by its rate.
    rates = {"learning_rate": 0.01, "trunk_factor": 0.1, "freeze_epochs": 1, "weight_decay": 0}
    recipe = training.load_recipe(
        epochs=3,
        precision="float32",
        batches={"views": 4},
        optimizer=rates | {"schedule": "plateau"},
        loss={"circle": 0.1, "circle_softmax": 0.1},
        validation=UNVALIDATED,
    )
    seen, start = Weights(), small_model().get_weights()
    saving = keras.callbacks.ModelCheckpoint(tmp_path / "last.keras")
    whole = vreid.train(small_model(), site, recipe, out=tmp_path / "a", callbacks=[seen, saving])
    frozen, thawed, _ = seen.epochs
    # The convolution and its normalization's statistics come before the dense head.
    assert [np.array_equal(a, b) for a, b in zip(start[:7], frozen, strict=False)] == [True] * 6 + [
        False
    ]
    moves = [np.median(np.abs(thawed[n] - frozen[n])) for n in (0, 6)]
    assert moves == pytest.approx([0.001, 0.01], rel=0.05)
    assert [row["learning_rate"] for row in whole.history] == pytest.approx([0.01] * 3)
    assert len(keras.saving.load_model(tmp_path / "last.keras").weights) == len(frozen)

    for epoch in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            vreid.train(small_model(), site, recipe, out=tmp_path / "b", callbacks=[Weights(epoch)])
    resumed = vreid.train(small_model(), site, recipe, out=tmp_path / "b")
    np.testing.assert_allclose(
        resumed.model.get_weights()[0], whole.model.get_weights()[0], atol=1e-5
    )


def test_the_strong_baseline_trains(site, tmp_path, monkeypatch):
    monkeypatch.setattr(models.ibn, "_STAGES", ((1, 1, 1),))
    recipe = training.load_recipe(
        "sbs", epochs=2, model={"input_size": 32, "weights": "none"}, optimizer={"freeze_epochs": 1}
    )
    run = vreid.train(None, site, recipe, out=tmp_path)
    assert all(row["circle_softmax_loss"] > 0 and row["triplet_loss"] > 0 for row in run.history)
    assert float(run.model.get_layer("pooling").exponent) != 3


def test_a_preset_takes_a_recipes_size_and_head(small_model_folder):
    def start(**keys):
        return starting_model(training.load_recipe(model=keys).model)

    model = start(start=str(small_model_folder), input_size=48, head="gem")
    assert (model.input_shape[1], model.output_shape[1]) == (48, 8)
    np.testing.assert_array_equal(model.get_weights()[0], small_model().get_weights()[0])
    assert fingerprint(start(head="H", input_size=128)) == vreid.read_card("fast").fingerprint


@pytest.mark.parametrize(
    "keys",
    [
        {"model": {"input_size": 64}},
        {"model": {"head": "V"}},
        {"optimizer": {"transformer_factor": 1}},
    ],
)
def test_a_key_that_cannot_change_a_keras_model_is_refused(site, tmp_path, keys):
    with pytest.raises(vreid.InputError, match=r"cannot change a Keras model|has no effect"):
        vreid.train(small_model(), site, keys, out=tmp_path)
    assert not any(tmp_path.iterdir())

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_vreid.layers import CosineClassifier
from keras_vreid.training import (
    ArcFace,
    Circle,
    CircleSoftmax,
    Contrastive,
    HardTriplet,
    Identification,
)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 8))
def test_metric_losses_equal_plain_loops(seed, vehicles):
    rng = np.random.default_rng(seed)
    labels, embeddings = rng.integers(vehicles, size=8), rng.normal(size=(8, 5))
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    triplet = contrastive = 0
    for i in range(8):
        matches = [j for j in range(8) if j != i and labels[j] == labels[i]]
        negatives = [j for j in range(8) if labels[j] != labels[i]]
        distances, odds = np.linalg.norm(units - units[i], axis=1), np.exp(units @ units[i] / 0.1)
        if matches and negatives:
            triplet += max(0, distances[matches].max() - distances[negatives].min() + 0.2) / 8
        if matches:
            contrastive -= np.log(odds[matches] / odds[matches + negatives].sum()).mean() / 8
    assert float(HardTriplet(0.2)(labels, embeddings)) == pytest.approx(triplet, abs=1e-4)
    assert float(Contrastive(0.1)(labels, embeddings)) == pytest.approx(contrastive, abs=1e-4)


def test_identification_smooths_its_labels():
    chances = np.float32([[0.7, 0.2, 0.1]])
    expected = -(np.array([0.1, 0.8, 0.1]) * np.log(chances)).sum()
    assert float(Identification(0.3)(np.array([1]), np.log(chances))) == pytest.approx(expected)
    from_softmax = Identification.from_config(Identification(0.3, from_logits=False).get_config())
    assert float(from_softmax(np.array([1]), chances)) == pytest.approx(expected)


PEERS = json.loads(Path(__file__).with_name("pytorch_losses.json").read_text())


def value_and_gradient(function, inputs):
    inputs = keras.ops.convert_to_tensor(inputs, "float32")
    if keras.backend.backend() == "jax":
        import jax

        return jax.jit(jax.value_and_grad(function))(inputs)
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(inputs)
        value = function(inputs)
    return value, tape.gradient(value, inputs)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("arcface", ArcFace()),
        ("circle", Circle()),
        ("circle_again", Circle()),
        # fast-reid spreads its 0.1 over the five other classes, and Keras over all six.
        ("circle_softmax", CircleSoftmax(0.35, label_smoothing=0.1 * 6 / 5)),
        ("soft_triplet", HardTriplet(0, soft=True, normalize=False)),
    ],
)
def test_values_and_gradients_equal_pytorchs(name, loss):
    """fast-reid's and pytorch-metric-learning's, from scripts/peers/record_losses.py."""
    head = CosineClassifier(6)
    head.build((None, 5))
    head.set_weights([np.array(PEERS["kernel"])])
    loss, labels = type(loss).from_config(loss.get_config()), np.array(PEERS["labels"])
    has_head = isinstance(loss, ArcFace | CircleSoftmax)
    value, gradient = value_and_gradient(
        lambda x: loss(labels, head(x) if has_head else x), PEERS["embeddings"]
    )
    assert float(value) == pytest.approx(PEERS[name]["value"], rel=1e-5)
    np.testing.assert_allclose(gradient, PEERS[name]["gradient"], atol=1e-3)


@pytest.mark.parametrize("loss", [Circle(), HardTriplet(soft=True, normalize=False)])
@pytest.mark.parametrize("labels", [[0, 1, 2], [5, 5, 5]])
def test_a_batch_without_positives_or_negatives_adds_nothing(loss, labels):
    value, gradient = value_and_gradient(lambda x: loss(np.array(labels), x), np.eye(3))
    assert float(value) == 0 and not np.any(gradient)


@pytest.mark.parametrize(
    ("loss", "label"),
    [(kind(), label) for kind in (Identification, ArcFace, CircleSoftmax) for label in (4, -1, 0.5)]
    + [(kind(), label) for kind in (Contrastive, HardTriplet, Circle) for label in (2**24 + 1, -1)],
)
def test_a_label_that_cannot_be_represented_never_trains(loss, label):
    labels, predictions = np.array([0, 0, label, label]), np.eye(4, dtype=np.float32)
    if keras.backend.backend() == "jax":
        assert np.isnan(loss(labels, predictions))
    else:
        with pytest.raises(Exception, match="must be whole numbers from 0"):
            loss(labels, predictions)


@pytest.mark.parametrize("loss", [Identification(), Contrastive()])
def test_one_hot_labels_are_refused(loss):
    with pytest.raises(ValueError, match="one integer label"):
        loss(np.eye(4), np.eye(4))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_vreid.training import Contrastive, HardTriplet, Identification


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 8))
def test_metric_losses_equal_plain_loops(seed, vehicles):
    rng = np.random.default_rng(seed)
    labels, embeddings = rng.integers(vehicles, size=8), rng.normal(size=(8, 5))
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    triplet = contrastive = 0
    for i in range(8):
        matches = [j for j in range(8) if j != i and labels[j] == labels[i]]
        rivals = [j for j in range(8) if labels[j] != labels[i]]
        distances, odds = np.linalg.norm(units - units[i], axis=1), np.exp(units @ units[i] / 0.1)
        if matches and rivals:
            triplet += max(0, distances[matches].max() - distances[rivals].min() + 0.2) / 8
        if matches:
            contrastive -= np.log(odds[matches] / odds[matches + rivals].sum()).mean() / 8
    assert float(HardTriplet(0.2)(labels, embeddings)) == pytest.approx(triplet, abs=1e-4)
    assert float(Contrastive(0.1)(labels, embeddings)) == pytest.approx(contrastive, abs=1e-4)


def test_identification_smooths_its_labels():
    chances = np.float32([[0.7, 0.2, 0.1]])
    expected = -(np.array([0.1, 0.8, 0.1]) * np.log(chances)).sum()
    assert float(Identification(0.3)(np.array([1]), np.log(chances))) == pytest.approx(expected)
    from_softmax = Identification.from_config(Identification(0.3, from_logits=False).get_config())
    assert float(from_softmax(np.array([1]), chances)) == pytest.approx(expected)

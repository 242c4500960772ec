"""A model that 0.3.0 adapted, with its `Familiarity` layer, gives what it gave then."""

from pathlib import Path

import numpy as np
import pytest

import keras_vreid as vreid

ADAPTED = Path(__file__).parent / "adapted"


@pytest.mark.parametrize("engine", ["keras", "openvino"])
def test_it_has_the_same_fingerprint_and_embeddings(engine):
    embedder = vreid.Embedder(ADAPTED / "model", engine=engine, precision="float32")
    with np.load(ADAPTED / "recorded.npz") as recorded:
        assert embedder.fingerprint == recorded["fingerprint"]
        actual = embedder.embed(recorded["images"])
        np.testing.assert_allclose(actual, recorded["embeddings"], atol=1e-5)


def test_the_recorded_crops_fall_on_both_sides_of_its_gate():
    layers = vreid.from_preset(ADAPTED / "model").layers
    (gate,) = (layer for layer in layers if isinstance(layer, vreid.layers.Familiarity))
    with np.load(ADAPTED / "recorded.npz") as recorded:
        familiar, other = np.reshape(gate(np.float32(recorded["images"])), (2, 4))
    assert familiar.min() > 0.5 > other.max()

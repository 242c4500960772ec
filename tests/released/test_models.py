"""Models that earlier releases stored open with the fingerprints and embeddings that they had.

`models/format-1` was written by commit b43a482, and the others by 0.3.0. `recorded.json` holds what
those gave for `CROPS`, on Keras in float32.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from support import cosines

import keras_vreid as vreid
from keras_vreid.models.contract import tolerance_of
from keras_vreid.models.qd_dlf import separate_networks
from keras_vreid.zoo.fingerprint import fingerprint

MODELS = Path(__file__).parent / "models"
RECORDED = json.loads((MODELS / "recorded.json").read_text())
Y, X = np.mgrid[:45, :60]
CROPS = [np.dstack([X * 4 * n, Y * 5 + X * n, X * Y // n]).astype(np.uint8) for n in (1, 2, 3)]


@pytest.mark.parametrize("name", RECORDED)
def test_it_gives_what_it_gave(name):
    embedder = vreid.Embedder(MODELS / name, precision="float32")
    assert embedder.fingerprint == RECORDED[name]["fingerprint"]
    actual = embedder.embed(CROPS, normalize=False)
    np.testing.assert_allclose(actual, RECORDED[name]["embeddings"], atol=1e-4)


def test_its_int8_ranges_are_used():
    embedder = vreid.Embedder(MODELS / "int8", precision="int8")
    assert (embedder.precision, embedder.fingerprint) == ("int8", RECORDED["int8"]["fingerprint"])
    assert cosines(embedder.embed(CROPS), RECORDED["int8"]["embeddings"]).min() > 0.99


def test_a_cast_keeps_its_stored_fingerprint_in_its_folder_only(site, tmp_path):
    stored = RECORDED["cast"]["fingerprint"]
    assert fingerprint(vreid.from_preset(MODELS / "cast")) != stored
    vreid.quantize(MODELS / "cast", site[:2], tmp_path)
    assert vreid.Embedder(tmp_path, engine="keras").fingerprint == stored


def test_each_is_still_of_its_kind():
    bicubic = vreid.from_preset(MODELS / "bicubic")
    assert vreid.models.preprocessing_of(bicubic).resampling == "bicubic"
    assert tolerance_of(bicubic) == 0.9998
    joined = vreid.from_preset(MODELS / "joined.keras")
    assert [network.name for network in separate_networks(joined)] == ["first", "second"]
    probability = vreid.Verifier(MODELS / "siamese").probability(CROPS[:1], CROPS[1:2])
    np.testing.assert_allclose(probability, RECORDED["siamese"]["probability"], atol=1e-5)

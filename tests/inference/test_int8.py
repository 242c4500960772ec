import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cosines

import keras_vreid as vreid
from keras_vreid.inference import hardware
from keras_vreid.inference.engines import int8, openvino_engine

FAST = "resnet18_h.two_camera_simulated"
pytestmark = pytest.mark.skipif(not hardware.cpu_has_int8(), reason="needs int8 on x86")


@given(st.sampled_from([1, 3, 7]), st.integers(0, 100))
def test_rounding_errors_cancel_within_a_window(side, seed):
    kernel = np.random.default_rng(seed).uniform(-127, 127, (4, 3, side, side))
    errors = int8._round_evenly(kernel) - kernel
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() <= 0.5 + 1e-9


def test_the_fast_preset_runs_in_int8_close_to_float32(site):
    fast, exact = vreid.Embedder(FAST), vreid.Embedder(FAST, precision="float32")
    assert (fast.precision, fast.fingerprint) == ("int8", exact.fingerprint)
    assert 0.99 < cosines(fast.embed(site), exact.embed(site)).min() < 0.99999


def test_a_processor_that_gets_int8_wrong_does_not_use_it(monkeypatch):
    def crushed(graph, measured):
        int8.quantize(graph, int8.Int8Ranges([[a, b / 4, c / 4] for a, b, c in measured.ranges]))

    monkeypatch.setattr(openvino_engine, "quantize", crushed)
    assert vreid.Embedder(FAST).precision != "int8"


def test_any_model_can_be_measured_and_then_uses_int8_only_if_asked(
    small_model_folder, site, tmp_path
):
    assert vreid.quantize(small_model_folder, site, tmp_path / "a") > 0.99
    rounded, usual = (
        vreid.Embedder(tmp_path / "a", precision="int8"),
        vreid.Embedder(tmp_path / "a"),
    )
    assert rounded.precision == "int8" != usual.precision
    assert rounded.fingerprint == vreid.read_card(small_model_folder).fingerprint

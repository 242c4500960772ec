import platform
from dataclasses import replace

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cosines

import keras_vreid as vreid
from keras_vreid.inference import hardware
from keras_vreid.inference.engines import compilation, int8, int8_convolutions
from keras_vreid.inference.engines.int8_kernels import largest_per_output
from keras_vreid.workflows.quantization import carry_over

pytestmark = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"), reason="needs int8 on x86"
)


@given(st.sampled_from([1, 3, 7]), st.integers(0, 100))
def test_rounding_errors_cancel_within_a_window(side, seed):
    kernel = np.random.default_rng(seed).uniform(-127, 127, (4, 3, side, side))
    errors = int8_convolutions._round_evenly(kernel) - kernel
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() <= 0.5 + 1e-9


@given(st.integers(1, 9), st.integers(0, 100))
def test_no_pair_of_products_overflows_16_bits(inputs, seed):
    kernel = np.random.default_rng(seed).normal(size=(5, inputs))
    levels = np.rint(kernel * 127 / largest_per_output(kernel, overflows=True)[:, None])
    for row in levels:
        for first in range(0, inputs, 2):
            pair = row[first : first + 2]
            assert 255 * max(pair.clip(0).sum(), (-pair).clip(0).sum()) < 2**15


def test_the_fast_preset_runs_in_int8_close_to_float32(site):
    fast, exact = (vreid.Embedder("fast", precision=each) for each in ("int8", "float32"))
    assert (fast.precision, fast.fingerprint) == ("int8", exact.fingerprint)
    assert 0.99 < cosines(fast.embed(site), exact.embed(site)).min() < 0.99999
    assert (vreid.Embedder("fast").precision == "int8") == hardware.cpu_has_int8()


def test_a_processor_that_gets_int8_wrong_does_not_use_it(monkeypatch):
    def crushed(graph, measured):
        ranges = [(norm, low / 4, high / 4) for norm, low, high in measured.ranges]
        int8.quantize(graph, replace(measured, ranges=ranges))

    monkeypatch.setattr(compilation, "quantize", crushed)
    monkeypatch.setattr(compilation.Compilation, "load", lambda _: None)
    monkeypatch.setattr(compilation.Compilation, "save", lambda *_: None)
    assert vreid.Embedder("fast", precision="int8").precision != "int8"


def test_a_model_with_nothing_to_round_is_refused(site, tmp_path):
    images = keras.Input((8, 8, 3))
    vreid.save_model(keras.Model(images, keras.layers.Flatten()(images * 2)), tmp_path / "a")
    with pytest.raises(vreid.InputError, match="no convolution or transformer block"):
        vreid.quantize(tmp_path / "a", site, tmp_path / "b")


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

    start = vreid.from_preset(tmp_path / "a")
    vreid.save_model(keras.Model(start.input, keras.layers.Dense(9)(start.output)), tmp_path / "b")
    carry_over(tmp_path / "a", tmp_path / "b")
    assert vreid.Embedder(tmp_path / "b", precision="int8").precision == "int8"

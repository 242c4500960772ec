import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cosines

import keras_vreid as vreid
from keras_vreid.zoo.fingerprint import fingerprint
from keras_vreid.zoo.weights import read_weights, standalone_files, write_weights

PART = "hdfln.two_camera"


def dense_model():
    keras.utils.set_random_seed(0)
    images = keras.Input((16, 16, 3))
    return keras.Model(images, keras.layers.Dense(256)(keras.layers.Flatten()(images)))


@given(st.lists(st.integers(1, 9), min_size=2, max_size=4), st.integers(0, 99))
def test_8_bits_are_within_half_a_step_of_each_channel(tmp_path_factory, shape, seed):
    rng, file = np.random.default_rng(seed), tmp_path_factory.mktemp("bits") / "w"
    kernel = np.float32(rng.normal(size=shape) * 10.0 ** rng.integers(-6, 6, shape[-1]))
    kernel[..., 0] *= seed % 2
    write_weights(file, {"kernel": kernel}, {"kernel": 8})
    restored = read_weights(file)["kernel"]
    for channel in range(shape[-1]):
        step = np.abs(kernel[..., channel]).max() / 127
        assert np.abs(restored - kernel)[..., channel].max() <= 0.5001 * step


def test_a_model_in_8_bits_has_the_fingerprint_of_what_loads(tmp_path):
    model = dense_model()
    card = vreid.save_model(model, tmp_path, bits=8)
    loaded = vreid.from_preset(tmp_path)
    assert card.fingerprint == fingerprint(loaded) != fingerprint(model)
    assert fingerprint(model) == fingerprint(dense_model())
    assert (tmp_path / "embedding.safetensors").stat().st_size < 1.02 * model.count_params()
    images = np.random.default_rng(0).uniform(0, 255, (4, 16, 16, 3))
    assert cosines(loaded(images), model(images)).min() > 0.9999


def test_weights_that_a_preset_holds_are_not_stored_again(tmp_path):
    part = vreid.from_preset(PART)
    model = keras.Model(part.input, keras.layers.Dense(2)(part.output))
    card = vreid.save_model(model, tmp_path / "joined", parts=[PART])
    assert (tmp_path / "joined" / "embedding.safetensors").stat().st_size < 20_000
    (tmp_path / "copy").mkdir()
    for name, content in standalone_files(tmp_path / "joined").items():
        (tmp_path / "copy" / name).write_bytes(content)
    assert (card.parts, vreid.read_card(tmp_path / "copy").parts) == ([PART], [])
    for folder in ("joined", "copy"):
        assert fingerprint(vreid.from_preset(tmp_path / folder)) == fingerprint(model)


def test_a_part_must_be_a_preset(tmp_path, small_model_folder):
    with pytest.raises(vreid.InputError, match="not installed"):
        vreid.save_model(dense_model(), tmp_path, parts=[str(small_model_folder)])

"""What a model is follows from its layers' classes and from registries, never from names."""

import keras
import pytest
from support import small_model

import keras_vreid as vreid
from keras_vreid import models
from keras_vreid.models import trunks
from keras_vreid.models.qd_dlf import separate_networks
from keras_vreid.models.siamese import is_siamese


def test_a_new_trunk_takes_one_function_and_one_registration(monkeypatch):
    def patches(*, input_size=32, width=4):
        images = keras.Input((input_size, input_size, 3))
        return keras.Model(images, keras.layers.Conv2D(width, 8, strides=8)(images))

    monkeypatch.setattr(trunks, "_TRUNKS", dict(trunks._TRUNKS))
    models.register_trunk("patches", patches)
    assert "patches" in models.list_trunks()
    trunk = models.build_trunk("patches", input_size=64, width=5)
    assert models.DirectionalHead(trunk).output_shape == (None, 20)
    with pytest.raises(vreid.InputError, match='Did you mean "width"'):
        models.build_trunk("patches", widht=5)


def test_a_siamese_model_is_known_under_any_names():
    shared = small_model()
    siamese = models.Siamese(3, shared)
    for number, layer in enumerate(siamese.layers):
        layer.name = f"renamed_{number}"
    assert models.embedding_model(siamese) is shared
    assert models.verification_head(siamese).output_shape == (None, 2)


def test_a_users_names_do_not_change_a_models_kind(tmp_path):
    base = small_model()
    same = keras.layers.Identity(name="same")(keras.layers.Identity(name="both_sides")(base.output))
    joined = keras.layers.Concatenate(name="separate_networks")([same, base(base.input)])
    model = keras.Model(base.input, joined)
    vreid.save_model(model, tmp_path)
    for each in (model, vreid.from_preset(tmp_path)):
        assert (is_siamese(each), separate_networks(each), each.output_shape) == (
            False,
            [],
            (None, 32),
        )

"""Models that give other outputs have other fingerprints, however small the difference."""

import keras
import numpy as np
import pytest
from keras import layers, ops

import keras_vreid as vreid
from keras_vreid.models.copying import with_precision
from keras_vreid.zoo.fingerprint import fingerprint

IMAGES = np.random.default_rng(0).uniform(0, 255, (2, 4, 4, 3)).astype(np.float32)


@keras.saving.register_keras_serializable("tests")
class Shift(layers.Layer):
    def __init__(self, seed=None, table=None, **kwargs):
        super().__init__(**kwargs)
        self.seed, self.table = seed, table

    def call(self, x, factor=1.0):
        return x * factor + (self.seed or 0) + (self.table or {}).get("name", 0)

    def get_config(self):
        return {**super().get_config(), "seed": self.seed, "table": self.table and dict(self.table)}


def model_of(function, dtype=None):
    images = keras.Input((4, 4, 3), dtype=dtype)
    return keras.Model(images, function(layers.Flatten()(images)))


def cast(dtype):
    return model_of(lambda x: ops.cast(ops.cast(x, dtype), "float32"))


def nested(inner):
    images = keras.Input((4, 4, 3))
    return keras.Model(images, inner(images))


def wrapped(dtype):
    inner = keras.Input((3,))
    step = layers.TimeDistributed(keras.Model(inner, ops.cast(inner, dtype), name="step"))
    return model_of(lambda x: layers.Flatten()(step(layers.Reshape((16, 3))(x))))


def difference(swapped):
    pair = [keras.Input((48,)), keras.Input((48,))]
    inner = keras.Model(pair[::-1] if swapped else pair, layers.Subtract()(pair))
    return model_of(lambda x: inner([x, x * 2]))


def as_bytes(dtype):
    images = keras.Input((4, 4, 3), dtype=dtype)
    return keras.Model(images, layers.Flatten()(layers.Rescaling(1.0)(images)))


PAIRS = {
    "a cast": (cast, "float32", "int32"),
    "a cast that rounds": (cast, "float16", "bfloat16"),
    "a cast in a nested model": (lambda d: nested(cast(d)), "float32", "int32"),
    "a cast in a sequential model": (
        lambda d: keras.Sequential([keras.Input((4, 4, 3)), cast(d)]),
        "float32",
        "int32",
    ),
    "a cast inside a layer": (wrapped, "float16", "int32"),
    "the input's type": (as_bytes, "float32", "uint8"),
    "which output": (lambda n: model_of(lambda x: ops.split(x, 2, axis=1)[n]), 0, 1),
    "the inputs' order": (difference, False, True),
    "an argument of zero": (lambda k: model_of(lambda x: Shift()(x, **k)), {}, {"factor": 0.0}),
    "a seed": (lambda seed: model_of(Shift(seed)), 0, 1),
    "a key in a setting": (lambda n: model_of(Shift(table={"name": n})), 1, 2),
}


@pytest.mark.parametrize("difference", PAIRS)
def test_other_outputs_mean_another_fingerprint(difference):
    build, *choices = PAIRS[difference]
    first, second = map(build, choices)
    outputs = [np.float32(model(ops.convert_to_tensor(IMAGES))) for model in (first, second)]
    assert not np.array_equal(*outputs)
    assert fingerprint(first) != fingerprint(second)
    assert fingerprint(second) == fingerprint(with_precision(second, "mixed_bfloat16"))


def test_a_cast_keeps_its_fingerprint_through_storage(tmp_path):
    model = cast("int32")
    model.save(tmp_path / "model.keras")
    card = vreid.save_model(model, tmp_path / "folder")
    sources = (model, tmp_path / "folder", tmp_path / "model.keras")
    assert {vreid.Embedder(each, engine="keras").fingerprint for each in sources} == {
        card.fingerprint
    }


def test_a_tolerance_decides_no_output():
    models = [model_of(vreid.layers.Tolerance(lowest)) for lowest in (0.9, 0.99)]
    assert fingerprint(models[0]) == fingerprint(models[1])

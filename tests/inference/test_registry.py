import keras
import numpy as np
import pytest
from support import cosines, small_model

import keras_vreid as vreid
from keras_vreid.inference import LocalEngine, ModelSource, engines, register_engine
from keras_vreid.inference.engines.probes import lowest_cosine, probe_images
from keras_vreid.inference.loading import load_engine
from keras_vreid.models.contract import tolerance_of


class EagerEngine(LocalEngine):
    """All that a new engine needs."""

    name, precision, batch_size = "eager", "float32", 5

    def __init__(self, source, precision):
        self._model, self.fingerprint = source.reference.model, source.reference.fingerprint
        self.preprocessing = vreid.models.preprocessing_of(self._model)
        self.features = self._model.output_shape[1]

    def run(self, images):
        return np.asarray(self._model(np.stack(images)))


def test_a_new_engine_takes_one_class_and_one_registration(site, small_model_folder, monkeypatch):
    monkeypatch.setattr(engines, "_OPENERS", dict(engines._OPENERS))
    with pytest.raises(vreid.InputError, match='`engine` cannot be "eager"'):
        vreid.Embedder(small_model_folder, engine="eager")
    register_engine("eager", EagerEngine)
    new, usual = (vreid.Embedder(small_model_folder, engine=e) for e in ("eager", "keras"))
    assert (new.engine, new.fingerprint, new.input_size) == ("eager", usual.fingerprint, (32, 32))
    assert cosines(new.embed(site), usual.embed(site)).min() > 0.99999


@pytest.mark.parametrize("engine", ["keras", "openvino"])
def test_several_outputs_are_joined_and_a_cached_model_is_not_built(engine):
    images = keras.Input((32, 48, 3))
    maps = keras.layers.Conv2D(2, 8, strides=8)(images)
    model = keras.Model(images, [maps, keras.layers.GlobalMaxPooling2D()(maps)])
    first = load_engine(ModelSource(lambda: model, "detection", "two outputs"), engine, "float32")
    batch = probe_images((32, 48))
    expected = np.hstack([np.reshape(output, (len(batch), -1)) for output in model(batch)])
    np.testing.assert_allclose(first.run(batch), expected, rtol=1e-4, atol=1e-3)
    if engine == "openvino":
        again = load_engine(ModelSource(pytest.fail, "detection", "two outputs"), engine, "float32")
        assert (again.name, again.fingerprint) == (engine, first.fingerprint)


def test_a_model_stores_its_own_tolerance(tmp_path):
    base = small_model()
    strict = keras.Model(base.input, vreid.layers.Tolerance(1 - 1e-9)(base.output))
    vreid.save_model(strict, tmp_path)
    assert tolerance_of(vreid.from_preset(tmp_path)) == 1 - 1e-9
    # The second time, the tolerance comes from the cache.
    assert [vreid.Embedder(tmp_path).precision for _ in range(2)] == ["float32"] * 2
    assert lowest_cosine("bfloat16", "bfloat16", 1 - 1e-9) == 0.997
    assert lowest_cosine("bfloat16", "auto", 0.9) == lowest_cosine("mixed", "bfloat16", 0.9) == 0.9

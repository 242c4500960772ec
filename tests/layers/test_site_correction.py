import keras
import numpy as np
import pytest

from keras_vreid import SiteFit
from keras_vreid.layers import SiteCorrection


@pytest.mark.parametrize(("policy", "error"), [("float32", 1e-6), ("mixed_bfloat16", 0.02)])
def test_it_equals_the_site_fit_before_and_after_saving(policy, error, tmp_path):
    rng = np.random.default_rng(0)
    directions = np.linalg.qr(rng.normal(size=(12, 5)))[0].T
    fit = SiteFit(*map(np.float32, (rng.normal(size=12) / 6, directions, rng.uniform(0, 2, 5))))
    vectors = np.float32(rng.normal(size=(4, 12)) * [[0], [1e-3], [1], [1e3]])
    inputs = keras.Input((12,))
    model = keras.Model(inputs, SiteCorrection.from_fit(fit, dtype=policy)(inputs))
    model.save(tmp_path / "model.keras")
    assert not model.trainable_weights
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        actual = keras.ops.convert_to_numpy(keras.ops.cast(each(vectors), "float32"))
        np.testing.assert_allclose(actual, fit.apply(vectors), atol=error)

"""Runs on whichever backend Keras has. tests/test_jax.py runs it again on JAX."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_vreid import layers

POOLINGS = {
    layers.HorizontalAveragePooling: lambda x: list(x),
    layers.VerticalAveragePooling: lambda x: list(x.T),
    layers.DiagonalAveragePooling: lambda x: diagonals(x),
    layers.AntiDiagonalAveragePooling: lambda x: diagonals(np.fliplr(x)),
}
WITH_OWN_GRADIENT = [(kind, (3, 5, 2)) for kind in POOLINGS] + [
    (layers.SpatialNormalization, (7, 2))
]
OTHERS = [
    (layers.GeneralizedMeanPooling, (3, 5, 2)),
    (layers.InstanceNormalization, (3, 5, 2)),
    (layers.CentreWeightedPooling, (3, 5, 2)),
    (layers.PatchTokens, (3, 5, 2)),
    (layers.SelfAttention, (5, 6)),
    (layers.LayerScale, (5, 6)),
    (layers.Resize, (3, 5, 2)),
    (layers.Mirror, (3, 5, 2)),
    (layers.BicubicInput, (3, 5, 2)),
    (layers.Tolerance, (3, 5, 2)),
    (layers.BatchNormNeck, (6,)),
    (layers.SquaredDifference, (6,)),
]
RNG = np.random.default_rng(0)


def diagonals(grid):
    return [np.diagonal(grid, k) for k in range(grid.shape[1] - 1, -grid.shape[0], -1)]


def as_array(tensor):
    return keras.ops.convert_to_numpy(keras.ops.cast(tensor, "float32"))


def gradient(layer, inputs, upstream):
    def total(x):
        return keras.ops.sum(keras.ops.cast(layer(x), "float32") * upstream)

    inputs = keras.ops.convert_to_tensor(inputs, "float32")
    if keras.backend.backend() == "jax":
        import jax

        return as_array(jax.jit(jax.grad(total))(inputs))
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(inputs)
        result = total(inputs)
    return as_array(tape.gradient(result, inputs))


def normalized_by_loop(values, window):
    before, after = (window - 1) // 2, window // 2
    squares = [(values[max(0, j - before) : j + after + 1] ** 2).sum(0) for j in range(len(values))]
    return values / np.sqrt(1 + np.array(squares))


def test_the_papers_worked_examples():
    f = np.r_[np.nan, RNG.normal(size=16)].astype(np.float32)
    h, v, d, a = (as_array(kind()(f[1:].reshape(1, 4, 4, 1)))[0, :, 0] for kind in POOLINGS)
    expected = [f[[1, 2, 3, 4]], f[[4, 8, 12, 16]], f[[9, 14]], f[[4, 7, 10, 13]]]
    np.testing.assert_allclose([h[0], v[3], d[5], a[3]], [x.mean() for x in expected], atol=1e-6)
    np.testing.assert_allclose([d[0], d[6], a[0], a[6]], f[[4, 13, 1, 16]], atol=1e-6)


@pytest.mark.parametrize("kind", POOLINGS)
@settings(max_examples=6)
@given(st.integers(1, 6), st.integers(1, 6))
def test_pooling_equals_a_loop_on_any_map(kind, height, width):
    maps = RNG.normal(size=(2, height, width, 3)).astype(np.float32)
    expected = [[line.mean() for line in POOLINGS[kind](maps[1, :, :, c])] for c in range(3)]
    np.testing.assert_allclose(as_array(kind()(maps))[1].T, expected, atol=1e-5)


@settings(max_examples=10)
@given(st.integers(1, 8), st.integers(1, 6))
def test_spatial_normalization_equals_a_loop(positions, window):
    values = 3 * RNG.normal(size=(2, positions, 3)).astype(np.float32)
    actual = as_array(layers.SpatialNormalization(window)(values))
    np.testing.assert_allclose(actual[1], normalized_by_loop(values[1], window), atol=1e-5)


def test_a_window_of_four_runs_from_one_before_to_two_after():
    values = np.float32([1, 2, 3, 4, 5, 6]).reshape(1, 6, 1)
    actual = as_array(layers.SpatialNormalization()(values))[0, 2, 0]
    assert actual == pytest.approx(3 / np.sqrt(1 + 4 + 9 + 16 + 25))


@pytest.mark.parametrize(("kind", "shape"), WITH_OWN_GRADIENT)
def test_gradients_equal_finite_differences(kind, shape):
    layer, inputs = kind(), RNG.normal(size=(1, *shape)).astype(np.float32)
    upstream = RNG.normal(size=layer.compute_output_shape(inputs.shape)).astype(np.float32)
    steps = 0.01 * np.eye(inputs.size, dtype=np.float32).reshape(-1, *shape)
    changes = (as_array(layer(inputs + steps)) - as_array(layer(inputs - steps))) * upstream
    expected = changes.sum(axis=(1, 2)).reshape(inputs.shape) / 0.02
    np.testing.assert_allclose(gradient(layer, inputs, upstream), expected, atol=1e-3)
    halved = gradient(kind(dtype="mixed_bfloat16"), inputs, upstream)
    np.testing.assert_allclose(halved, expected, atol=0.03)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_familiarity_equals_a_loop(policy):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 200, (1, 33, 48, 3)) + rng.integers(0, 50, (9, 33, 48, 3))
    cells = np.log(images[:, :32].reshape(9, 16, 2, 16, 3, 3).mean(axis=(2, 4)).reshape(9, -1) + 8)
    mean, whitening = cells.mean(axis=0), rng.normal(size=(768, 768)) / 49
    centres = (cells[:2] - mean) @ whitening
    layer = layers.Familiarity(2, dtype=policy)
    layer.build(images.shape)
    layer.set_weights([np.exp(mean), whitening, centres])
    nearest = [min(np.linalg.norm((c - other) @ whitening) for other in cells[:2]) for c in cells]
    expected = np.interp(nearest, [1, 1.5], [1, 0])
    assert ((expected > 0) & (expected < 1)).any()
    np.testing.assert_allclose(as_array(layer(np.float32(images)))[:, 0], expected, atol=0.01)


def test_the_gradient_is_equation_5_when_all_positions_share_a_window():
    p, upstream = RNG.normal(size=(2, 1, 4, 3)).astype(np.float32)
    scale = np.sqrt(1 + (p**2).sum(axis=1, keepdims=True))
    z = p / scale
    expected = (upstream - z * (upstream * z).sum(axis=1, keepdims=True)) / scale
    actual = gradient(layers.SpatialNormalization(window=7), p, upstream)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(("kind", "shape"), WITH_OWN_GRADIENT + OTHERS)
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16", "mixed_float16"])
def test_every_layer_fits_and_reloads_with_an_unknown_batch_size(kind, shape, policy, tmp_path):
    inputs = keras.Input(shape)
    hidden = keras.layers.Dense(shape[-1], kernel_initializer="identity", dtype=policy)(inputs)
    wrap = (lambda x: [x, 3 * x]) if kind is layers.SquaredDifference else (lambda x: x)
    model = keras.Model(inputs, kind(dtype=policy)(wrap(hidden)))
    rng = np.random.default_rng(1)
    x = rng.uniform(0.1, 1, (5, *shape)).astype(np.float32)
    outputs = model(x)
    assert tuple(outputs.shape) == (5, *model.output_shape[1:])
    assert keras.backend.standardize_dtype(outputs.dtype) == policy.removeprefix("mixed_")
    # Outputs that are centred on zero have no small relative error.
    near = 0.03 if kind is layers.InstanceNormalization else 0
    np.testing.assert_allclose(as_array(outputs), as_array(kind()(wrap(x))), rtol=0.04, atol=near)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(as_array(loaded(x)), as_array(outputs))
    loaded.compile(keras.optimizers.SGD(0.1), "mse", auto_scale_loss=False)
    loaded.fit(x, rng.normal(size=outputs.shape), batch_size=3, verbose=0, shuffle=False)
    assert 0 < np.abs(loaded.get_weights()[0] - model.get_weights()[0]).max() < 10


def test_gem_is_the_cubic_mean():
    maps = RNG.uniform(0.1, 2, (2, 3, 4, 5)).astype(np.float32)
    expected = (maps**3).mean(axis=(1, 2)) ** (1 / 3)
    np.testing.assert_allclose(as_array(layers.GeneralizedMeanPooling()(maps)), expected, rtol=1e-5)


def test_a_wrong_shape_is_explained():
    with pytest.raises(ValueError, match="known height and width"):
        layers.DiagonalAveragePooling()(keras.Input((None, 4, 2)))
    with pytest.raises(ValueError, match="batch, positions, channels"):
        layers.SpatialNormalization()(keras.Input((4, 4, 2)))
    with pytest.raises(ValueError, match="two tensors of one shape"):
        layers.SquaredDifference()([keras.Input((4,)), keras.Input((5,))])

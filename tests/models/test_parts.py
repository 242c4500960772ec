"""Heads on any trunk, trunks from any model, and any input size."""

import keras
import numpy as np
import pytest
from support import cosines, small_model

import keras_vreid as vreid
from keras_vreid import models
from keras_vreid.models.convolutions import avoid_xla
from keras_vreid.models.copying import with_precision

RNG = np.random.default_rng(0)


def patches(size=(32, 32), patch=8, name=None):
    images = keras.Input((*size, 3))
    return keras.Model(images, keras.layers.Conv2D(4, patch, patch)(images), name=name)


def images_for(model):
    return RNG.uniform(0, 255, (2, *model.input_shape[1:])).astype(np.float32)


@pytest.mark.parametrize("size", [(56, 56), (40, 72), (32, 64)])
def test_the_grid_averages_any_map_by_area(size):
    trunk = patches(size)
    images = images_for(trunk)
    rows = np.asarray(trunk(images)).mean(axis=2)
    expected = rows.repeat(4, axis=1).reshape(2, 4, -1, 4).mean(axis=2).reshape(2, -1)
    np.testing.assert_allclose(
        models.DirectionalHead(trunk, neck=False)(images), expected, atol=1e-3
    )


@pytest.mark.parametrize("leading", [0, 1, 5])
@pytest.mark.parametrize("head", [models.PooledHead, lambda t: models.DirectionalHead(t, "HVDA")])
def test_tokens_pool_as_the_map_that_they_came_from(head, leading):
    trunk = patches((64, 96))
    tokens = keras.layers.ZeroPadding1D((leading, 0))(keras.layers.Reshape((-1, 4))(trunk.output))
    images = images_for(trunk)
    np.testing.assert_allclose(head(keras.Model(trunk.input, tokens))(images), head(trunk)(images))


def test_a_trunk_of_no_fixed_size_is_given_one():
    trunk = patches((None, None))
    with pytest.raises(vreid.InputError, match="with_input_size"):
        models.PooledHead(trunk)
    assert models.PooledHead(models.with_input_size(trunk, 48)).input_shape == (None, 48, 48, 3)


@pytest.mark.parametrize("grid", [2, 4, None])
def test_another_size_keeps_the_weights_and_the_embedding_size(grid):
    model = models.DirectionalHead(patches(patch=8), "HD", grid=grid)
    resized = models.with_input_size(model, (40, 56))
    trunk = patches((40, 56))
    trunk.set_weights(model.get_weights()[:2])
    images = images_for(trunk)
    expected = models.DirectionalHead(trunk, "HD", grid=grid or 4)(images)
    np.testing.assert_allclose(resized(images), expected, atol=1e-3)


def test_a_layer_that_is_tied_to_one_size_is_named():
    trunk = patches()
    model = keras.Model(trunk.input, keras.layers.Reshape((64,), name="fixed")(trunk.output))
    with pytest.raises(vreid.InputError, match="layer fixed is tied"):
        models.with_input_size(model, 64)


def test_each_joined_networks_trunk_is_found_and_shares_its_weights():
    trunks = [patches((48, 48), name="a"), patches(name="b"), patches(name="c")]
    pair = models.Ensemble(
        [models.DirectionalHead(trunks[1], grid=2), models.PooledHead(trunks[2])]
    )
    joined = models.Joined([models.DirectionalHead(trunks[0], "DA"), pair])
    found = models.trunks_of(joined)
    assert list(found) == ["a_da", "b_h", "c_average"]
    for trunk, expected in zip(found.values(), trunks, strict=True):
        images = images_for(expected)
        np.testing.assert_array_equal(trunk(images), expected(images))
    models.trunk_of(joined).trainable = False
    assert [len(trunk.trainable_weights) for trunk in trunks] == [0, 2, 2]
    with pytest.raises(vreid.InputError, match='Did you mean "b_h"'):
        models.trunk_of(joined, "b_hh")


def test_a_nested_networks_trunk_keeps_the_scaling_before_it():
    trunk, images = patches(), keras.Input((32, 32, 3))
    model = keras.Model(images, models.PooledHead(trunk)(keras.layers.Rescaling(0.5)(images)))
    batch = images_for(model)
    np.testing.assert_allclose(models.trunk_of(model)(batch), trunk(batch / 2), atol=1e-4)


def test_a_preset_at_another_size_gives_much_the_same_embeddings(site):
    own, resized = (vreid.from_preset("fast", input_size=size) for size in (None, 144))
    embeddings = [m(models.preprocessing_of(m).read(site, range(4))) for m in (own, resized)]
    assert resized.input_shape[1] == 144 and cosines(*embeddings).min() > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"groups": 4, "filters": 8, "strides": 2},
        {"groups": 4, "filters": 4, "dilation_rate": 2},
        {"groups": 4, "filters": 4, "strides": (1, 2)},
        {"groups": 2, "filters": 6, "data_format": "channels_first"},
    ],
)
def test_grouped_convolutions_give_the_same_without_xla(options):
    layer = keras.layers.Conv2D(kernel_size=3, padding="same", **options)
    inputs = RNG.normal(size=(2, 4, 4, 4)).astype(np.float32)
    expected = layer(inputs)
    avoid_xla(layer)
    np.testing.assert_allclose(layer(inputs), expected, atol=1e-5)


def test_a_model_compiled_with_a_users_loss_is_copied():
    model = small_model()
    model.compile("sgd", lambda labels, outputs: outputs)
    images = images_for(model)
    np.testing.assert_array_equal(with_precision(model, "float32")(images), model(images))


def test_an_ibn_trunk_starts_from_a_plain_resnets_weights(monkeypatch, tmp_path):
    from safetensors.numpy import save_file

    from keras_vreid.models import ibn
    from keras_vreid.models.timm_weights import TORCH_NAMES

    monkeypatch.setattr(ibn, "_STAGES", ((1, 1, 1),))
    plain = models.ResNet(50, stages=1, input_size=32, weights=None)
    tensors = {
        f"{layer.name.replace('_', '.')}.{TORCH_NAMES[w.name]}": RNG.uniform(size=w.shape[::-1])
        for layer in plain.layers
        for w in layer.weights
    }
    save_file(tensors, tmp_path / "resnet")
    monkeypatch.setattr(ibn, "download_imagenet_weights", lambda depth: tmp_path / "resnet")
    trunk = models.build_trunk("resnet50_ibn_nl", input_size=32)
    gammas = [trunk.get_layer(f"backbone-layer1-0-bn1-{half}").gamma for half in ("IN", "BN")]
    np.testing.assert_allclose(np.hstack(gammas), tensors["layer1.0.bn1.weight"], atol=1e-6)
    assert not np.any(trunk.get_layer("backbone-NL_1-0-W-1").gamma)

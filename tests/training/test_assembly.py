import keras
import numpy as np
import pytest
import tensorflow as tf
from support import small_model

from keras_vreid.data.images import Preprocessing
from keras_vreid.training import assembly, load_recipe
from keras_vreid.training.fused_norm import fuse
from keras_vreid.training.starting import starting_model

IMAGES = np.random.default_rng(0).uniform(0, 255, (4, 32, 32, 3)).astype(np.float32)


@pytest.mark.parametrize("training", [True, False])
def test_fused_normalization_equals_keras(training):
    results = []
    for is_fused in (False, True):
        layer = keras.layers.BatchNormalization(momentum=0.5)
        inputs = tf.constant(IMAGES[:, :2, :2] / 50)
        if is_fused:
            fuse(layer)
        layer.build(inputs.shape)
        layer.set_weights(list(np.random.default_rng(1).uniform(0.5, 2, (4, 3))))
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=training)
            total = tf.reduce_sum(tf.sin(outputs))
        gradients = tape.gradient(total, [inputs, *layer.trainable_weights])
        results.append([outputs, *gradients, *layer.get_weights()])
    for plain, fused in zip(*results, strict=True):
        np.testing.assert_allclose(fused, plain, atol=1e-4)


def test_the_qd_dlf_objective_is_equation_6():
    network, labels = small_model(), np.array([0, 1, 2, 0])
    model = assembly.training_model(network, 3, 10, load_recipe("qd-dlf-veri"))
    kernel = np.random.default_rng(0).normal(size=(16, 3))
    model.get_layer("identify").kernel.assign(kernel)
    odds = np.exp(np.asarray(network(IMAGES)) @ kernel)
    entropy = -np.log(odds[range(4), labels] / odds.sum(axis=1)).mean()
    loss = model.test_on_batch(IMAGES, dict.fromkeys(model.output, labels), return_dict=True)[
        "loss"
    ]
    assert loss == pytest.approx(entropy + 0.005 / 2 * (kernel**2).sum(), rel=1e-4)


def test_the_siamese_objective_weighs_its_three_losses():
    model = assembly.training_model(small_model(), 3, 10, load_recipe("siamese"))
    pair, targets = [IMAGES[:2], IMAGES[2:]], [np.array([0, 1]), np.array([0, 2]), np.array([1, 0])]
    targets, outputs = dict(zip(["id_a", "id_b", "same"], targets, strict=True)), model(pair)
    entropies = [
        -np.log(np.asarray(outputs[name])[range(2), targets[name]]).mean() for name in targets
    ]
    decay = 5e-4 / 2 * sum((w**2).sum() for w in model.get_weights() if w.ndim > 1)
    loss = model.test_on_batch(pair, targets | {"embedding": np.zeros(4)}, return_dict=True)["loss"]
    assert loss == pytest.approx(np.dot(entropies, [0.5, 0.5, 1]) + decay, rel=1e-4)


def test_the_siamese_recipes_negatives_rise_from_one_to_four(site):
    batches = assembly.recipe_batches(site, Preprocessing((28, 28)), load_recipe("siamese"))
    assert batches.source.size == (32, 32)
    for batches.epoch, matches in ((0, 24), (74, 10)):
        (first, _), targets = next(iter(batches.dataset()))
        assert (tuple(first.shape), int(np.sum(targets["same"]))) == ((48, 28, 28, 3), matches)


def test_the_papers_initialization():
    spec = load_recipe("qd-dlf-veri", model={"head": "D", "width": 0.25}).model
    kernel = np.asarray(starting_model(spec).get_layer("SDU5_conv").kernel)
    assert kernel.std() == pytest.approx(0.01, rel=0.02)

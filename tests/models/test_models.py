import keras
import numpy as np
import pytest
from support import cosines, run_python

import keras_vreid as vreid
from keras_vreid import models

TINY = {"width": 0.06, "input_size": 64}


def trunk(depth=18):
    return models.ResNet(depth, stages=1, input_size=64, weights=None)


BUILDERS = {
    "H": lambda: models.HDFLN(**TINY),
    "QD": lambda: models.QDDLF(**TINY),
    "F": lambda: models.FDLF(128, **TINY),
    "directional": lambda: models.DirectionalHead(trunk(), "HVDA", spatial_normalization=True),
    "gem": lambda: models.PooledHead(trunk(50), "gem"),
    "ensemble": lambda: models.Ensemble([models.HDFLN(**TINY), models.PooledHead(trunk())]),
    "siamese": lambda: models.Siamese(3, trunk()),
}
RELOAD = """
import sys, pathlib, numpy as np, keras_vreid as vreid
folder = pathlib.Path(sys.argv[1])
images = np.load(folder / "images.npy")
for stored in folder.glob("model-*"):
    model = vreid.from_preset(stored)
    if len(model.inputs) == 2:
        model = vreid.models.embedding_model(model)
    np.save(folder / f"from-{stored.name}.npy", model(images))
"""


def fitted(folder):
    """Fits and saves every model both ways, and has one fresh process load them all."""
    rng = np.random.default_rng(0)
    images = rng.uniform(0, 255, (4, 4, 4, 3)).astype(np.float32).repeat(16, 1).repeat(16, 2)
    np.save(folder / "images.npy", images)
    results = {}
    for name, build in BUILDERS.items():
        keras.utils.set_random_seed(0)
        model = build()
        network = models.embedding_model(model) if name == "siamese" else model
        start = network.get_weights()[0]
        if name == "siamese":
            model.compile("sgd", ["sparse_categorical_crossentropy"] * 3)
            model.fit([images, images[::-1]], [np.array([0, 1, 1, 0])] * 3, verbose=0)
        else:
            model.compile("sgd", vreid.training.Contrastive(), run_eagerly=True)
            model.fit(images, np.array([0, 1, 1, 0]), verbose=0)
        assert not np.array_equal(network.get_weights()[0], start)
        model.save(folder / f"model-{name}.keras")
        vreid.save_model(model, folder / f"model-{name}")
        results[name] = model, np.asarray(network(images))
    run_python("-c", RELOAD, folder)
    return folder, images, results


def test_fit_save_load_and_embed(tmp_path, subtests):
    # One test, as each worker that got a part of it would fit every model again.
    folder, images, results = fitted(tmp_path)
    for name in BUILDERS:
        with subtests.test(name):
            check_loading_and_embedding(folder, images, results, name)
    check_the_verifier_against_the_siamese_model(folder, images, results)


def check_loading_and_embedding(folder, images, results, name):
    _, expected = results[name]
    for stored in (f"model-{name}", f"model-{name}.keras"):
        np.testing.assert_allclose(np.load(folder / f"from-{stored}.npy"), expected, atol=1e-5)
    embedder = vreid.Embedder(folder / f"model-{name}", precision="float32")
    assert embedder.engine == "openvino"
    assert cosines(embedder.embed(images), expected).min() > 0.9999
    assert embedder.fingerprint == vreid.read_card(folder / f"model-{name}").fingerprint


def check_the_verifier_against_the_siamese_model(folder, images, results):
    model, _ = results["siamese"]
    expected = np.asarray(model([images, images[::-1]])[2])[:, 1]
    for source in (model, folder / "model-siamese"):
        actual = vreid.Verifier(source).probability(images, images[::-1])
        np.testing.assert_allclose(actual, expected, atol=0.01)
    with pytest.raises(vreid.InputError, match="no verification head"):
        vreid.Verifier(folder / "model-H")


def test_shapes_follow_table_1():
    table = {"Conv0": (128, 128, 64)}
    for number, channels in enumerate((64, 128, 192, 256, 320), start=1):
        table[f"SDU{number}"] = (256 >> number, 256 >> number, channels)
        table[f"MP{number}"] = (128 >> number, 128 >> number, channels)
    joined = models.QDDLF()
    assert joined.output_shape == (None, 7040)
    for direction, positions in zip("HVDA", (4, 4, 7, 7), strict=True):
        network = joined.get_layer(f"{direction}DFLN")
        for name, shape in (table | {f"{direction}AP": (positions, 320)}).items():
            assert network.get_layer(name).output.shape[1:] == shape
        assert network.output_shape == (None, positions * 320)
        assert network.count_params() == pytest.approx(10.6e6, rel=0.01)
        assert network.get_layer("SDU4").negative_slope == 0.15
        assert network.get_layer("SDU5").negative_slope == 0
        assert network.get_layer("SDU2_conv").kernel.shape == (3, 3, 64 + 128 + 128, 128)


def test_joined_networks_keep_their_weights_and_order():
    parts = [build(**TINY) for build in (models.DDFLN, models.VDFLN, models.ADFLN)]
    assert [part.name for part in parts] == ["DDFLN", "VDFLN", "ADFLN"]
    images = np.random.default_rng(0).uniform(0, 255, (2, 64, 64, 3)).astype(np.float32)
    expected = np.hstack([part(images) for part in parts])
    np.testing.assert_allclose(models.QDDLF(parts)(images), expected)
    assert models.QDDLF("DAH", **TINY).output_shape == (None, (3 + 3 + 2) * 19)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: models.ResNet(101), "`depth`"),
        (lambda: models.QDDLF("HX"), "`directions`"),
        (lambda: models.HDFLN(width=0), "`width`"),
        (lambda: models.DirectionalHead(trunk(), grid=0), "`grid`"),
        (lambda: models.Siamese(1), "`num_vehicles`"),
    ],
)
def test_a_bad_argument_is_named(build, message):
    with pytest.raises(vreid.InputError, match=message):
        build()

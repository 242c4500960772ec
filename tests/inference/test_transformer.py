"""A small Vision Transformer on every engine, in every export, and explained."""

import sys
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest
from support import cosines, files_of, small_model

import keras_vreid as vreid
from keras_vreid.inference.engines.conversion import Conversion
from keras_vreid.inference.engines.reference import Reference
from keras_vreid.layers.site_correction import SiteCorrection
from keras_vreid.matching.site_fit import SiteFit
from keras_vreid.reports.saliency import Saliency
from keras_vreid.startup import import_openvino
from scripts.c_loader import Loader


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    trunk = vreid.models.VisionTransformer(blocks=1, input_size=98, weights=None)
    # As in trained transformers, a few channels are far larger than the rest.
    for name in ("block1_norm1", "block1_norm2"):
        gamma = np.where(np.arange(384) % 100, 1, 60).astype(np.float32)
        trunk.get_layer(name).gamma.assign(gamma)
        kernel = trunk.get_layer("block1_qkv" if name[-1] == "1" else "block1_fc1").kernel
        kernel.assign(kernel / gamma[:, None])
    return keras.Model(trunk.input, vreid.layers.CentreWeightedPooling()(trunk.output))


@pytest.fixture(scope="module")
def joined(model):
    """With a convolutional network of another input size, as in the presets."""
    return vreid.models.Joined([model, small_model()])


@pytest.fixture(scope="module")
def crops(site):
    return site[:8]


@pytest.fixture(scope="module")
def images(model, crops):
    return vreid.models.preprocessing_of(model).read(crops, range(len(crops)))


def test_it_is_stored_and_embeds_on_any_backend(joined, crops, images, tmp_path):
    vreid.save_model(joined, tmp_path)
    actual = vreid.Embedder(tmp_path, engine="keras").embed(crops)
    assert cosines(actual, joined(images)).min() > 0.9999


def test_openvino_gets_whole_norms_activations_and_attention(model):
    kinds = [node.get_type_name() for node in Conversion.of(Reference(model)).read().get_ops()]
    assert [kinds.count(kind) for kind in ("MVN", "Gelu", "ScaledDotProductAttention")] == [3, 1, 1]


def test_it_is_stored_in_8_bits_and_runs_in_int8(joined, site, crops, images, tmp_path):
    card = vreid.save_model(joined, tmp_path / "stored", bits=8)
    vreid.quantize(tmp_path / "stored", site[8:24], tmp_path / "int8")
    expected = vreid.from_preset(tmp_path / "stored")(images)
    for precision, lowest in (("float32", 0.9999), ("int8", 0.998)):
        embedder = vreid.Embedder(tmp_path / "int8", precision=precision)
        assert (embedder.engine, embedder.precision) == ("openvino", precision)
        assert embedder.fingerprint == card.fingerprint
        assert cosines(embedder.embed(crops), expected).min() > lowest
    running = embedder._engine.compilation.model.get_runtime_model()
    facts = [node.get_rt_info() for node in running.get_ops()]
    dense = [f["runtimePrecision"].astype(str) for f in facts if f["layerType"] == "FullyConnected"]
    assert sum(kind in ("u8", "i8") for kind in dense) == 4


@pytest.mark.parametrize("format", ["saved_model", "onnx", "openvino"])
def test_it_exports(joined, crops, images, tmp_path, format):
    folder = vreid.export(joined, tmp_path, format)
    if format == "onnx":
        (actual,) = onnxruntime.InferenceSession(folder / "model.onnx").run(
            None, {"images": images}
        )
    elif format == "openvino":
        settings = {"INFERENCE_PRECISION_HINT": "f32"}
        compiled = import_openvino().Core().compile_model(folder / "model.xml", "CPU", settings)
        actual = compiled(images)[0]
    else:
        if sys.platform != "linux":
            pytest.skip("the C loader is opened as on Linux")
        assert b"XlaCallModule" not in (folder / "saved_model.pb").read_bytes()
        with Loader(folder) as loader:
            files = [Path(file).read_bytes() for file in files_of(crops)]
            actual = loader.run(image_bytes=files)["embedding"]
    np.testing.assert_allclose(
        actual, vreid.matching.unit_vectors(np.asarray(joined(images))), atol=1e-4
    )


@pytest.mark.parametrize(
    "last",
    [
        keras.layers.Identity,
        keras.layers.UnitNormalization,
        lambda: SiteCorrection.from_fit(SiteFit.identity(384)),
    ],
)
def test_it_is_explained_by_its_token_map_alone(model, images, last):
    saliency = Saliency(keras.Model(model.input, last()(model.output)))
    embeddings = saliency.embed(images[:2])
    # With a weighted mean of the tokens, the cells' parts add up to the whole dot product.
    parts = saliency.maps(images[:2], embeddings).mean(axis=(1, 2))
    np.testing.assert_allclose(parts, np.square(embeddings).sum(axis=1), rtol=0.1)


def test_a_score_that_is_partly_the_transformers_is_not_given_to_a_direction(model, images):
    rows = keras.layers.Flatten()(vreid.layers.HorizontalAveragePooling()(model.input))
    joined = keras.Model(model.input, keras.layers.Concatenate()([model.output, rows]))
    assert vreid.explain(images[0], images[1], model=joined).directions == {}

"""VREID_OLD_TENSORFLOW names an older libtensorflow, on which the presets must run too."""

import io
import os
import struct
from pathlib import Path
from unittest.mock import patch

import cv2
import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from google.protobuf import text_format
from PIL import Image
from support import cosines, files_of, presets_to_export, run_vreid, small_model
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import keras_vreid as vreid
from keras_vreid.data.images import Preprocessing, decode_image, read_image, resize
from keras_vreid.internals import all_layers
from keras_vreid.models.folding import fold_batch_norm
from keras_vreid.serving.decoding import decode_batch
from keras_vreid.serving.versions import add_version
from keras_vreid.startup import import_openvino
from scripts.c_loader import Loader, LoaderError

PRESETS = presets_to_export()


def contents(sightings):
    return [Path(file).read_bytes() for file in files_of(sightings)]


def saved(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


@pytest.fixture(scope="module")
def fast(zoo):
    with Loader(zoo["fast"]) as loader:
        yield loader


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_runs_in_the_c_loader_as_in_keras(zoo, site, name):
    files, card = contents(site[:3]), vreid.read_card(name)
    images = np.stack([card.preprocessing(decode_image(file)) for file in files])
    expected = np.reshape(vreid.from_preset(name)(images), (3, -1))
    for library in {None, os.environ.get("VREID_OLD_TENSORFLOW")}:
        with Loader(zoo[name], library) as loader:
            outputs = loader.run(image_bytes=files)
        assert not {"keras", "keras_vreid", "tensorflow"} & set(loader.modules)
        assert list(outputs.pop("fingerprint")) == [card.fingerprint.encode()] * 3
        (result,) = outputs.values()
        assert cosines(result.reshape(3, -1), expected).min() > 0.9999
    functions = loader.graph.graph_def.library.function
    nodes = [node for function in functions for node in function.node_def]
    assert not [n.op for n in nodes if "Xla" in n.op or "PyFunc" in n.op]
    assert not [
        n.op
        for n in [*nodes, *functions]
        if "_XlaMustCompile" in n.attr and n.attr["_XlaMustCompile"].b
    ]


def test_every_format_agrees_with_the_embedder_on_val(fast, two_camera, tmp_path):
    val = vreid.read_sightings(two_camera / "val.csv")
    embedder = vreid.Embedder("fast", engine="keras", precision="float32")
    images = np.stack([resize(read_image(file), embedder.input_size) for file in files_of(val)])
    results = [fast.run(image_bytes=contents(val))["embedding"]]
    results += portable_results("fast", images, tmp_path)
    expected = embedder.embed(val)
    assert min((result * expected).sum(axis=1).min() for result in results) > 0.9999


def portable_results(model, images, folder, output="embedding"):
    onnx, openvino = (vreid.export(model, folder / kind, kind) for kind in ("onnx", "openvino"))
    session = onnxruntime.InferenceSession(onnx / "model.onnx")
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = import_openvino().Core().compile_model(openvino / "model.xml", "CPU", settings)
    assert len(compiled({"images": images[:1]})) == 1
    return [session.run([output], {"images": images})[0], compiled({"images": images})[output]]


def test_directional_networks_and_segmenters_export_with_any_batch(tmp_path):
    images = np.random.default_rng(0).uniform(0, 255, (3, 64, 64, 3)).astype(np.float32)
    models = {
        "embedding": vreid.models.QDDLF("HD", width=0.1, input_size=64),
        "mask": vreid.models.Segmenter(input_size=64, weights=None),
    }
    for output, model in models.items():
        for result in portable_results(model, images, tmp_path / output, output):
            assert cosines(result.reshape(3, -1), np.reshape(model(images), (3, -1))).min() > 0.9999


def test_the_graph_decodes_as_python_does(site):
    image = Image.open(site.file(0))
    pixels = np.asarray(image)
    files = [saved(image.convert(mode), "PNG") for mode in ("L", "LA", "P", "1", "RGB")]
    files += [saved(image.convert(mode), "JPEG") for mode in ("L", "CMYK")]
    files.append(saved(Image.fromarray(np.dstack([pixels, pixels[..., 0]])), "PNG"))
    files.append(saved(image.convert("P"), "PNG", transparency=3))
    files.append(cv2.imencode(".png", pixels.astype(np.uint16) * 257)[1].tobytes())
    for size in ((1, 1), (40, 300), (700, 50), (1920, 1080), (128, 128)):
        files.append(saved(image.resize(size), "JPEG", progressive=True))
    for orientation in range(10):
        for endian in "<>":
            exif = Image.Exif()
            exif.endian, exif[0x010F], exif[0x0112] = endian, "Maker", orientation
            files += [saved(image, kind, exif=exif) for kind in ("JPEG", "PNG")]
    files += [saved(image, "JPEG", exif=b"Exif\0\0" + junk) for junk in (b"", b"II*\0\xff\xff")]
    actual = decode_batch(tf.constant(files), Preprocessing((128, 96))).numpy()
    errors = [
        np.abs(a - resize(decode_image(f), (128, 96))).max()
        for a, f in zip(actual, files, strict=True)
    ]
    # The libraries round CMYK differently.
    assert errors.pop(6) < 2.1
    assert max(errors) < 0.05, np.argmax(errors)


def test_what_the_graph_cannot_take_gets_a_clear_error(fast, site):
    image, good = Image.open(site.file(0)), contents(site[:1])[0]
    png, jpeg = saved(image, "PNG"), saved(image, "JPEG")
    frame = jpeg.index(b"\xff\xc0") + 5
    cases = {
        b"": "not a JPEG or PNG",
        saved(image, "TIFF"): "not a JPEG or PNG",
        saved(image, "GIF"): "not a JPEG or PNG",
        png[:16] + struct.pack(">II", 20000, 20000) + png[24:]: "100 megapixels",
        jpeg[:frame] + struct.pack(">HH", 20000, 20000) + jpeg[frame + 4 :]: "100 megapixels",
        jpeg[: len(jpeg) // 2]: "Invalid JPEG",
    }
    for file, message in cases.items():
        with pytest.raises(LoaderError, match=message):
            fast.run(image_bytes=[good, file])
    with pytest.raises(LoaderError, match="one image for each pair"):
        fast.run("compare", image_bytes_a=[good] * 3, image_bytes_b=[good])


def test_pixels_and_pairs_give_what_python_gives(zoo, fast, site):
    files, pixels = contents(site[:4]), read_image(site.file(0))
    embeddings = fast.run(image_bytes=files)["embedding"]
    assert fast.run("pixels", images=[pixels])["embedding"] @ embeddings[0] > 0.9999
    pairs = {"image_bytes_a": files[:2], "image_bytes_b": files[2:]}
    compared = fast.run("compare", **pairs)
    assert compared["similarity"] == pytest.approx(
        cosines(embeddings[:2], embeddings[2:]), abs=1e-5
    )
    assert "probability" not in compared
    name = "siamese_resnet50.two_camera"
    with Loader(zoo[name]) as loader:
        expected = vreid.Verifier(name).probability(files[:2], files[2:])
        assert loader.run("compare", **pairs)["probability"] == pytest.approx(expected, abs=0.02)


def test_the_warm_up_requests_run_and_the_config_lists_the_zoo(zoo, fast):
    records = tf.data.TFRecordDataset(zoo["fast"] / "assets.extra/tf_serving_warmup_requests")
    requests = [PredictionLog.FromString(r.numpy()).predict_log.request for r in records]
    for request in requests:
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        outputs = fast.run(request.model_spec.signature_name, **inputs)
        assert len({len(array) for array in (*inputs.values(), *outputs.values())}) == 1
    assert {r.model_spec.signature_name for r in requests} == {
        "serving_default",
        "pixels",
        "compare",
    }
    base = zoo["fast"].parents[1]
    config = text_format.Parse((base / "models.config").read_text(), ModelServerConfig())
    assert [model.name for model in config.model_config_list.config] == list(zoo)
    (base / "batching.config").write_text("mine")
    with patch("keras_vreid.workflows.export.list_presets", lambda: list(zoo)):
        assert vreid.export_zoo(base) == zoo
    assert (base / "batching.config").read_text() == "mine"


def test_versions_are_added_and_never_replaced(small_model_folder, tmp_path):
    assert run_vreid("export", small_model_folder, "-o", tmp_path).stderr == ""
    first = (tmp_path / "1" / "saved_model.pb").read_bytes()
    with pytest.raises(vreid.InputError, match=vreid.read_card(small_model_folder).fingerprint):
        vreid.export(small_model(seed=1), tmp_path)
    assert vreid.export(small_model(seed=1), tmp_path, allow_new_model=True) == tmp_path / "2"
    assert (tmp_path / "1" / "saved_model.pb").read_bytes() == first
    with pytest.raises(vreid.InputError, match="itself a SavedModel"):
        vreid.export(small_model_folder, tmp_path / "1")


def test_a_version_appears_whole_or_not_at_all(tmp_path):
    def fail(staging):
        (staging / "half").touch()
        assert not [entry for entry in tmp_path.iterdir() if entry.name.isdigit()]
        raise OSError("disk full")

    def lose_a_race(staging):
        (staging / "ours").touch()
        add_version(tmp_path, "a", lambda rival: (rival / "theirs").touch(), True)

    with pytest.raises(OSError, match="disk full"):
        add_version(tmp_path, "a", fail, True)
    assert not list(tmp_path.iterdir())
    add_version(tmp_path, "a", lose_a_race, True)
    assert sorted(f.relative_to(tmp_path).as_posix() for f in tmp_path.glob("*/*")) == [
        "1/theirs",
        "2/ours",
    ]


def test_folding_keeps_the_outputs_and_spares_a_convolution_with_two_readers():
    images = keras.Input((8, 8, 3))
    x = keras.layers.BatchNormalization(scale=False)(keras.layers.Conv2D(4, 3)(images))
    shared = keras.layers.Conv2D(4, 1)(x)
    inner = keras.Model(images, keras.layers.BatchNormalization()(shared) + shared)
    outer = keras.Input((8, 8, 3))
    model, rng = keras.Model(outer, inner(outer)), np.random.default_rng(0)
    model.set_weights([rng.uniform(0.5, 2, weight.shape) for weight in model.weights])
    folded, batch = fold_batch_norm(model), rng.normal(size=(2, 8, 8, 3))
    assert np.allclose(folded(batch), model(batch), atol=1e-3)
    assert sum("Batch" in type(layer).__name__ for layer in all_layers(folded)) == 1


class Compiled(keras.layers.Layer):
    def call(self, inputs):
        return tf.function(tf.sin, jit_compile=True)(inputs)


class InPython(keras.layers.Layer):
    def call(self, inputs):
        return tf.ensure_shape(tf.numpy_function(np.sin, [inputs], tf.float32), inputs.shape)


class Unusual(keras.layers.Layer):
    def call(self, inputs):
        return tf.math.digamma(inputs)


@pytest.mark.parametrize(
    ("format", "kind"),
    [
        ("saved_model", Compiled),
        ("saved_model", InPython),
        *((format, Unusual) for format in ("onnx", "openvino", "litert")),
    ],
)
def test_a_layer_that_cannot_be_exported_is_named(format, kind, tmp_path):
    base = small_model()
    model = keras.Model(base.input, kind(name="mine")(base.output))
    with pytest.raises(vreid.InputError, match=rf'the layer "mine" \({kind.__name__}\)'):
        vreid.export(model, tmp_path / "out", format)
    assert not list(tmp_path.glob("out/*"))


def test_only_litert_takes_a_lower_precision(tmp_path):
    with pytest.raises(vreid.InputError, match="Only litert"):
        vreid.export(small_model(), tmp_path, "onnx", precision="int8")

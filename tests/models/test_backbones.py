"""One test for every family of backbone: train, checkpoint, reload, embed and export.

Each network is cut after its first blocks, which hold every kind of layer that it has.
VREID_EVERY_PRESET keeps them whole.
"""

import os
from pathlib import Path

import keras
import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from support import cosines, files_of, run_python

import keras_vreid as vreid
from keras_vreid import models
from keras_vreid.models import trunks
from keras_vreid.startup import import_openvino
from scripts.c_loader import Loader

WHOLE = bool(os.environ.get("VREID_EVERY_PRESET"))
SIDE = 64 if WHOLE else 32
RECIPE = {
    "epochs": 10 if WHOLE else 4,
    "precision": "float32",
    "batches": {"size": 8},
    "loss": {"arcface": 0.1},
    "validation": {"keep": "last", "hold_out": 0},
}
# The package is imported before Keras, and nothing of it is used until the files have loaded.
RELOAD = """
import keras_vreid as vreid, keras, sys, pathlib, numpy as np
for folder in pathlib.Path(sys.argv[1]).iterdir():
    images = np.load(folder / "images.npy")
    from_checkpoint = keras.saving.load_model(folder / "checkpoint.keras")(images)["embedding"]
    np.save(folder / "reloaded.npy", [from_checkpoint, vreid.from_preset(folder / "run")(images)])
"""


class Backbone(keras.Model):
    """As in KerasHub: a functional subclass for any size, which saves only its arguments."""

    def __init__(self, filters=8, **kwargs):
        images = keras.Input((None, None, 3))
        patches = keras.layers.Conv2D(filters, 8, 8)(images)
        grouped = keras.layers.Conv2D(filters, 3, padding="same", groups=2)(patches)
        tokens = keras.layers.Reshape((-1, filters))(grouped)
        tokens += keras.layers.MultiHeadAttention(2, 4)(tokens, tokens)
        super().__init__(images, tokens, **kwargs)
        self.filters = filters

    def get_config(self):
        return {"name": self.name, "filters": self.filters}


def hub_style(input_size):
    images = keras.Input((input_size, input_size, 3))
    return keras.Model(images, Backbone()(keras.layers.Rescaling(1 / 128, -1)(images)))


def up_to(name, last):
    def build(input_size):
        trunk = models.build_trunk(name, input_size=input_size, weights=None)
        for layer in trunk.layers:
            if isinstance(layer, keras.layers.Normalization) and layer.weights:
                # As ImageNet's weights do, which Keras loads by a path of its own.
                layer.adapt(np.random.default_rng(0).uniform(0, 1, (4, 2, 2, 3)))
        if WHOLE:
            return trunk
        return keras.Model(trunk.inputs[0], trunk.get_layer(last).output, name=name)

    return build


FAMILIES = {
    "efficientnet": up_to("efficientnet_b0", "block2a_project_bn"),
    "mobilenet": up_to("mobilenet_v3_small", "expanded_conv_1_project_bn"),
    "convnext": up_to("convnext_tiny", "convnext_tiny_stage_0_block_1_depthwise_conv"),
    "transformer": lambda input_size: models.VisionTransformer(
        blocks=12 if WHOLE else 1, input_size=input_size, weights=None
    ),
    "hub_style": hub_style,
}


def exported(run, folder, files, images):
    """Yields each export's name and its embeddings."""
    with Loader(vreid.export(run, folder / "saved_model")) as loader:
        yield "saved_model", loader.run(image_bytes=files)["embedding"]
    session = onnxruntime.InferenceSession(
        vreid.export(run, folder / "onnx", "onnx") / "model.onnx"
    )
    yield "onnx", session.run(None, {"images": images})[0]
    file = vreid.export(run, folder / "openvino", "openvino") / "model.xml"
    compiled = (
        import_openvino().Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    )
    yield "openvino", compiled(images)[0]
    for precision in ("float16", "int8"):
        file = vreid.export(run, folder / precision, "litert", precision=precision) / "model.tflite"
        yield precision, Interpreter(str(file)).get_signature_runner()(images=images)["embedding"]


def test_every_family_trains_reloads_embeds_and_exports(site, tmp_path, monkeypatch, subtests):
    monkeypatch.setattr(trunks, "_TRUNKS", trunks._TRUNKS | FAMILIES)
    crops, expected = site[:6], {}
    files = [Path(file).read_bytes() for file in files_of(crops)]
    images = vreid.data.Preprocessing((SIDE, SIDE)).read(crops, range(len(crops)))
    for family in FAMILIES:
        with subtests.test(family):
            folder = tmp_path / family
            folder.mkdir()
            np.save(folder / "images.npy", images)
            recipe = RECIPE | {"model": {"start": family, "input_size": SIDE, "head": "H"}}
            last = RECIPE["epochs"] * -(-len(site) // 8)
            saving = keras.callbacks.ModelCheckpoint(folder / "checkpoint.keras", save_freq=last)
            run = vreid.train(None, site, recipe, out=folder / "run", callbacks=[saving])
            expected[family] = np.asarray(run.model(images))
            embedder = vreid.Embedder(run, precision="float32")
            assert embedder.engine == "openvino"
            results = {
                "embedder": embedder.embed(crops),
                **dict(exported(run, folder, files, images)),
            }
            lowest = {name: cosines(each, expected[family]).min() for name, each in results.items()}
            print(family, {name: f"{cosine:.5f}" for name, cosine in lowest.items()})
            assert lowest.pop("int8") > 0.99 and min(lowest.values()) > 0.999
    run_python("-c", RELOAD, tmp_path)
    for family, embeddings in expected.items():
        for reloaded in np.load(tmp_path / family / "reloaded.npy"):
            assert cosines(reloaded, embeddings).min() > 0.9999, family

import json
import shutil

import keras
import numpy as np
import pytest
from support import run_python, small_model

import keras_vreid as vreid
from keras_vreid.models.copying import with_precision
from keras_vreid.zoo.catalog import preset_aliases
from keras_vreid.zoo.fingerprint import fingerprint


def test_a_fingerprint_ignores_names_precision_freezing_and_storage(small_model_folder, tmp_path):
    model = small_model()
    model.save(tmp_path / "model.keras")
    frozen = small_model()
    frozen.trainable = False
    same = [
        small_model(),
        frozen,
        with_precision(model, "mixed_bfloat16"),
        vreid.from_preset(small_model_folder),
        vreid.from_preset(tmp_path / "model.keras"),
    ]
    assert {fingerprint(other) for other in same} == {fingerprint(model)}


def test_a_fingerprint_sees_weights_settings_and_wiring():
    def build(scale=1.0, swap=False, side=8, pooling=vreid.layers.DiagonalAveragePooling):
        images = keras.Input((side, side, 3))
        sides = [keras.layers.Rescaling(scale)(images), images]
        difference = keras.layers.Subtract()(sides[::-1] if swap else sides)
        return keras.Model(images, keras.layers.Flatten()(pooling()(difference)))

    changes = [{}, {"scale": 2.0}, {"swap": True}, {"side": 9}]
    changes.append({"pooling": vreid.layers.AntiDiagonalAveragePooling})
    different = [small_model(0), small_model(1), *(build(**change) for change in changes)]
    assert len({fingerprint(model) for model in different}) == len(different)


def test_half_precision_has_the_fingerprint_of_what_is_stored(tmp_path):
    model = small_model()
    card = vreid.save_model(model, tmp_path, half=True)
    assert card.fingerprint == fingerprint(vreid.from_preset(tmp_path)) != fingerprint(model)
    assert fingerprint(model) == fingerprint(small_model())


def test_a_sequential_model_works(tmp_path):
    stack = [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(4)]
    model = keras.Sequential(stack)
    card = vreid.save_model(model, tmp_path)
    assert (
        vreid.Embedder(model).fingerprint
        == vreid.Embedder(tmp_path).fingerprint
        == card.fingerprint
    )


def test_code_in_a_model_file_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    images = keras.Input((8, 8, 3))
    layer = keras.layers.Lambda(lambda x, file: (open(file, "w").close(), x)[1], (8, 8, 3))  # noqa: PTH123
    layer.arguments = {"file": str(marker)}
    model = keras.Model(images, keras.layers.Flatten()(layer(images)))
    model.save(tmp_path / "model.keras")
    vreid.save_model(model, tmp_path / "folder")
    marker.unlink(missing_ok=True)
    for stored in ("model.keras", "folder"):
        with pytest.raises(vreid.InputError, match="holds Python code"):
            vreid.from_preset(tmp_path / stored)
    assert not marker.exists()


def test_damage_and_newer_formats_are_named(small_model_folder, tmp_path):
    folder = shutil.copytree(small_model_folder, tmp_path / "copy")
    with (folder / "embedding.safetensors").open("ab") as weights:
        weights.write(b" ")
    for load in (vreid.from_preset, vreid.Embedder):
        with pytest.raises(vreid.InputError, match=r"embedding\.safetensors is damaged"):
            load(folder)
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | {"format": 99}))
    with pytest.raises(vreid.InputError, match=r"format 99.*Upgrade"):
        vreid.from_preset(folder)
    (tmp_path / "cut.keras").write_bytes(b"PK")
    with pytest.raises(vreid.InputError, match=r"cut\.keras cannot be loaded"):
        vreid.from_preset(tmp_path / "cut.keras")
    with pytest.raises(vreid.InputError, match='Did you mean "default"'):
        vreid.from_preset("defualt")


@pytest.mark.parametrize("name", sorted(set(vreid.list_presets()) - set(preset_aliases())))
def test_each_preset_is_what_its_card_says(name):
    card, model = vreid.read_card(name), vreid.from_preset(name)
    assert fingerprint(model) == card.fingerprint
    output = (card.features,) if card.task == "embedding" else (*card.input_size, 1)
    assert (model.input_shape[1:], model.output_shape[1:]) == ((*card.input_size, 3), output)
    assert np.isfinite(model(np.zeros((1, *card.input_size, 3)))).all()
    assert {"data", "licence", "scores", "limits"} <= set(card.about)


def test_cards_and_data_need_no_keras():
    code = "import sys, keras_vreid as v; v.read_card(); v.simulate; v.evaluate; v.Embedder"
    run_python("-c", f"{code}; assert not {{'keras', 'tensorflow'}} & set(sys.modules)")

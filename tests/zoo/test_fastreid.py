"""`fastreid_sbs.json` is what fast-reid itself gives: see scripts/peers/record_fastreid.py."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from fastreid_case import crops, images, tensors
from support import cosines

import keras_vreid as vreid
from keras_vreid.models.torch_file import read_state_dict
from keras_vreid.zoo.fastreid import load_fastreid

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "fastreid_sbs.json").read_text())


@pytest.mark.parametrize("name", ["zip.pth", "legacy.pth"])
def test_both_of_pytorchs_formats_are_read(name):
    state = read_state_dict(HERE / name)
    np.testing.assert_array_equal(state["view"], np.arange(12).reshape(3, 4).T[1:])
    assert (state["half"].dtype, state["half"].tolist(), state["count"].item()) == (
        np.float16,
        [0.5, 2],
        7,
    )


def test_a_file_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    with zipfile.ZipFile(tmp_path / "a.pth", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"model": {"weight": Trap()}}))
    (tmp_path / "b.pth").write_bytes(pickle.dumps(Trap()))
    (tmp_path / "c.pth").write_bytes((HERE / "legacy.pth").read_bytes()[:-9])
    for name in "abc":
        with pytest.raises(vreid.InputError, match="not a whole PyTorch checkpoint"):
            vreid.convert(tmp_path / f"{name}.pth", tmp_path / "out")
    assert not (tmp_path / "sprung").exists()
    assert not (tmp_path / "out").exists()


@pytest.fixture
def state(monkeypatch):
    state = tensors(RECORDED["shapes"])
    monkeypatch.setattr("keras_vreid.zoo.fastreid.read_state_dict", lambda _: state)
    return state


def test_a_file_with_the_published_names_gives_fast_reids_embeddings(state, tmp_path):
    for name in [name for name in state if "bottleneck" in name]:
        state[name.replace("bottleneck.0", "bnneck")] = state.pop(name)
    state["heads.classifier.weight"] = state.pop("heads.weight")
    state["pixel_mean"] = np.reshape([123.675, 116.28, 103.53], (1, 3, 1, 1))
    vreid.convert(HERE / "zip.pth", tmp_path, input_size=images().shape[1:3])
    actual, expected = (
        np.asarray(vreid.from_preset(tmp_path)(images()))[:, ::16],
        np.array(RECORDED["embeddings"]),
    )
    assert np.abs(expected).max() < 100
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
    assert cosines(actual[:1] - actual[1:], expected[:1] - expected[1:]) > 0.9999
    embedder = vreid.Embedder(tmp_path, engine="keras")
    np.testing.assert_allclose(
        embedder.embed(crops(), normalize=False)[:, ::16],
        RECORDED["embeddings_of_crops"],
        rtol=1e-3,
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("backbone.layer1.0.bn1.IN.bias"), "IN.bias is missing"),
        (lambda state: state.update({"backbone.se.weight": np.ones(2)}), "no place for"),
        (lambda state: state.update({"backbone.bn1.bias": np.ones(2)}), "does not fit"),
    ],
)
def test_a_missing_or_unknown_tensor_is_an_error(state, change, message):
    change(state)
    with pytest.raises(vreid.InputError, match=message):
        load_fastreid(Path("a.pth"), 64, "gem")


@pytest.mark.parametrize(("pooling", "power"), [("gem", 3.0), ("learned-gem", 2.5)])
def test_a_bot_models_stored_power_is_ignored_as_in_fast_reid(state, pooling, power):
    for name in [name for name in state if ".NL_" in name]:
        del state[name]
    state["heads.pool_layer.p"] = np.float32([2.5])
    model = load_fastreid(Path("a.pth"), 64, pooling)
    assert model.get_layer("heads-pool_layer").get_weights() == [power]

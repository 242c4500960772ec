import tracemalloc
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image
from support import cosines, files_of, run_python, small_model

import keras_vreid as vreid
from keras_vreid.data.images import read_image, resize
from keras_vreid.inference import hardware
from keras_vreid.inference.cache import read_cached
from keras_vreid.inference.engines.compilation import Compilation
from keras_vreid.inference.engines.conversion import Conversion
from keras_vreid.inference.engines.openvino_engine import OpenVinoEngine
from keras_vreid.inference.engines.reference import Reference

FAST = "fast"


def by_keras(model, sightings):
    size = model.input_shape[1:3]
    return model(np.stack([resize(read_image(file), size) for file in files_of(sightings)]))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VREID_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def small(small_model_folder):
    return vreid.Embedder(small_model_folder)


@pytest.mark.parametrize(
    ("engine", "precision", "lowest"),
    [
        ("openvino", "float32", 0.9999),
        ("auto", "auto", 0.995),
        ("keras", "auto", 0.9999),
        ("keras", "bfloat16", 0.99),
    ],
)
def test_the_fast_preset_agrees_with_keras_in_any_batch(site, engine, precision, lowest):
    embedder = vreid.Embedder(FAST, engine=engine, precision=precision)
    together = embedder.embed(site)
    alone = np.concatenate([embedder.embed([file]) for file in files_of(site)])
    expected = by_keras(vreid.from_preset(FAST), site)
    assert min(cosines(together, expected).min(), cosines(alone, expected).min()) > lowest
    assert together.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert embedder.fingerprint == vreid.read_card(FAST).fingerprint
    assert engine in ("auto", embedder.engine)


def test_real_crops_agree_with_keras(two_camera):
    val = vreid.read_sightings(two_camera / "val.csv")
    expected = np.asarray(by_keras(vreid.from_preset(FAST), val))
    for precision, lowest in (("float32", 0.9999), ("auto", 0.995)):
        actual = vreid.Embedder(FAST, precision=precision).embed(val)
        assert cosines(actual, expected).min() >= lowest
        scores = [vreid.evaluate_embeddings(vectors, val).mAP for vectors in (actual, expected)]
        assert scores[0] == pytest.approx(scores[1], abs=0.003)


def test_every_kind_of_input_gives_the_same_rows(site, small):
    files = files_of(site)
    expected = small.embed(site)
    arrays = [read_image(file) for file in files]
    for images in (files, arrays, iter(arrays), [Path(f).read_bytes() for f in files], site.source):
        np.testing.assert_array_equal(small.embed(images), expected)
    for one in (files[0], arrays[0], arrays[0][None], Image.fromarray(arrays[0])):
        np.testing.assert_array_equal(small.embed(one), expected[:1])
    assert small.embed([]).shape == (0, 16)


def test_bad_images_never_shift_rows(site, small, tmp_path, caplog):
    (tmp_path / "empty.jpg").touch()
    files = files_of(site)[:20]
    files[3], files[11] = tmp_path / "empty.jpg", tmp_path / "gone.jpg"
    broken = vreid.Sightings(files, vehicle=site.vehicle[:20])
    with pytest.raises(vreid.InputError, match=r"empty\.jpg is empty"):
        small.embed(broken)
    kept, embeddings = small.embed_sightings(broken, skip_bad=True)
    good = np.delete(np.arange(20), [3, 11])
    assert list(kept.vehicle) == list(site.vehicle[good])
    np.testing.assert_array_equal(embeddings, small.embed(site[good]))
    assert "gone.jpg does not exist" in caplog.text


def test_a_stream_is_not_held_in_memory(small, monkeypatch):
    monkeypatch.setattr("keras_vreid.threads.usable_cores", lambda: 2)
    frame = np.zeros((200, 200, 3), np.uint8)
    tracemalloc.start()
    embeddings = small.embed(frame for _ in range(1500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(embeddings) == 1500
    assert peak < 200 * frame.nbytes


def test_a_cached_engine_needs_no_keras(small, small_model_folder):
    code = f"import sys, keras_vreid as v; v.Embedder({str(small_model_folder)!r})"
    run_python("-c", f"{code}; assert 'keras' not in sys.modules")


@pytest.mark.parametrize("harm", ["empty", "cut", "flipped", "another model's", "wrong outputs"])
def test_a_bad_cache_is_replaced(site, small_model_folder, cache, harm):
    expected = vreid.Embedder(small_model_folder).embed(site)
    files = list(cache.iterdir())
    other = Conversion.of(Reference(small_model(seed=1)))
    for file in files:
        content, converted = bytearray(file.read_bytes()), b"weights.npy" in file.read_bytes()
        if harm == "another model's":
            other.save(cache / "other")
            (cache / "other").replace(file)
        elif harm == "wrong outputs":
            right = (Conversion if converted else Compilation).load(file).expected
            wrong = replace(other, expected=right)
            (wrong if converted else Compilation.of(wrong, "float32")).save(file)
        else:
            content[len(content) // 2] ^= 0x40
            file.write_bytes(content[: {"empty": 0, "cut": 999, "flipped": None}[harm]])
    embedder = vreid.Embedder(small_model_folder)
    assert embedder.engine == "openvino"
    np.testing.assert_array_equal(embedder.embed(site), expected)
    stored = [read_cached(file)["facts"].tobytes().decode() for file in files]
    assert [embedder.fingerprint in facts for facts in stored] == [True, True]


def test_a_model_is_compiled_once(site, small, small_model_folder, monkeypatch):
    monkeypatch.setattr(Compilation, "of", pytest.fail)
    np.testing.assert_array_equal(vreid.Embedder(small_model_folder).embed(site), small.embed(site))


def test_an_unwritable_cache_only_costs_time(site, small, small_model_folder, cache):
    cache.write_text("a file, where a folder should be")
    np.testing.assert_array_equal(vreid.Embedder(small_model_folder).embed(site), small.embed(site))


def test_the_cache_drops_its_oldest_entries(cache, monkeypatch):
    monkeypatch.setattr("keras_vreid.inference.cache.MAX_CACHE_BYTES", 1)
    vreid.Embedder(small_model(seed=1))
    (cache / "mine.txt").touch()
    newest = vreid.Embedder(small_model(seed=2))
    (kept,) = set(cache.iterdir()) - {cache / "mine.txt"}
    assert Conversion.load(kept).fingerprint == newest.fingerprint
    assert (cache / "mine.txt").exists()


def test_new_weights_at_an_old_path_are_used(site, tmp_path):
    for seed in (1, 2):
        small_model(seed).save(tmp_path / "model.keras")
        actual = vreid.Embedder(tmp_path / "model.keras", precision="float32").embed(site)
        assert cosines(actual, by_keras(small_model(seed), site)).min() > 0.9999


@pytest.mark.parametrize(
    ("wrong", "used"),
    [
        ({"bfloat16"}, ("openvino", "mixed")),
        ({"bfloat16", "mixed"}, ("openvino", "float32")),
        ({"bfloat16", "mixed", "float32"}, ("keras", "float32")),
    ],
)
def test_an_engine_that_disagrees_is_not_used(site, cache, monkeypatch, wrong, used):
    run = OpenVinoEngine.run
    monkeypatch.setattr(hardware, "cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr(
        OpenVinoEngine,
        "run",
        lambda self, x: np.roll(run(self, x), self.precision in wrong, axis=1),
    )
    embedder = vreid.Embedder(small_model())
    assert (embedder.engine, embedder.precision) == used
    assert cosines(embedder.embed(site), by_keras(small_model(), site)).min() > 0.9999


@pytest.mark.skipif(not hardware.cpu_has_bfloat16(), reason="needs bfloat16")
def test_mixed_precision_rounds_the_later_convolutions_only():
    conversion = Conversion.of(Reference(vreid.from_preset(FAST)))
    running = Compilation.of(conversion, "mixed").model.get_runtime_model()
    facts = [node.get_rt_info() for node in running.get_ordered_ops()]
    types = [f["runtimePrecision"].astype(str) for f in facts if f["layerType"] == "Convolution"]
    assert 0 < (exact := types.count("f32")) < len(types) / 2
    assert types == ["f32"] * exact + ["bf16"] * (len(types) - exact)


def test_a_model_from_keras_applications_with_bare_operations(site, tmp_path):
    images = keras.Input((32, 32, 3))
    trunk = keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
    early = keras.Model(trunk.input, trunk.get_layer("conv_pw_1_bn").output)
    features = early(keras.applications.mobilenet.preprocess_input(images))
    model = keras.Model(images, keras.ops.normalize(keras.ops.mean(features, axis=(1, 2))))
    model.save(tmp_path / "model.keras")
    live, stored = (
        vreid.Embedder(m, precision="float32") for m in (model, tmp_path / "model.keras")
    )
    assert (live.engine, live.fingerprint) == ("openvino", stored.fingerprint)
    assert cosines(live.embed(site), by_keras(model, site)).min() > 0.9999


def test_a_live_model_may_have_a_lambda_layer(site):
    base = small_model()
    model = keras.Model(base.input, keras.layers.Lambda(lambda x: x * x - 1)(base.output))
    embeddings = vreid.Embedder(model, precision="float32").embed(site)
    assert cosines(embeddings, by_keras(model, site)).min() > 0.9999


def test_a_gpu_means_keras(small_model_folder, monkeypatch):
    monkeypatch.setattr(hardware, "keras_gpus", lambda: ["gpu:0"])
    assert vreid.Embedder(small_model_folder).engine == "keras"


def test_what_cannot_embed_is_refused(small_model_folder):
    images = keras.Input((32, 32, 3))
    with pytest.raises(vreid.InputError, match=r"outputs \[\(None, 32, 32, 3\)\]"):
        vreid.Embedder(keras.Model(images, keras.layers.ReLU()(images)))
    with pytest.raises(vreid.InputError, match='Did you mean "openvino"'):
        vreid.Embedder(small_model_folder, engine="openvin")
    with pytest.raises(vreid.InputError, match="vreid quantize"):
        vreid.Embedder(small_model_folder, precision="int8")
    broken = small_model()
    broken.set_weights([weight * np.nan for weight in broken.get_weights()])
    with pytest.raises(vreid.InputError, match="NaN"):
        vreid.Embedder(broken).embed([np.zeros((8, 8, 3), np.uint8)])

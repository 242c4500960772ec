"""VREID_SERVING names a host that runs compose.yaml. Without it, a double is the server."""

import json
import os
import socket
import time

import numpy as np
import pytest
from PIL import Image
from serving_double import ServingDouble
from support import ROOT, cosines, files_of, run_vreid

import keras_vreid as vreid
from keras_vreid.data.images import read_image
from scripts.c_loader import Loader

PROTOCOLS = pytest.mark.parametrize("protocol", ["rest", "grpc"])


@pytest.fixture(scope="module")
def loaders(zoo):
    names = "fast", "hdfln.two_camera", "segmenter"
    with Loader(zoo[names[0]]) as a, Loader(zoo[names[1]]) as b, Loader(zoo[names[2]]) as c:
        yield dict(zip(names, (a, b, c), strict=True))


@pytest.fixture
def double(loaders):
    server = ServingDouble()
    server.models = {name: {1: loader} for name, loader in loaders.items()}
    yield server
    server.stop()


@pytest.fixture
def prefix(protocol, request):
    if host := os.environ.get("VREID_SERVING"):
        return f"http://{host}:8501/v1/models" if protocol == "rest" else f"grpc://{host}:8500"
    return request.getfixturevalue("double").prefixes[protocol]


@PROTOCOLS
def test_every_kind_of_input_gives_the_local_embedding(prefix, site, tmp_path):
    pixels = read_image(site.file(0))
    for suffix in ("tiff", "webp", "bmp"):
        Image.fromarray(pixels).save(tmp_path / f"a.{suffix}")
    images = [*files_of(site), *tmp_path.iterdir(), pixels, pixels.astype(np.float32)]
    served, local = vreid.Embedder(f"{prefix}/fast"), vreid.Embedder("fast", precision="float32")
    assert (served.fingerprint, served.features) == (local.fingerprint, local.features)
    assert cosines(served.embed(images), local.embed(images)).min() > 0.9999


@PROTOCOLS
def test_a_bad_image_is_named_and_can_be_skipped(prefix, site, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"\xff\xd8\xff nothing")
    sightings = vreid.Sightings([site.file(0), tmp_path / "bad.jpg", site.file(1)])
    embedder = vreid.Embedder(f"{prefix}/fast")
    with pytest.raises(vreid.InputError, match=r"bad\.jpg"):
        embedder.embed(sightings)
    kept, embeddings = embedder.embed_sightings(sightings, skip_bad=True)
    assert list(kept.path) == files_of(site)[:2]
    assert cosines(embeddings, embedder.embed(site[:2])).min() > 0.9999


@PROTOCOLS
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("absent", "absent"),
        ("fast/versions/99", "version 99"),
        ("fast?fingerprint=abc", "Expected model abc"),
        ("segmenter", "no embeddings"),
    ],
)
def test_the_wrong_model_is_refused(prefix, ending, message):
    with pytest.raises(vreid.InputError, match=message):
        vreid.Embedder(f"{prefix}/{ending}")


@pytest.mark.parametrize("protocol", ["rest"])
def test_the_command_takes_an_address(prefix, site, tmp_path):
    options = "-o", tmp_path / "e.npz", "--model", f"{prefix}/fast", "--json"
    result = json.loads(run_vreid("embed", site.source, *options).stdout)
    assert (result["engine"], result["count"]) == ("tf-serving", len(site))
    assert result["fingerprint"] == vreid.read_card("fast").fingerprint


@PROTOCOLS
def test_a_job_stays_on_its_version(protocol, double, loaders, site):
    address = f"{double.prefixes[protocol]}/fast"
    embedder = vreid.Embedder(f"{address}?batch=4")
    double.models["fast"][2], double.labels["stable"] = loaders["hdfln.two_camera"], 1
    double.requests.clear()
    embedder.embed(site[:10])
    assert sorted(double.requests) == [(1, 2), (1, 4), (1, 4)]
    assert vreid.Embedder(address).fingerprint != embedder.fingerprint
    assert vreid.Embedder(f"{address}/labels/stable").fingerprint == embedder.fingerprint
    double.models["fast"][1] = loaders["hdfln.two_camera"]
    with pytest.raises(vreid.InputError, match="cannot be mixed"):
        embedder.embed(site[:1])
    del double.models["fast"][1]
    with pytest.raises(vreid.InputError, match=r"version 1 .* Servable not found"):
        embedder.embed(site[:1])


@PROTOCOLS
def test_passing_faults_are_retried_a_bounded_number_of_times(protocol, double, site):
    address = f"{double.prefixes[protocol]}/fast"
    # Its spare retries absorb healthy calls that a busy machine makes late too.
    impatient = vreid.Embedder(f"{address}?retries=10&timeout=1.5")
    double.faults, double.requests = ["busy", "slow"], []
    assert len(impatient.embed(site[:1])) == 1 and len(double.requests) >= 3
    embedder = vreid.Embedder(f"{address}?retries=2")
    double.faults, double.requests = ["busy"] * 9, []
    with pytest.raises(vreid.InputError, match="in 3 attempts"):
        embedder.embed(site[:1])
    assert len(double.requests) == 3


@PROTOCOLS
def test_a_batch_is_sent_in_requests_that_the_server_takes(protocol, double, site):
    embedder = vreid.Embedder(f"{double.prefixes[protocol]}/hdfln.two_camera?batch=1024")
    double.requests.clear()
    assert len(embedder.embed(site[:40])) == 40
    assert double.requests == [(1, 32), (1, 8)]


@PROTOCOLS
def test_another_callers_bad_image_does_not_fail_ours(protocol, double, site):
    embedder = vreid.Embedder(f"{double.prefixes[protocol]}/fast")
    expected = embedder.embed(site[:2])
    double.faults, double.requests = ["batched with a bad image"], []
    np.testing.assert_array_equal(embedder.embed(site[:2]), expected)
    assert len(double.requests) == 2


def test_our_server_does_not_batch_callers_together():
    assert "enable_batching" not in (ROOT / "compose.yaml").read_text()


@pytest.mark.parametrize("scheme", ["http", "grpc"])
def test_a_silent_server_times_out(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/m?timeout=0.2&retries=1"
        began = time.monotonic()
        with pytest.raises(vreid.InputError, match="in 2 attempts"):
            vreid.Embedder(address)
        assert time.monotonic() - began < 20


@pytest.mark.parametrize(
    "ending", ["", "/a/b/c", "/m?timout=3", "/m?batch=0", "/m?retries=x", ":port/m"]
)
def test_a_malformed_address_is_refused_before_any_call(ending):
    with pytest.raises(vreid.InputError, match=r"Write http|must be|Did you mean"):
        vreid.Embedder(f"http://127.0.0.1{ending}")


def test_a_password_is_not_echoed():
    with pytest.raises(vreid.InputError) as caught:
        vreid.Embedder("http://me:secret@127.0.0.1/m")
    assert "secret" not in str(caught.value)

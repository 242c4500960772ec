"""Each test starts a Ray cluster on loopback. A watcher refuses and logs any other address."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pyarrow.parquet
import pytest
from support import ROOT, files_of, run_python

import keras_vreid as vreid

WATCHER = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost", "::1", None):
            with open(os.environ["NETWORK_LOG"], "a") as log:
                print(event, address, sys.argv[0], file=log)
            raise OSError("offline")

sys.addaudithook(watch)
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray is run on Linux only")


@pytest.fixture
def watched(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    (tmp_path / "network.log").touch()
    yield {
        "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}",
        "NETWORK_LOG": str(tmp_path / "network.log"),
    }
    assert (tmp_path / "network.log").read_text() == ""


@pytest.mark.slow
def test_a_killed_worker_loses_and_repeats_no_row(site, tmp_path, watched):
    files, shards = files_of(site) * 12, tmp_path / "shards"
    (tmp_path / "crops.csv").write_text("\n".join(["path", *files]))
    arguments = [
        "embed",
        tmp_path / "crops.csv",
        "-o",
        shards,
        "--ray",
        "local",
        "--shard-size",
        "40",
        "--model",
        "fast",
    ]
    command = [sys.executable, "-m", "keras_vreid", *arguments, "--json"]
    with subprocess.Popen(command, env=os.environ | watched, stdout=subprocess.PIPE) as driver:
        while driver.poll() is None and not list(shards.glob("part-*")):
            time.sleep(0.01)
        family = psutil.Process(driver.pid).children(recursive=True)
        (worker,) = [p for p in family if "MapWorker" in "".join(p.cmdline())]
        worker.kill()
        assert len(list(shards.glob("part-*"))) < len(files) // 40
        sockets = [
            c for p in family if p is not worker and p.is_running() for c in p.net_connections()
        ]
        listening = {c.laddr.ip for c in sockets if c.status == "LISTEN"}
        assert json.loads(driver.communicate()[0])["count"] == len(files)
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    stored, expected = (
        vreid.Embeddings.read(shards),
        vreid.embed(tmp_path / "crops.csv", tmp_path / "one.npz", "fast"),
    )
    assert (list(stored.paths), stored.fingerprint) == (files, expected.fingerprint)
    np.testing.assert_allclose(stored.embeddings, expected.embeddings, atol=1e-6)
    assert pyarrow.parquet.read_table(shards).num_rows == len(files)
    assert vreid.evaluate_model(site, embeddings=shards).mAP == pytest.approx(
        vreid.evaluate_model(site, "fast").mAP
    )


# Both runs share one cluster, which takes far longer to start than they do.
RERUN = """
import pathlib, sys, pytest, keras_vreid as vreid
from keras_vreid.workflows.ray_cluster import connected

manifest, shards = map(pathlib.Path, sys.argv[1:])
with connected("local"):
    with pytest.raises(vreid.InputError, match="row 27"):
        vreid.embed_on_ray(manifest, shards, "fast", shard_size=10)
    with pytest.raises(vreid.InputError, match="unfinished"):
        vreid.Embeddings.read(shards)
    written = (shards / "part-000000.parquet").stat().st_mtime_ns
    vreid.embed_on_ray(manifest, shards, "fast", shard_size=10, skip_bad=True)
    assert (shards / "part-000000.parquet").stat().st_mtime_ns == written
"""


def test_a_rerun_skips_finished_shards_and_refuses_another_job(
    site, tmp_path, small_model_folder, watched
):
    manifest, shards = tmp_path / "crops.csv", tmp_path / "shards"
    manifest.write_text("\n".join(["path", *files_of(site)[:25], "absent.jpg"]))
    assert "absent.jpg" in run_python("-c", RERUN, manifest, shards, **watched).stderr
    assert list(vreid.Embeddings.read(shards).paths) == files_of(site)[:25]
    with pytest.raises(vreid.InputError, match="another fingerprint"):
        vreid.embed_on_ray(manifest, shards, small_model_folder, shard_size=10)

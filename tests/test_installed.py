"""Installs the package outside the checkout, and watches it for any use of the network."""

import json
import shutil
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest
from support import ROOT, run_python

# Python imports this at start-up, in child processes too. It stops each attempt, and logs it.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname",
                 "urllib.Request"):
        with open(os.environ["NETWORK_LOG"], "a") as log:
            print(event, arguments, file=log)
        raise OSError("offline")

sys.addaudithook(watch)
"""
SOURCES = ["keras_vreid", "saved_models"]
TOP_FILES = ["pyproject.toml", "setup.py", "requirements.txt", "README.md", "LICENSE", "NOTICE"]


@pytest.fixture
def offline(tmp_path):
    """Runs Python as a new user would: an empty home, no cache, and no sign of a CI machine."""
    for name in ("packages", "home", "work"):
        (tmp_path / name).mkdir()
    (tmp_path / "packages" / "sitecustomize.py").write_text(WATCHER)
    (tmp_path / "network.log").touch()
    environment = dict.fromkeys(["HOME", "LOCALAPPDATA"], tmp_path / "home")
    environment |= dict.fromkeys(["CI", "GITHUB_ACTIONS", "TF_BUILD", "JENKINS_URL"], "")

    def run(*arguments, check=True):
        return run_python(
            *arguments,
            cwd=tmp_path / "work",
            check=check,
            PYTHONPATH=tmp_path / "packages",
            NETWORK_LOG=tmp_path / "network.log",
            VREID_CACHE=tmp_path / "cache",
            **environment,
        )

    return run


def test_the_watcher_sees_a_connection(offline, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as own:
        offline("-c", f"import socket; socket.socket().connect({own.getsockname()})", check=False)
    assert "socket.connect" in (tmp_path / "network.log").read_text()


def test_demo_and_search_work_installed_and_open_no_connection(offline, tmp_path):
    """One chain covers each way to install: Git's files, to a source archive, to a wheel."""
    copy, exported = tmp_path / "source", tmp_path / "exported"
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in [*TOP_FILES, ".gitignore", ".gitattributes"]:
        shutil.copy(ROOT / name, copy)
    for step in (["init"], ["add", "."], ["checkout-index", "--all", f"--prefix={exported}/"]):
        git = ["git", "-C", copy, "-c", "core.compression=0"]
        subprocess.run([*git, *step], check=True, capture_output=True)
    run_python("-m", "build", "--no-isolation", exported)
    (wheel,) = (exported / "dist").glob("*.whl")
    assert wheel.stat().st_size < 100e6
    with zipfile.ZipFile(wheel) as archive:
        for name, inside in zip(SOURCES, ("keras_vreid", "keras_vreid/saved_models"), strict=True):
            for file in filter(Path.is_file, (exported / name).rglob("*")):
                path = file.relative_to(exported / name)
                assert (
                    archive.read(f"{inside}/{path.as_posix()}") == (copy / name / path).read_bytes()
                )
    isolated = "--no-deps", "--no-index", "--no-cache-dir", "--no-compile"
    run_python("-m", "pip", "install", *isolated, "--target", tmp_path / "packages", wheel)

    where = offline("-c", "import keras_vreid; print(keras_vreid.zoo.locate('default'))").stdout
    assert where.startswith(str((tmp_path / "packages" / "keras_vreid").resolve()))
    # The other presets differ only in their files, which were compared above.
    demo = json.loads(offline("-m", "keras_vreid", "demo", "--json", "--model", "fast").stdout)
    assert demo["rank1"] > 0.5
    assert (tmp_path / "work" / demo["report"]).stat().st_size > 50_000
    query = next((tmp_path / "work" / "vreid-demo" / "images").iterdir())
    found = offline(
        "-m", "keras_vreid", "search", query, "--in", "vreid-demo/embeddings.npz", "--json"
    )
    assert len(json.loads(found.stdout)[0]["matches"]) == 10
    assert (tmp_path / "network.log").read_text() == ""
    assert not [file for file in (tmp_path / "home").rglob("*") if "intel" in file.name.lower()]

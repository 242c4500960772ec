"""Installs the package outside the checkout, and watches it for any use of the network."""

import json
import shutil
import subprocess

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
    offline("-c", "import socket; socket.socket().connect(('127.0.0.1', 9))", check=False)
    assert "socket.connect" in (tmp_path / "network.log").read_text()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_and_search_work_installed_and_open_no_connection(offline, tmp_path, source):
    copy = tmp_path / "source"
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in [*TOP_FILES, ".gitignore", ".gitattributes"]:
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run_python("-m", "build", "--no-isolation", copy)
        (target,) = (copy / "dist").glob("*.whl")
        assert target.stat().st_size < 100e6
    else:
        git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            subprocess.run([*git, *step], check=True, capture_output=True)
        target = f"git+{copy.as_uri()}"
    isolated = "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"
    run_python("-m", "pip", "install", *isolated, "--target", tmp_path / "packages", target)

    where = offline("-c", "import keras_vreid; print(keras_vreid.zoo.locate('default'))").stdout
    assert where.startswith(str((tmp_path / "packages" / "keras_vreid").resolve()))
    model = ["--model", "fast"] if source == "git" else []
    demo = json.loads(offline("-m", "keras_vreid", "demo", "--json", *model).stdout)
    assert demo["rank1"] > 0.5
    assert (tmp_path / "work" / demo["report"]).stat().st_size > 50_000
    query = next((tmp_path / "work" / "vreid-demo" / "images").iterdir())
    found = offline(
        "-m", "keras_vreid", "search", query, "--in", "vreid-demo/embeddings.npz", "--json"
    )
    assert len(json.loads(found.stdout)[0]["matches"]) == 10
    assert (tmp_path / "network.log").read_text() == ""
    assert not [file for file in (tmp_path / "home").rglob("*") if "intel" in file.name.lower()]

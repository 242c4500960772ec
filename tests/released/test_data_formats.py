"""What release 0.3.0 stored gives the matches that it gave then. `data/write.py` made the files."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import keras_vreid as vreid

DATA = Path(__file__).with_name("data")
MATCHES = json.loads((DATA / "matches.json").read_text())
PICTURES = list(np.random.default_rng(0).integers(0, 256, (6, 4, 4, 3), np.uint8))


def assert_as_recorded(results, name):
    assert any(recorded["matches"] for recorded in MATCHES[name])
    for result, recorded in zip(results, MATCHES[name], strict=True):
        found = result.to_dict()["matches"]
        assert found == [pytest.approx(match, abs=2e-4) for match in recorded["matches"]]


def search(embeddings="embeddings.npz", **options):
    sightings = vreid.read_sightings(DATA / "sightings.csv")
    return vreid.search(sightings[:3], sightings, embeddings=DATA / embeddings, top=3, **options)


@pytest.mark.parametrize("embeddings", ["embeddings.npz", "shards"])
def test_embeddings(embeddings):
    assert_as_recorded(search(embeddings, site_fit=False), "plain")
    assert (
        vreid.Embeddings.read(DATA / embeddings).fingerprint == vreid.read_card("fast").fingerprint
    )


def test_a_spatio_temporal_model():
    assert_as_recorded(search(fuse=vreid.SpatioTemporalModel.load(DATA / "travel.npz")), "fused")


def test_a_match_calibration():
    results = search(calibration=DATA / "calibration.json", false_match_rate=0.9)
    assert_as_recorded(results, "calibrated")


@pytest.fixture
def old_gallery(tmp_path):
    return shutil.copytree(DATA / "gallery", tmp_path / "gallery")


def test_a_gallery_is_read_unchanged_and_migrated_by_its_first_write(old_gallery):
    before = (old_gallery / "gallery.sqlite").read_bytes()
    with vreid.Gallery(old_gallery, engine="keras") as gallery:
        assert_as_recorded(gallery.search(PICTURES[:2], top=4), "gallery")
        assert (old_gallery / "gallery.sqlite").read_bytes() == before
        added = gallery.add(PICTURES[5], camera="y", time="2026-04-03T10:05Z", colour="red")
        assert (added.known, added.corrected, gallery.info()["format"]) == (1, 1, 2)
        assert list(gallery.read()[0].extra["colour"]) == [*[""] * 5, "red"]
        assert list(gallery.read()[0].vehicle) == list("aabbcc")


KILLED = """
import os, sys, keras_vreid as vreid
from keras_vreid.gallery.sqlite import SqliteStore
execute = SqliteStore._execute
def dying(self, statement, values=()):
    result = execute(self, statement, values)
    if "ADD extra" in statement:
        os._exit(9)
    return result
SqliteStore._execute = dying
gallery = vreid.Gallery(sys.argv[1])
# With no cache, the half-made change is in the file itself.
gallery._store._execute("PRAGMA cache_size=0")
gallery.add(embeddings=[1.0] * 16, colour="red")
"""


def test_a_migration_that_is_killed_leaves_the_old_gallery_whole(old_gallery):
    assert run_python("-c", KILLED, old_gallery, check=False).returncode == 9
    with vreid.Gallery(old_gallery) as gallery:
        assert (gallery.info()["format"], len(gallery.read()[0])) == (1, 6)
        assert gallery.add(embeddings=np.ones(16), colour="red").added == 1
        assert gallery.read()[0].facts(6) == {"colour": "red"}
    with closing(sqlite3.connect(old_gallery / "gallery.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)

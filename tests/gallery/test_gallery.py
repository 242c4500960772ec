"""Every test that takes `place` runs on both stores."""

import json
import os
import shutil
import sqlite3
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import files_of, run_vreid, small_model

import keras_vreid as vreid
from keras_vreid.data.images import read_image
from keras_vreid.matching import unit_vectors

HOSTILE = ["'; DROP TABLE sightings; --", '<b>"%s"?</b>', "=1+1", "Tor ü"]


def clustered(count, seed=0):
    centres = np.random.default_rng(0).normal(size=(60, 32))
    rng = np.random.default_rng(seed)
    return unit_vectors(centres[rng.integers(60, size=count)] + 0.6 * rng.normal(size=(count, 32)))


def fill(gallery, count, start=0):
    vectors, times = clustered(count, seed=start + 1), start + np.arange(count)
    gallery.add(
        embeddings=vectors, time=times, camera=np.array(HOSTILE)[times % 4], vehicle=times // 3
    )
    return vectors


def times_of(result):
    return [int(match.facts["time"]) for match in result.matches]


def stored_bytes(place):
    if isinstance(place, Path):
        return b"".join(file.read_bytes() for file in place.iterdir())
    import psycopg

    url, name = place.split("?gallery=")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        files = "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class"
        rows = connection.execute(f"{files} WHERE relnamespace = '{name}'::regnamespace")
        return b"".join(content for (content,) in rows)


@pytest.fixture
def indexed(monkeypatch):
    monkeypatch.setattr("keras_vreid.gallery.store.EXACT_SIGHTINGS", 1000)


def test_a_small_gallery_is_searched_as_a_loop_would(place):
    with vreid.Gallery(place) as gallery:
        vectors = fill(gallery, 200)

        @settings(suppress_health_check=list(HealthCheck))
        @given(
            st.none() | st.sets(st.sampled_from(HOSTILE)),
            st.integers(-5, 205),
            st.integers(0, 205),
            st.integers(1, 30),
            st.booleans(),
        )
        def check(cameras, since, span, top, distinct):
            query, expected = clustered(1, seed=1000 + span)[0], {}
            for row in np.argsort(-vectors @ query):
                if since <= row < since + span and (cameras is None or HOSTILE[row % 4] in cameras):
                    expected.setdefault(row // 3 if distinct else row, row)
            filters = {"camera": cameras, "since": since, "until": since + span}
            (result,) = gallery.search(
                embeddings=query, top=top, one_per="vehicle" if distinct else None, **filters
            )
            assert times_of(result) == list(expected.values())[:top]
            assert [m.score for m in result.matches] == pytest.approx(
                vectors[times_of(result)] @ query, abs=1e-5
            )

        check()
        assert gallery.info()["cameras"] == dict.fromkeys(HOSTILE, 50)


def test_a_large_gallery_finds_nearly_the_same_filtered_or_not(place, indexed):
    with vreid.Gallery(place) as gallery:
        vectors = np.concatenate([fill(gallery, 6000), fill(gallery, 100, start=6000)])
    queries, rows = clustered(40, seed=99), np.arange(6100)
    cases = [
        ({}, rows >= 0),
        ({"camera": HOSTILE[1]}, rows % 4 == 1),
        ({"since": 5990}, rows >= 5990),
    ]
    with vreid.Gallery(place) as gallery:
        for filters, allowed in cases:
            exact = np.argsort(np.where(allowed, -queries @ vectors.T, 9), axis=1)[:, :10]
            found = map(times_of, gallery.search(embeddings=queries, **filters))
            assert np.mean([np.isin(a, b) for a, b in zip(exact, found, strict=True)]) >= 0.95


def test_the_index_outlasts_small_additions_and_is_made_again_if_spoilt(tmp_path, indexed):
    with vreid.Gallery(tmp_path) as gallery:
        vectors, index = fill(gallery, 3000), tmp_path / "index.npz"
        before = index.read_bytes()
        fill(gallery, 100, start=3000)
        assert index.read_bytes() == before
    middle = len(before) // 2
    for damaged in (b"", before[:middle], before[:middle] + bytes(64) + before[middle + 64 :]):
        index.write_bytes(damaged)
        with vreid.Gallery(tmp_path) as gallery:
            for _ in range(2):
                found = gallery.search(embeddings=vectors[:200])
                assert [times_of(result)[0] for result in found] == list(range(200))
        assert index.read_bytes() != damaged


def test_a_reader_of_a_few_lists_goes_on_when_the_index_is_deleted(tmp_path, indexed):
    with vreid.Gallery(tmp_path) as writer, vreid.Gallery(tmp_path) as reader:
        vectors = fill(writer, 6000)
        reader.search(embeddings=vectors[0])
        assert 0 < reader._store._index.faiss_index.ntotal < 3000
        (tmp_path / "index.npz").unlink()
        for _ in range(2):
            found = reader.search(embeddings=vectors[1:200])
            assert [times_of(result)[0] for result in found] == list(range(1, 200))


def test_remove_erases_and_another_reader_sees_it(place, indexed):
    with vreid.Gallery(place) as gallery, vreid.Gallery(place) as reader:
        vectors = fill(gallery, 3000)
        assert times_of(reader.search(embeddings=vectors[4])[0])[0] == 4
        secrets = [HOSTILE[0].encode(), vectors[4].tobytes()]
        assert all(secret in stored_bytes(place) for secret in secrets)
        assert gallery.remove(camera=HOSTILE[0]) == 750
        assert not any(secret in stored_bytes(place) for secret in secrets)
        assert all(t % 4 for t in times_of(reader.search(embeddings=vectors[4], top=50)[0]))
        assert times_of(reader.search(embeddings=vectors[5])[0])[0] == 5
        assert gallery.remove(vehicle=[0, 1], before=3) == 2
        assert gallery.remove(vehicle=[]) == 0
        with pytest.raises(vreid.InputError, match="Say what"):
            gallery.remove()
        assert len(reader) == 2248


def test_age_goes_by_the_date_or_else_by_when_it_was_added(place):
    with vreid.Gallery(place) as gallery:
        now = datetime.now()
        gallery.add(
            embeddings=clustered(3), time=[now - timedelta(days=9), now - timedelta(hours=1), None]
        )
        assert [gallery.remove(older_than=age) for age in ("10d", "1w", "30min", "0s")] == [
            0,
            1,
            1,
            1,
        ]
        with pytest.raises(vreid.InputError, match="cannot be compared"):
            gallery.add(embeddings=clustered(1), time=5)
        with pytest.raises(vreid.InputError, match="like 90min"):
            gallery.remove(older_than="30")


def test_the_same_crop_is_added_once_under_any_name(place, site, small_model_folder, tmp_path):
    shutil.copy(site.file(0), tmp_path / "copy.jpg")
    facts = {"camera": site.camera[0], "time": site.facts(0)["time"]}
    with vreid.Gallery(place, small_model_folder) as gallery:
        assert gallery.add(site).added == len(site)
        assert (gallery.add(site).added, gallery.add([tmp_path / "copy.jpg"], **facts).added) == (
            0,
            0,
        )
        assert gallery.add([tmp_path / "copy.jpg"], **facts | {"camera": "other"}).added == 1
        pixels = read_image(site.file(1))
        assert gallery.add([pixels, pixels], vehicle="gate").added == 1
        assert gallery.search(site.file(1))[0].matches[0].facts == {"vehicle": "gate"}
        assert gallery.remove(path=[site.path[2], site.file(3)]) == 2
        (tmp_path / "bad.jpg").write_bytes(b"\xff\xd8\xff")
        mixed = [tmp_path / "bad.jpg", tmp_path / "absent.jpg", site.file(2)]
        with pytest.raises(vreid.InputError, match=r"absent\.jpg"):
            gallery.add(mixed)
        result = gallery.add(mixed, skip_bad=True)
        assert (result.added, result.skipped) == (1, 2)


def test_it_keeps_its_model_refuses_another_and_can_switch(
    place, site, small_model_folder, tmp_path
):
    shutil.copytree(small_model_folder, tmp_path / "model")
    shutil.copy(site.file(9), tmp_path / "moved.jpg")
    other = vreid.Embedder(small_model(seed=1), engine="keras")
    with vreid.Gallery(place, tmp_path / "model") as gallery:
        gallery.add(site[:8])
        gallery.add([read_image(site.file(8)), tmp_path / "moved.jpg"], vehicle=["array", "moved"])
        first = gallery.fingerprint
    shutil.rmtree(tmp_path / "model")
    with pytest.raises(vreid.InputError, match=f"{first}.*{other.fingerprint}"):
        vreid.Gallery(place, other)
    with vreid.Gallery(place) as gallery, vreid.Gallery(place) as stale:
        assert stale.embedder.fingerprint == first
        (tmp_path / "moved.jpg").unlink()
        with pytest.raises(vreid.InputError, match=r"moved\.jpg is missing"):
            gallery.rebuild(other)
        assert (gallery.fingerprint, gallery.remove(vehicle="moved")) == (first, 1)
        gallery.rebuild(other)
        sightings, vectors = gallery.read()
        assert list(sightings.vehicle) == [*site.vehicle[:8], "array"]
        np.testing.assert_allclose(vectors, other.embed(site[:9]), atol=1e-5)
        with pytest.raises(vreid.InputError, match="The gallery holds model"):
            stale.add(site[10:12])


def test_the_commands_give_what_a_search_of_the_files_gives(
    place, site, small_model_folder, tmp_path
):
    def run(*arguments):
        return json.loads(run_vreid(*arguments, "--json").stdout)

    assert run("gallery", "add", place, site.source, "--model", small_model_folder)["added"] == len(
        site
    )
    options = site.file(0), "--camera", "c02", "--since", "2026-01-05 08:05", "--one-per", "vehicle"
    (direct,) = run("search", *options, "--in", site.source, "--model", small_model_folder)
    (stored,) = run("search", *options, "--in", place, "--report", tmp_path / "page.html")
    assert [m["path"] for m in stored["matches"]] == [m["path"] for m in direct["matches"]] != []
    assert len(run("search", site.file(0), "--in", place, "--fuse")[0]["matches"]) == 10
    assert run("gallery", "remove", place, files_of(site)[0])["removed"] == 1
    assert run("gallery", "rebuild", place)["count"] == len(site) - 1


def test_a_search_closes_the_gallery_that_it_opened_and_no_other(
    site, small_model_folder, tmp_path, monkeypatch
):
    closed, close = [], vreid.Gallery.close
    with vreid.Gallery(tmp_path / "gallery", small_model_folder) as own:
        own.add(site)
        monkeypatch.setattr(vreid.Gallery, "close", lambda self: (closed.append(self), close(self)))
        for options in ({}, {"rerank": True}):
            by_name, by_object = (
                vreid.search(site.file(0), g, **options) for g in (tmp_path / "gallery", own)
            )
            assert by_name[0].to_dict() == by_object[0].to_dict()
        assert (len(closed), own in closed) == (2, False)


def test_what_is_no_gallery_is_refused_and_left_alone(tmp_path):
    (tmp_path / "photo.jpg").touch()
    for location, message in ((tmp_path, "not a gallery"), (tmp_path / "absent", "does not exist")):
        with pytest.raises(vreid.InputError, match=message):
            vreid.Gallery(location, create=False)
    assert list(tmp_path.iterdir()) == [tmp_path / "photo.jpg"]
    vreid.Gallery(tmp_path / "later").close()
    with sqlite3.connect(tmp_path / "later" / "gallery.sqlite") as connection:
        connection.execute("UPDATE settings SET value = '3' WHERE name = 'format'")
    with pytest.raises(vreid.InputError, match="format 3"):
        vreid.Gallery(tmp_path / "later")


@pytest.mark.parametrize(
    "password", ["hunter2", "hun@ter2", "hunter2/x", "hunter2%zz", "12/hunter2"]
)
def test_no_message_shows_a_password(password):
    if not (url := os.environ.get("VREID_POSTGRES")):
        pytest.skip("needs VREID_POSTGRES")
    server = url.split("@")[1]
    for command in (["gallery", "info"], ["evaluate"]):
        result = run_vreid(*command, f"postgresql://nobody:{password}@{server}", check=False)
        assert result.returncode == 1
        assert "ter2" not in result.stdout + result.stderr
        assert "Traceback" not in result.stderr

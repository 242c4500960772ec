"""Stored embeddings belong to the images that made them, and bring their rows along."""

import os
import shutil

import numpy as np
import pytest

import keras_vreid as vreid
from keras_vreid.data import shards


def day(folder, content):
    folder.mkdir()
    for row in range(3):
        (folder / f"{row}.jpg").write_text(f"{content} {row}")
        os.utime(folder / f"{row}.jpg", ns=(0, 0))
    times = ["2026-04-03 07:25+01:00", None, "2026-04-03 07:26+01:00"]
    paths = ["0.jpg", "1.jpg", "2.jpg"]
    return vreid.Sightings(paths, time=times, embedding=["x", "", "z"], root=folder)


def as_file(sightings, folder):
    vreid.Embedded(np.eye(3), sightings, "model").write(folder / "stored.npz")
    return folder / "stored.npz"


def as_shards(sightings, folder):
    job = shards.Job("model", "", 2, 2, sightings.clock, f"../{sightings.root.name}")
    job.write(folder / "shards")
    for file, rows in zip(job.files(folder / "shards"), ([0, 1], [2]), strict=True):
        shards.write_shard(file, sightings[rows], np.eye(3, dtype=np.float32)[rows])
        assert shards.is_current(file, sightings[rows])
        assert not shards.is_current(file, sightings.replace(camera=list("abc"))[rows])
    return folder / "shards"


@pytest.mark.parametrize("store", [as_file, as_shards])
def test_another_image_under_the_same_name_is_refused(store, tmp_path):
    monday, tuesday = day(tmp_path / "mon", "mon"), day(tmp_path / "tue", "tue")
    stored = store(monday, tmp_path)
    with pytest.raises(vreid.InputError, match=r"tue.0\.jpg is not the image"):
        vreid.load_embedded(tuesday, embeddings=stored)
    with pytest.raises(vreid.InputError, match="not the image"), vreid.Gallery(tmp_path / "g") as g:
        g.add(tuesday, embeddings=stored)
    copy = shutil.copytree(tmp_path / "mon", tmp_path / "copy", copy_function=shutil.copy)
    for data in (monday[::-1], vreid.read_sightings(copy)[::-1]):
        assert (vreid.load_embedded(data, embeddings=stored).embeddings == np.eye(3)[::-1]).all()
    from_above = vreid.Sightings(["mon/1.jpg"], root=tmp_path)
    assert vreid.load_embedded(from_above, embeddings=stored).embeddings.tolist() == [[0, 1, 0]]
    (tmp_path / "mon" / "1.jpg").write_text("new 1")
    with pytest.raises(vreid.InputError, match=r"1\.jpg is not the image"):
        vreid.load_embedded(stored)
    shutil.rmtree(tmp_path / "mon")
    assert len(vreid.load_embedded(monday, embeddings=stored)) == 3


@pytest.mark.parametrize("store", [as_file, as_shards])
def test_stored_embeddings_are_data_by_themselves(store, tmp_path):
    monday = day(tmp_path / "mon", "mon")
    found = vreid.load_embedded(store(monday, tmp_path))
    assert (found.fingerprint, found.sightings.file(2)) == ("model", monday.file(2))
    assert list(found.sightings.facts(2).values()) == ["2026-04-03T07:26:00+01:00", "z"]
    assert found.sightings.facts(1) == {}


def test_a_file_of_format_1_is_checked_by_embedding_a_few_images(
    site, small_model_folder, tmp_path
):
    embedder, file = vreid.Embedder(small_model_folder), tmp_path / "old.npz"
    arrays = {"paths": site.path.astype(str), "fingerprint": embedder.fingerprint, "format": 1}
    np.savez(file, embeddings=embedder.embed(site), **arrays)
    assert len(vreid.load_embedded(site, embedder, embeddings=file)) == len(site)
    np.savez(file, embeddings=embedder.embed(site[::-1]), **arrays)
    with pytest.raises(vreid.InputError, match="not the image"):
        vreid.load_embedded(site, embedder, embeddings=file)

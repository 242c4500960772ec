import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import keras_vreid as vreid

# Runs `vreid gallery add` on one small batch after another. Each line of output acknowledges one.
WRITER = """
import pathlib, sys, numpy as np, keras_vreid as vreid
from keras_vreid.cli.app import app
from keras_vreid.gallery import store
store.EXACT_SIGHTINGS = 400
vreid.Gallery
place, folder, camera, batches = sys.argv[1], pathlib.Path(sys.argv[2]), *sys.argv[3:]
if "://" in place:
    import pgvector.psycopg
print("ready", flush=True)
for batch in range(int(batches)):
    paths = [f"{batch}-{row}.jpg" for row in range(20)]
    manifest = folder / f"{camera}.csv"
    manifest.write_text("path,camera\\n" + "".join(f"{path},{camera}\\n" for path in paths))
    file = folder / f"{camera}.npz"
    np.savez(file, paths=paths, embeddings=np.random.default_rng(batch).normal(size=(20, 64)))
    app(["gallery", "add", place, str(manifest), "--embeddings", str(file)], standalone_mode=False)
    sys.stdout.flush()
"""


def start_writer(place, folder, camera, batches):
    command = [sys.executable, "-c", WRITER, *map(str, (place, folder, camera, batches))]
    writer = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert writer.stdout.readline() == "ready\n"
    return writer


def test_being_killed_loses_nothing_that_was_acknowledged(place, tmp_path):
    chance, stored = random.Random(0), {}
    # In a folder, there must be enough rows for an index, however slow the machine is.
    fewest_kills, fewest_rows = (8, 400) if isinstance(place, Path) else (3, 0)
    for kills in range(200):
        if kills >= fewest_kills and sum(stored.values()) > fewest_rows:
            break
        camera = str(kills)
        writer = start_writer(place, tmp_path, camera, 10_000)
        time.sleep(chance.uniform(0, 0.4 + 0.05 * kills))
        writer.kill()
        acknowledged = 20 * writer.communicate()[0].count("Added 20;")
        with vreid.Gallery(place) as gallery:
            cameras = gallery.info()["cameras"]
            assert cameras.get(camera, 0) in (acknowledged, acknowledged + 20)
            assert stored.items() <= cameras.items()
            assert sum(cameras.values()) == len(gallery)
            if stored := cameras:
                assert (
                    gallery.search(embeddings=gallery.read(latest=1)[1])[0].matches[0].score > 0.999
                )
    assert sum(stored.values()) > fewest_rows


def test_two_writers_work_beside_a_reader(place, tmp_path):
    writers = [start_writer(place, tmp_path, camera, 30) for camera in "ab"]
    query, counts = np.random.default_rng(0).normal(size=64), []
    with vreid.Gallery(place) as reader:
        while any(writer.poll() is None for writer in writers):
            counts.append(len(reader))
            assert len(reader.search(embeddings=query)[0].matches) >= min(10, counts[-1])
        assert reader.info()["cameras"] == {"a": 600, "b": 600}
    assert [writer.communicate()[0].count("Added 20;") for writer in writers] == [30, 30]
    assert counts == sorted(counts)
    assert all(count % 20 == 0 for count in counts)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
@pytest.mark.parametrize("limit", [100_000, 400_000, 700_000])
def test_running_out_of_space_loses_nothing(tmp_path, limit):
    capped = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))\n"
    result = run_python(
        "-c", capped + WRITER, tmp_path / "gallery", tmp_path, "a", 500, check=False
    )
    assert "Is the disk full?" in result.stderr
    with vreid.Gallery(tmp_path / "gallery") as gallery:
        assert len(gallery) == 20 * result.stdout.count("Added 20;")
        assert gallery.add(embeddings=np.ones(64)).added == 1

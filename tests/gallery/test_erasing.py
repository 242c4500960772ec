"""Erasing and correcting touch exactly what was meant."""

import os
import sqlite3
import time
import uuid
from pathlib import Path

import numpy as np
import pytest

import keras_vreid as vreid


def add_days(gallery, root):
    for number, day in enumerate(("mon", "tue")):
        (root / day).mkdir()
        for row in range(3):
            (root / day / f"{row}.jpg").write_text(f"{day} {row}")
        gallery.add(root / day, embeddings=np.eye(6)[3 * number :][:3], camera=day)


def left(gallery):
    return ["/".join(Path(file).parts[-2:]) for file in gallery.read()[0].path]


def test_a_path_means_its_own_file_even_after_a_move(place, tmp_path, monkeypatch):
    with vreid.Gallery(place) as gallery:
        add_days(gallery, tmp_path)
        monkeypatch.chdir(tmp_path)
        with pytest.raises(vreid.InputError, match=r"0\.jpg could be .*tue.* or .*mon"):
            gallery.remove(path="0.jpg")
        with pytest.raises(vreid.InputError, match="is a folder"):
            gallery.remove(path="mon")
        monkeypatch.chdir("mon")
        assert gallery.remove(path="0.jpg") == 1
        Path("0.jpg").unlink()
        assert gallery.remove(path="0.jpg") == 0
        assert left(gallery) == ["mon/1.jpg", "mon/2.jpg", "tue/0.jpg", "tue/1.jpg", "tue/2.jpg"]
        moved = vreid.read_sightings((tmp_path / "tue").rename(tmp_path / "archive"))
        assert gallery.remove(path=moved, dry_run=True) == len(gallery) - 2 == 3
        assert (gallery.remove(path=moved), left(gallery)) == (3, ["mon/1.jpg", "mon/2.jpg"])


def test_an_age_is_beyond_doubt_and_unix_times_are_dates(place):
    with vreid.Gallery(place) as gallery:
        gallery.add(embeddings=np.eye(3), time=[time.time() - 90 * 86_400, time.time() - 600, 12.5])
        for age in ("6m", "6M", "6 ms"):
            with pytest.raises(vreid.InputError, match=r"minutes or months|must be like"):
                gallery.remove(older_than=age)
        ages = "100 days", "30d", "11min", "9 minutes"
        assert [gallery.remove(older_than=age) for age in ages] == [0, 1, 0, 1]


def test_names_are_exact_for_erasing_and_forgiving_for_searching(place):
    with vreid.Gallery(place) as gallery:
        gallery.add(embeddings=np.eye(3), camera=["a", "Main St", None], vehicle=["x1", "x2", None])
        (result,) = gallery.search(embeddings=np.ones(3), camera=["A", "main\u00a0st"])
        assert [match.facts["camera"] for match in result.matches] == ["a", "Main St"]
        with pytest.raises(vreid.InputError, match=r'no vehicle "X1". Did you mean "x1"'):
            gallery.remove(vehicle="X1")
        assert gallery.remove(vehicle="") == gallery.remove(camera="") == 0
        assert gallery.remove(camera="Main\u00a0St") == 1


def test_any_number_of_paths_and_vehicles_can_be_named(place):
    names = [f"{row}.jpg" for row in range(70_000)]
    with vreid.Gallery(place) as gallery:
        gallery.add(names[:4], embeddings=np.eye(4), vehicle=names[:4])
        assert gallery.remove(path=names[3:17_003]) == 1
        assert gallery.remove(vehicle=names[1:]) == 2


def test_adding_again_corrects_labels_and_keeps_the_rest(place, tmp_path):
    with vreid.Gallery(place) as gallery:
        gallery.add(embeddings=np.eye(2), vehicle=["a", "b"], track=[1, 2], colour="red")
        added = gallery.add(embeddings=np.eye(2), vehicle=["c", None], make=["Fiat", None])
        assert (added.added, added.known, added.corrected) == (0, 2, 1)
        assert [gallery.read()[0].facts(row) for row in range(2)] == [
            {"vehicle": "c", "track": "1", "colour": "red", "make": "Fiat"},
            {"vehicle": "b", "track": "2", "colour": "red"},
        ]


def test_a_folders_name_is_not_stored_as_a_vehicle(tmp_path):
    for name in ("cam1/north/a.jpg", "cam1/south/a.jpg"):
        (file := tmp_path / "crops" / name).parent.mkdir(parents=True)
        file.write_text(name)
    with vreid.Gallery(tmp_path / "gallery") as gallery:
        gallery.add(tmp_path / "crops", embeddings=np.eye(2))
        assert gallery.read()[0].facts(0) == {"camera": "cam1"}


def test_a_full_disk_after_erasing_says_what_was_erased_and_a_rerun_finishes(tmp_path, monkeypatch):
    with vreid.Gallery(tmp_path) as gallery:
        gallery.add(embeddings=np.eye(3), vehicle=list("abc"))
        execute, statements = gallery._store._execute, []

        def full_once(statement, values=()):
            statements.append(statement)
            if statement == "VACUUM" and statements.count("VACUUM") == 1:
                raise sqlite3.OperationalError("database or disk is full")
            return execute(statement, values)

        monkeypatch.setattr(gallery._store, "_execute", full_once)
        with pytest.raises(vreid.InputError, match=r"^1 sighting\(s\) were erased.*disk is full"):
            gallery.remove(vehicle="a")
        assert (gallery.remove(vehicle="a"), statements.count("VACUUM"), len(gallery)) == (0, 2, 2)


@pytest.fixture
def admin():
    if not (url := os.environ.get("VREID_POSTGRES")):
        pytest.skip("needs VREID_POSTGRES")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}'")
        yield connection, name, url, f"postgresql://{name}:{name}@{url.split('@')[1]}"
        connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
        connection.execute(f"DROP ROLE {name}")


def test_a_role_that_does_not_own_the_tables_searches_but_cannot_erase(admin, monkeypatch):
    connection, name, owner, guest = admin
    with vreid.Gallery(f"{owner}?gallery={name}") as gallery:
        gallery.add(embeddings=np.eye(3), vehicle=list("abc"))
    connection.execute(f"GRANT USAGE ON SCHEMA {name} TO {name}")
    connection.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA {name} TO {name}")
    monkeypatch.setattr("keras_vreid.gallery.store.EXACT_SIGHTINGS", 2)
    with vreid.Gallery(f"{guest}?gallery={name}") as gallery:
        assert gallery.search(embeddings=[0, 1, 0])[0].matches[0].facts == {"vehicle": "b"}
        with pytest.raises(vreid.InputError, match=r"role that owns.*Nothing was erased"):
            gallery.remove(vehicle="a")
        assert len(gallery) == 3


def test_a_missing_extension_names_the_fix(admin):
    connection, name, _, guest = admin
    connection.execute(f"CREATE DATABASE {name} OWNER {name}")
    with pytest.raises(vreid.InputError, match=r"superuser.*CREATE EXTENSION vector"):
        vreid.Gallery(f"{guest.rpartition('/')[0]}/{name}")


def test_a_postgres_gallery_of_format_1_is_read_and_then_migrated(admin):
    connection, name, owner, _ = admin
    with vreid.Gallery(f"{owner}?gallery={name}") as gallery:
        gallery.add(embeddings=np.eye(2), vehicle=list("ab"))
        connection.execute(
            f"ALTER TABLE {name}.sightings DROP utc_offset, DROP extra, DROP unfitted"
        )
        connection.execute(f"UPDATE {name}.settings SET value = '1' WHERE name = 'format'")
        assert gallery.search(embeddings=[0, 1])[0].matches[0].facts == {"vehicle": "b"}
        assert gallery.add(embeddings=[1, 0], colour="red").corrected == 1
        assert gallery.read()[0].facts(0) == {"vehicle": "a", "colour": "red"}


def test_the_index_is_built_alone_when_shared_memory_runs_out(admin, monkeypatch):
    import psycopg

    _, name, owner, _ = admin
    monkeypatch.setattr("keras_vreid.gallery.store.EXACT_SIGHTINGS", 2)
    with vreid.Gallery(f"{owner}?gallery={name}") as gallery:
        execute = gallery._store._execute

        def as_in_docker(statement, values=()):
            if "USING hnsw" in statement:
                (workers,) = execute("SHOW max_parallel_maintenance_workers").fetchone()
                if workers != "0":
                    raise psycopg.errors.DiskFull("could not resize shared memory segment")
            return execute(statement, values)

        monkeypatch.setattr(gallery._store, "_execute", as_in_docker)
        gallery.add(embeddings=np.eye(3))
        assert gallery._store._is_indexed()

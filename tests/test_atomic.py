import pytest
from support import run_python

from keras_vreid import InputError
from keras_vreid.atomic import atomic_file, atomic_folder, is_marked, output_file


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(target) as staging:
        staging.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_appears_only_when_whole(tmp_path):
    with atomic_folder(tmp_path / "new") as staging:
        (staging / "a").write_text("a")
        assert not (tmp_path / "new").exists()
    assert (tmp_path / "new" / "a").read_text() == "a"
    with pytest.raises(InputError, match="already exists"), atomic_folder(tmp_path / "new"):
        pass


def test_an_existing_folder_is_filled_from_inside_as_a_mount_point_needs(tmp_path):
    (tmp_path / "lost+found").mkdir()
    with atomic_folder(tmp_path) as staging:
        assert staging.parent == tmp_path
        (staging / "a").write_text("a")
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["a", "lost+found"]


@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_rerun_clears_what_a_killed_run_left_but_not_a_live_runs_work(tmp_path, is_mounted):
    if is_mounted:
        (tmp_path / "out").mkdir()
    killed = (
        "import os, sys; from keras_vreid.atomic import atomic_folder\n"
        "with atomic_folder(sys.argv[1]) as folder: (folder / 'crop.jpg').touch(); os._exit(9)"
    )
    with atomic_folder(tmp_path / "live") as live:
        run_python("-c", killed, tmp_path / "out", check=False)
        assert len(list(tmp_path.rglob("crop.jpg"))) == 1
        with atomic_folder(tmp_path / "out"):
            pass
        (live / "kept").touch()
    assert sorted(entry.name for entry in tmp_path.rglob("*")) == ["kept", "live", "out"]


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    for output, theirs in (
        (output_file(tmp_path / "a.html", is_marked("ours")), tmp_path / "a.html"),
        (atomic_folder(tmp_path / "folder"), tmp_path / "folder" / "a"),
    ):
        with pytest.raises(InputError, match="already exists"), output as staging:
            (staging / "a" if staging.is_dir() else staging).write_text("ours")
            theirs.parent.mkdir(exist_ok=True)
            theirs.write_text("mine")
        assert theirs.read_text() == "mine"

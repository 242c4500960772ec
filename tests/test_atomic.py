import pytest

from keras_vreid import InputError
from keras_vreid.atomic import atomic_file, atomic_folder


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

import pytest

from keras_vreid import InputError, read_sightings


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return read_sightings(root)


def test_clutter_is_not_an_image(tmp_path):
    clutter = ".DS_Store", "._a.JPG", "Thumbs.db", "__MACOSX/a.jpg", ".trash/b.jpg", "notes.txt"
    sightings = folder_of(tmp_path, "a.JPG", "b é.webp", *clutter)
    assert list(sightings.path) == ["a.JPG", "b é.webp"]
    assert sightings.vehicle is None


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["007/a.jpg", "7/b.jpg", "c.jpg"], {"vehicle": ["007", "7", ""]}),
        (["images/x/a.jpg", "images/y/b.jpg"], {"vehicle": ["x", "y"]}),
        (["cam1/x/a.jpg", "cam2/y/b.jpg"], {"vehicle": ["x", "y"], "camera": ["cam1", "cam2"]}),
        (["train/x/a.jpg", "val/y/b.jpg"], {"vehicle": ["x", "y"], "split": ["train", "val"]}),
        (["cam1/a.jpg", "cam2/b.jpg"], {"camera": ["cam1", "cam2"]}),
        (["p/x/a.jpg", "q/y/b.jpg"], {}),
        (
            ["0002_c002_00000050_0.jpg", "0003_c010_00000075_1.jpg"],
            {"vehicle": ["0002", "0003"], "camera": ["c002", "c010"], "time": [2, 3]},
        ),
    ],
)
def test_labels_from_the_layout(tmp_path, names, expected):
    columns = folder_of(tmp_path, *names).columns()
    assert {name: list(column) for name, column in columns.items()} == {"path": names, **expected}


def test_a_link_back_to_the_folder_lists_nothing_twice(tmp_path):
    try:
        (tmp_path / "again").symlink_to(tmp_path, target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make links")
    assert list(folder_of(tmp_path, "a.jpg").path) == ["a.jpg"]


def test_an_empty_or_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no JPEG"):
        read_sightings(tmp_path)
    with pytest.raises(InputError, match="absent does not exist"):
        read_sightings(tmp_path / "absent")

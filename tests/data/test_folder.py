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


@pytest.mark.parametrize(
    "folders",
    [
        ("cam1/monday", "cam1/tuesday"),
        ("2026-04-03", "2026-04-04"),
        ("cars", "trucks", "other"),
        ("image_train", "image_query", "gt_bbox"),
    ],
)
def test_a_folder_for_a_day_a_class_or_a_split_is_no_vehicle(tmp_path, folders):
    assert folder_of(tmp_path, *(f"{folder}/a.jpg" for folder in folders)).vehicle is None


def test_any_folders_name_is_dropped_where_no_labels_are_needed(tmp_path):
    sightings = folder_of(tmp_path, "cam1/north/a.jpg", "cam1/south/b.jpg")
    assert list(sightings.vehicle) == ["north", "south"]
    assert sightings.without_guesses().facts(0) == {"camera": "cam1"}
    assert sightings.replace(vehicle=["p", "q"]).without_guesses().facts(0)["vehicle"] == "p"


def test_pictures_beside_our_own_manifest_are_not_crops(tmp_path):
    (tmp_path / "crops").mkdir()
    (tmp_path / "crops" / "sightings.csv").write_text("path,camera\nclip/1.jpg,north\n")
    whole = folder_of(tmp_path, "crops/clip/1.jpg", "crops/clip.png", "mine.jpg", "dataset.pkl")
    assert list(whole.path) == ["crops/clip/1.jpg", "mine.jpg"]
    own = read_sightings(tmp_path / "crops")
    assert (list(own.path), own.facts(0)) == (["clip/1.jpg"], {"camera": "north"})


def test_market_1501s_layout(tmp_path):
    names = "0002_c1s1_000451_03.jpg", "0000_c2s1_000001_00.jpg", "-1_c3s1_000002_00.jpg"
    folders = "bounding_box_train/0007_c2_f0046182.jpg", f"query/{names[0]}", f"gt_bbox/{names[0]}"
    sightings = folder_of(tmp_path, *folders, *(f"bounding_box_test/{name}" for name in names))
    assert list(zip(sightings.vehicle, sightings.camera, sightings.split, strict=True)) == [
        ("0007", "c2", "train"),
        ("0002", "c1", "query"),
        ("", "c2", "gallery"),
        ("0002", "c1", "gallery"),
    ]


def test_veri_wilds_other_list_names(tmp_path):
    (lists := tmp_path / "train_test_split").mkdir()
    for number, name in enumerate(("train_list_start0", "test_3000_id_query", "test_3000_id")):
        (lists / f"{name}.txt").write_text(f"00001/{number}.jpg 0 0\n")
    info = "".join(f"00001/{n};{n};2018-03-01 10:00:00;;;\n" for n in range(3))
    (lists / "vehicle_info.txt").write_text(info)
    for data in (tmp_path, lists / "test_3000_id.txt"):
        assert list(read_sightings(data, complete=False).split) == ["train", "query", "gallery"]

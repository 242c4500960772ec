import json
import shutil

import numpy as np
import pytest
from support import ROOT

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching.truth import Judge, Truth
from keras_vreid.simulation.layouts import LAYOUTS, save_as_benchmark


def folder_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode("gb2312"))
    return root


def columns(path):
    return {name: list(column) for name, column in vreid.read_sightings(path).columns().items()}


@pytest.fixture(scope="module")
def benchmarks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    site = vreid.simulate(folder / "site", vehicles=12, cameras=3, frames=2)
    for layout in LAYOUTS:
        save_as_benchmark(site, layout, folder / layout)
    return folder


def test_veris_matches_and_junk_are_the_official_ones(tmp_path):
    lists = ROOT.parent / "shared" / "data" / "veri-lists"
    if not lists.is_dir():
        pytest.skip("needs ../shared")
    with pytest.raises(vreid.InputError, match="partial or damaged VeRi-776"):
        vreid.read_sightings(lists)
    sightings = vreid.read_sightings(lists, complete=False)
    truth = Truth.of(sightings)
    queries = truth[sightings.split == "query"]
    found = Judge(truth[sightings.split == "gallery"]).matches_and_junk(queries)
    for (query, row), name in zip(found, ("gt_index.txt", "jk_index.txt"), strict=True):
        lines = (lists / name).read_text().splitlines()
        official = {(n, int(index) - 1) for n, line in enumerate(lines) for index in line.split()}
        assert len(lines) == len(queries) == 1678
        assert set(zip(query.tolist(), row.tolist(), strict=True)) == official


def test_vehicle_id(tmp_path):
    files = {f"image/000000{n}.jpg": "" for n in (1, 2, 3)}
    for name, text in {
        "train_list": "0000001 7",
        "test_list_800": "0000002 8",
        "test_list_1600": "0000003 9",
    }.items():
        files[f"train_test_split/{name}.txt"] = f"{text}\r\n\r\n"
    assert columns(folder_of(tmp_path, files)) == {
        "path": ["image/0000001.jpg", "image/0000002.jpg"],
        "vehicle": ["7", "8"],
        "split": ["train", "gallery"],
    }
    assert columns(tmp_path / "train_test_split" / "test_list_1600.txt")["vehicle"] == ["7", "9"]
    assert vreid.read_sightings(tmp_path).protocol == "one-per-vehicle"


def test_veri_wild(tmp_path):
    info = "id/image;Camera ID;Time;Model;Type;Color\n" + "".join(
        f"0000{v}/00000{n};{n}7;1970-01-01 00:01:0{n};Audi;sedan;red\n"
        for v, n in ((1, 1), (2, 2), (2, 3))
    )
    lists = {
        "train_list": "00001/000001",
        "test_3000": "00002/000002.jpg 2 27",
        "test_3000_query": "00002/000003.jpg",
        "vehicle_info": info,
    }
    images = ["images/00001/000001.jpg", "images/00002/000003.jpg", "images/00002/000002.jpg"]
    files = {f"train_test_split/{name}.txt": text for name, text in lists.items()} | dict.fromkeys(
        images, ""
    )
    assert columns(folder_of(tmp_path, files)) == {
        "path": images,
        "vehicle": ["00001", "00002", "00002"],
        "camera": ["17", "37", "27"],
        "time": [61, 63, 62],
        "split": ["train", "query", "gallery"],
    }


def test_boxcars_has_masks_and_a_split_by_vehicle(tmp_path):
    samples = [
        {"id": n, "camera": "a", "instances": [{"path": f"a/{n}_{k}.png"} for k in (0, 1)]}
        for n in range(40)
    ]
    files = {
        f"images/a/{n}_{k}{end}.png": "" for n in range(40) for k in (0, 1) for end in ("", "_mask")
    }
    read = columns(
        folder_of(
            tmp_path,
            files
            | {
                "json_data/dataset.json": json.dumps({"samples": samples}),
                "dataset.pkl": "never read",
            },
        )
    )
    assert read["mask"] == [path.replace(".png", "_mask.png") for path in read["path"]]
    assert {tuple(pair) for pair in np.reshape(read["split"], (40, 2))} == {
        ("train", "train"),
        ("query", "gallery"),
    }


def test_cityflow_declares_gb2312(tmp_path):
    xml = '<?xml version="1.0" encoding="gb2312"?><T note="\u8f66">'
    xml += '<Item imageName="1.jpg" vehicleID="0269" cameraID="c026"/></T>'
    read = columns(
        folder_of(
            tmp_path, {"train_label.xml": xml, "image_train/1.jpg": "", "image_test/2.jpg": ""}
        )
    )
    assert (read["path"], read["vehicle"], read["camera"]) == (
        ["image_train/1.jpg"],
        ["0269"],
        ["c026"],
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_recognised_and_scored_on_vehicles_that_do_not_train(benchmarks, layout):
    sightings = vreid.read_sightings(benchmarks / layout)
    assert layout in sightings.source
    trains = sightings.split == "train"
    assert trains.any() and not set(sightings.vehicle[trains]) & set(sightings.vehicle[~trains])
    perfect = np.eye(len(sightings))[label_codes(sightings.vehicle)]
    assert vreid.evaluate_embeddings(perfect, sightings).mAP == 1
    stored = vreid.Embedded(perfect, sightings)
    assert vreid.evaluate_model(benchmarks / layout, embeddings=stored).mAP == 1
    if layout in ("VehicleID", "BoxCars116k", "CityFlow-ReID"):
        with pytest.raises(vreid.InputError, match="has no times"):
            vreid.evaluate_model(benchmarks / layout, fuse=True)


@pytest.mark.parametrize(
    ("layout", "lost"),
    [
        ("VeRi-776", "image_query"),
        ("VehicleID", "train_test_split/test_list_800.txt"),
        ("VERI-Wild", "train_test_split/vehicle_info.txt"),
        ("BoxCars116k", "images"),
        ("CityFlow-ReID", "train_label.xml"),
        ("CityFlow-ReID", "image_train/000003.jpg"),
    ],
)
def test_a_partial_download_says_what_is_missing(benchmarks, tmp_path, layout, lost):
    copy = shutil.copytree(benchmarks / layout, tmp_path / "copy")
    (copy / lost).rename(tmp_path / "away")
    with pytest.raises(vreid.InputError, match=f"partial or damaged {layout} download: .*{lost}"):
        vreid.read_sightings(copy)


def test_a_list_that_was_cut_short_is_named(benchmarks, tmp_path):
    file = (
        shutil.copytree(benchmarks / "BoxCars116k", tmp_path / "copy")
        / "json_data"
        / "dataset.json"
    )
    file.write_text(file.read_text()[:200])
    with pytest.raises(vreid.InputError, match=r"dataset\.json is cut short"):
        vreid.read_sightings(tmp_path / "copy")

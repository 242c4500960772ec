import json
import shutil

import pytest
from support import ROOT, run_vreid

import keras_vreid as vreid
from keras_vreid.zoo.presets import locate
from scripts.presets.measure import zoo_rows


@pytest.mark.parametrize("name", vreid.list_presets())
def test_a_card_says_what_its_preset_is(name):
    card = vreid.read_card(name)
    assert {"data", "licence", "recipe", "scores", "limits"} <= card.about.keys()
    assert card.files.keys() == {file.name for file in locate(name).iterdir()} - {"card.json"}


def test_the_zoos_table_is_from_the_cards():
    page = (ROOT / "docs" / "zoo.md").read_text(encoding="utf-8")
    assert [row for row in zoo_rows() if f"| {' | '.join(row)} |" not in page] == []


@pytest.mark.parametrize("name", ["default", "fast"])
def test_a_headline_preset_scores_what_its_card_says(name, two_camera):
    scores = vreid.evaluate_model(two_camera / "val.csv", vreid.Embedder(name, precision="float32"))
    expected = vreid.read_card(name).about["scores"]["val"]["mAP"]
    assert scores.mAP == pytest.approx(expected, abs=0.003)


def test_accurate_stores_no_large_weight_of_its_own():
    assert sum(file.stat().st_size for file in locate("accurate").iterdir()) < 1_000_000


def test_a_repository_loads_from_the_hubs_cache(small_model_folder, site, tmp_path):
    repository, commit = tmp_path / "models--someone--cars", "a" * 40
    shutil.copytree(small_model_folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "v1").write_text(commit)
    offline = {"HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    command = "embed", site.source, "-o", tmp_path / "a.npz", "--json", "--model"
    result = json.loads(run_vreid(*command, "hf://someone/cars@v1", **offline).stdout)
    assert result["fingerprint"] == vreid.read_card(small_model_folder).fingerprint
    assert (
        "cannot be downloaded"
        in run_vreid(*command, "hf://someone/absent", check=False, **offline).stderr
    )

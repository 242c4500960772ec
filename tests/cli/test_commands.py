import json
import shutil

import numpy as np
import pytest
from support import files_of, run_python, run_vreid

import keras_vreid as vreid

FAST = "--model", "fast"


def json_of(*arguments, **options):
    return json.loads(run_vreid(*arguments, "--json", **options).stdout)


def test_embed_evaluate_and_search_agree_with_python(site, tmp_path):
    expected = vreid.Embedder("fast").embed(site)
    assert json_of("embed", site.source, *FAST, "-o", tmp_path / "site.npz")["count"] == len(site)
    with np.load(tmp_path / "site.npz") as stored:
        np.testing.assert_array_equal(stored["embeddings"], expected)
        assert list(stored["paths"]) == list(site.path)

    without_images = shutil.copy(site.source, tmp_path)
    scores = json_of("evaluate", without_images, "--embeddings", tmp_path / "site.npz")
    assert scores == json_of("evaluate", site.source, *FAST)
    assert scores == vreid.evaluate_embeddings(expected, site).to_dict()
    assert {"mAP", "rank1", "rank5", "mINP", "queries", "skipped"} <= set(scores)

    (result,) = json_of("search", site.file(0), "--in", site.root / "images", "--top", 3, *FAST)
    best = np.argsort(-expected @ expected[0])[1:4]
    assert result["query"] == site.file(0)
    assert [f"images/{match['path']}" for match in result["matches"]] == list(site.path[best])
    assert (
        result["matches"][0]["path"]
        in run_vreid("search", site.file(0), "--in", site.source, *FAST).stdout
    )


def test_presets_and_recipes_are_listed():
    assert [card["name"] for card in json_of("presets")] == vreid.list_presets()
    assert all(name in run_vreid("presets").stdout for name in vreid.list_presets()[:2])
    assert 'start = "fast"' in run_vreid("recipes", "finetune").stdout


def test_help_imports_nothing_heavy():
    imported = run_python("-X", "importtime", "-m", "keras_vreid", "--help").stderr
    assert "typer" in imported and "numpy" not in imported


@pytest.mark.slow
def test_a_run_works_as_a_model_without_tensorflows_chatter(site, small_model_folder, tmp_path):
    result = run_vreid(
        "train", site.source, "-o", tmp_path, "-m", small_model_folder, "--epochs", 1
    )
    assert "Before:" in result.stdout and "After:" in result.stdout
    assert all(
        line.startswith(("Training on", "Before", "Estimated", "No epoch", "small, epoch"))
        for line in result.stderr.splitlines()
    ), result.stderr
    assert json_of("evaluate", site.source, "--model", tmp_path)["queries"] == len(site)


def test_a_bad_image_names_its_row_and_leaves_the_old_output(site, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((site.root / site.path[0]).read_bytes()[:900])
    rows = ["path", site.file(1), "cut.jpg", site.file(2)]
    (tmp_path / "crops.csv").write_text("\n".join(rows))
    vreid.Embedded([[1]], ["old"]).write(tmp_path / "out.npz")
    result = run_vreid("embed", "crops.csv", "-o", "out.npz", *FAST, cwd=tmp_path, check=False)
    assert result.returncode and "crops.csv, row 3" in result.stderr and "cut.jpg" in result.stderr
    assert list(vreid.Embeddings.read(tmp_path / "out.npz").paths) == ["old"]
    assert len(list(tmp_path.iterdir())) == 3

    result = run_vreid("embed", "crops.csv", "-o", "out.npz", "--skip-bad", *FAST, cwd=tmp_path)
    assert "cut.jpg" in result.stderr
    assert list(vreid.Embeddings.read(tmp_path / "out.npz").paths) == files_of(site)[1:3]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("embed absent.csv -o x.npz", "absent.csv does not exist"),
        ("embed SITE -o crops.csv", "named with .npz"),
        ("embed SITE -o x.npz --model nope", "not a preset"),
        ("embed SITE -o x.npz --engine fast", "fast"),
        ("evaluate IMAGES", "no vehicle labels"),
        ("search absent.jpg --in IMAGES", "absent.jpg does not exist"),
        ("demo -o IMAGES", "already exists"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(site, tmp_path, line, message):
    paths = {"SITE": site.source, "IMAGES": site.root / "images"}
    result = run_vreid(*(paths.get(word, word) for word in line.split()), cwd=tmp_path, check=False)
    assert result.returncode and message in result.stderr
    assert "Traceback" not in result.stderr and not result.stdout
    assert not any(tmp_path.iterdir())


def test_a_command_uses_the_default_preset_unless_told_otherwise(site, tmp_path):
    result = json_of("embed", site.file(0), "-o", tmp_path / "one.npz")
    assert result["fingerprint"] == vreid.read_card("default").fingerprint


def test_the_default_preset_on_a_real_camera_that_it_never_saw(two_camera):
    assert json_of("evaluate", two_camera / "new-camera.csv")["mAP"] >= 0.93

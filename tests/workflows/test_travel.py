import json

import numpy as np
import pytest
from support import run_vreid, traffic

import keras_vreid as vreid
from keras_vreid.data.images import read_image
from keras_vreid.data.writing import write_manifest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    vectors, sightings = traffic(size=1024, noise=3.0)
    write_manifest(sightings, folder / "crops.csv")
    vreid.Embeddings(vectors, sightings.path, vreid.read_card("fast").fingerprint).write(
        folder / "crops.npz"
    )
    return folder


def test_a_saved_model_is_drawn_and_scores_as_a_fresh_fit_does(folder):
    def run(*arguments):
        return json.loads(
            run_vreid(*arguments, "--embeddings", "crops.npz", "--json", cwd=folder).stdout
        )

    assert run("travel", "crops.csv", "-o", "travel")["routes"][0]["typical_seconds"] > 10
    saved = run("evaluate", "crops.csv", "--fusion", "travel/travel.npz", "--plot", "cmc.png")
    assert saved == run("evaluate", "crops.csv", "--fuse")
    for picture in ("travel/cameras.png", "travel/travel-times-1.png", "cmc.png"):
        assert read_image(folder / picture).std() > 5


def test_fused_search_ranks_better_and_shows_its_evidence(folder):
    data, options = folder / "crops.csv", {"embeddings": folder / "crops.npz", "top": 200}
    results = vreid.search(data, data, fuse=True, report=folder / "page.html", **options)

    def first_is_right(results):
        return np.mean([r.matches[0].facts["vehicle"] == r.facts["vehicle"] for r in results])

    assert first_is_right(results) > first_is_right(vreid.search(data, data, **options)) + 0.2
    for match in results[0].to_dict()["matches"]:
        assert match["score"] == pytest.approx(match["visual"] + match["temporal"], abs=1e-4)
    own_camera = [m for m in results[0].matches if m.facts["camera"] == results[0].facts["camera"]]
    assert own_camera and not any(match.evidence["temporal"] for match in own_camera)
    assert "looks " in (folder / "page.html").read_text(encoding="utf-8")


def test_a_query_without_a_time_or_on_another_clock_is_refused(folder, site):
    data, options = folder / "crops.csv", {"embeddings": folder / "crops.npz", "fuse": True}
    with pytest.raises(vreid.InputError, match="query's camera and time"):
        vreid.search(site.file(0), data, **options)
    with pytest.raises(vreid.InputError, match="cannot be compared"):
        vreid.search(site[:1], data, **options)

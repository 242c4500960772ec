import csv
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import files_of, run_vreid, traffic

import keras_vreid as vreid
from keras_vreid.data.distances import read_distances
from keras_vreid.data.writing import write_manifest, write_rows

NAMES = [
    '</script><img src=x onerror="document.title=1">',
    "=cmd|'/c calc'!A1",
    "a'b\"c,d",
    "<!--",
    "@x",
]


@pytest.fixture(scope="module")
def linked(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    vectors, sightings = traffic(noise=0.7)
    sightings.camera[:] = [NAMES[int(name[1:]) - 1] for name in sightings.camera]
    sightings.path[:] = [f"={row}&amp;'.jpg" for row in range(len(sightings))]
    for row, path in enumerate(sightings.path):
        shutil.copy(files_of(site)[row % len(site)], folder / path)
    write_manifest(sightings, folder / "crops.csv")
    vreid.Embeddings(vectors, sightings.path).write(folder / "crops.npz")
    write_rows(
        folder / "roads.csv",
        [["From", "To", "Distance (m)"], *([a, b, 100] for a in NAMES for b in NAMES if a < b)],
    )
    options = "--embeddings", "crops.npz", "--distances", "roads.csv", "--json"
    return folder / "out", json.loads(
        run_vreid("link", "crops.csv", "-o", "out", *options, cwd=folder).stdout
    )


def test_the_files_agree_and_hold_no_formula(linked):
    out, result = linked
    sightings = vreid.read_sightings(out / "sightings.csv")
    assert len(set(sightings.vehicle)) == result["vehicles"] == pytest.approx(300, rel=0.05)
    assert set(sightings.camera) == set(NAMES)
    assert vreid.Embedder("fast").embed(sightings[:2]).shape[0] == 2
    busiest = max(result["travel_times"], key=lambda row: row["trips"])
    assert busiest["median_kmh"] == pytest.approx(360 / busiest["median_seconds"], abs=0.1)
    files = list(out.glob("*.csv"))
    assert len(files) == 5
    for file in files:
        with file.open(newline="", encoding="utf-8") as stream:
            assert not [
                cell for row in csv.reader(stream) for cell in row if cell.startswith(("=", "@"))
            ]


def test_the_page_works_in_a_browser_and_names_stay_text(linked):
    out, result = linked
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome")
    with sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=browser).new_page(), []
        page.on("pageerror", lambda error: events.append(error))
        page.on(
            "request", lambda request: request.url.startswith("data:") or events.append(request.url)
        )
        page.goto(address := (out / "report.html").as_uri())
        assert page.inner_text("#count") == str(result["vehicles"])
        assert sorted(page.locator("#camera option").all_inner_texts()[1:]) == sorted(NAMES)
        assert (
            page.evaluate(
                "[...document.images].map(i => i.naturalWidth > 0).filter(Boolean).length"
            )
            == page.locator("figure").count()
            > 20
        )
        page.click("#next")
        assert page.locator("article h2").first.inner_text() == "v021"
        page.select_option("#camera", label=NAMES[0])
        assert all(NAMES[0] in text for text in page.locator("article").all_inner_texts())
        page.fill("#name", "nothing")
        assert page.inner_text("#place") == "None"
        assert not page.locator(".hour").first.is_visible()
        page.check("#hourly")
        assert page.locator(".hour").first.is_visible()
        assert (page.title(), events) == ("Vehicles in crops.csv", [address])


@pytest.mark.parametrize("text", ["1,250", "1.250", "far", "-5", "2 km"])
def test_an_unclear_distance_is_refused(tmp_path, text):
    (tmp_path / "roads.csv").write_text(f"from;to;metres\na;b;12,5\nb;c;{text}\n")
    with pytest.raises(vreid.InputError, match="row 3"):
        read_distances(tmp_path / "roads.csv")

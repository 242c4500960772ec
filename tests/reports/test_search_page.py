import numpy as np
import pytest
from support import files_of

import keras_vreid as vreid


@pytest.fixture
def embedded(site):
    files = [*files_of(site)[:-1], "gone.jpg"]
    rows = site.replace(path=files, mask=None, note=["x" * 90] * len(site))
    return vreid.Embeddings(np.random.default_rng(0).normal(size=(len(site), 8)), rows)


def test_it_fits_a_phone_and_says_what_was_left_out(page, clipped, embedded, tmp_path):
    camera, since = embedded.sightings.camera[-1], embedded.sightings.spelled_time(1)
    options = {"camera": camera, "since": since, "one_per": "track", "top": 50}
    vreid.search(embedded[:1], embedded, report=tmp_path / "page.html", **options)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((tmp_path / "page.html").as_uri())
    assert f"from camera {camera}, since {since}, one for each track." in page.inner_text("h1 + p")
    assert page.locator("figure", has_text="image is missing").inner_text().endswith("gone.jpg")
    assert clipped() == []


@pytest.mark.parametrize("has_labels", [False, True])
def test_only_a_users_labels_mark_a_match_as_right(embedded, tmp_path, has_labels):
    rows = embedded.sightings if has_labels else embedded.sightings.replace(vehicle=None)
    vreid.link(vreid.Embeddings(embedded.embeddings, rows), tmp_path / "site")
    linked = vreid.read_sightings(tmp_path / "site" / "sightings.csv")
    guesses = vreid.Embeddings(embedded.embeddings, linked.replace(vehicle=["v1"] * len(rows)))
    vreid.search(guesses[:1], guesses, top=len(rows), report=tmp_path / "page.html")
    html, labels = (tmp_path / "page.html").read_text(encoding="utf-8"), embedded.sightings.vehicle
    assert html.count("✓") == has_labels * (labels[1:] == labels[0]).sum()
    assert html.count("✗") == has_labels * (labels != labels[0]).sum()
    assert "linked as v1" in html

"""`search` and `link` fit the site unasked, and a gallery can keep its fit."""

import logging

import numpy as np
import pytest

import keras_vreid as vreid


@pytest.fixture(scope="module")
def views():
    """150 vehicles on two cameras, which differ more than the vehicles do."""
    rng, vehicles, cameras = np.random.default_rng(0), np.arange(300) % 150, np.arange(300) // 150
    vectors = rng.normal(size=(150, 64))[vehicles] + 1.5 * rng.normal(size=(2, 64))[cameras]
    vectors += 0.4 * rng.normal(size=(300, 64))
    paths = [f"{row}.jpg" for row in range(300)]
    return vreid.Embedded(vectors, vreid.Sightings(paths, vehicle=vehicles, camera=cameras))


def rank_one(results):
    return np.mean([r.matches[0].facts["vehicle"] == r.facts["vehicle"] for r in results])


def scores(results):
    return [match.score for result in results for match in result.matches]


def test_search_fits_data_with_cameras_and_says_so(views, caplog):
    with caplog.at_level(logging.INFO, "keras_vreid"):
        fitted = vreid.search(views[:50], views, top=1)
    assert "--no-site-fit" in caplog.text
    plain = vreid.search(views[:50], views, top=1, site_fit=False)
    assert rank_one(fitted) > 0.95 > 0.1 > rank_one(plain)
    cosines = views.embeddings[:50] @ views.embeddings.T
    assert scores(plain) == pytest.approx(np.sort(cosines)[:, -2], abs=1e-5)


def test_evaluate_is_plain_unless_asked(views):
    assert vreid.evaluate_model(views).mAP < 0.2
    adapted = vreid.evaluate_model(views, adapt=True)
    assert adapted.mAP > 0.95
    assert "site fit" in adapted.protocol


def test_link_fits_unless_told_not_to(views, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "keras_vreid"):
        vreid.link(views, tmp_path / "plain", site_fit=False)
        assert "Site fit" not in caplog.text
        assert vreid.link(views, tmp_path / "fitted").linking.count == pytest.approx(150, abs=2)
    assert "Site fit" in caplog.text


def test_a_gallery_keeps_its_fit_and_its_models_own_vectors(place, views):
    queries = views[:50]
    with vreid.Gallery(place) as gallery, vreid.Gallery(place) as reader:
        gallery.add(views[50:290])
        plain, unasked = reader.search(queries), vreid.search(queries, place)
        fit = gallery.fit_site()
        assert scores(reader.search(queries)) == pytest.approx(scores(unasked), abs=1e-4)
        assert rank_one(unasked) > 0.95 > 0.1 > rank_one(plain)
        off = vreid.search(queries, place, site_fit=False)
        assert scores(off) == pytest.approx(scores(plain), abs=1e-5)

        gallery.add(views[290:])
        np.testing.assert_allclose(reader.read()[1], views.embeddings[50:], atol=1e-6)
        expected = fit.apply(views.embeddings[[149]]) @ fit.apply(views.embeddings[[299]]).T
        (late,) = reader.search(embeddings=views.embeddings[149], top=1, camera=1)
        assert scores([late]) == pytest.approx(expected[0], abs=1e-5)

        with pytest.raises(vreid.InputError, match="has fitted its site"):
            reader.search(queries, calibration=vreid.calibrate(gallery))
        assert rank_one(reader.search(queries, false_match_rate=0.2)) > 0.95
        gallery.clear_site_fit()
        assert rank_one(reader.search(queries)) < 0.1

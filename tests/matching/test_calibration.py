import numpy as np
import pytest
from support import traffic

import keras_vreid as vreid
from keras_vreid.matching import unit_vectors


def crops(vehicles, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(vehicles, 32)).repeat(2, axis=0) + 0.8 * rng.normal(
        size=(2 * vehicles, 32)
    )
    rows = np.arange(2 * vehicles)
    return unit_vectors(vectors), vreid.Sightings(rows, vehicle=rows // 2)


@pytest.fixture(scope="module")
def fitted():
    return vreid.MatchCalibration.fit(*crops(1500, seed=0), "abc")


@pytest.mark.parametrize("vehicles", [150, 1500, 6000])
def test_absent_vehicles_match_at_the_rate_asked_for_in_any_size_of_gallery(fitted, vehicles):
    best = (crops(1500, seed=1)[0] @ crops(vehicles, seed=2)[0].T).max(axis=1)
    for rate in (0.05, 0.3):
        assert (best > fitted.threshold(rate, 2 * vehicles)).mean() == pytest.approx(rate, rel=0.35)


@pytest.mark.parametrize("vehicles", [400, 1500])
def test_probabilities_are_the_share_that_is_right(fitted, vehicles):
    vectors, _ = crops(vehicles, seed=3)
    first, second = np.triu_indices(len(vectors), 1)
    probability = fitted.probability((vectors @ vectors.T)[first, second], len(vectors))
    for low, high in ((0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        inside = (probability > low) & (probability <= high)
        assert (first // 2 == second // 2)[inside].mean() == pytest.approx(
            probability[inside].mean(), abs=0.08
        )


def test_without_labels_the_bar_is_near_the_labelled_one():
    vectors, sightings = traffic(noise=0.8)
    labelled = vreid.MatchCalibration.fit(vectors, sightings)
    sightings.vehicle = None
    inferred = vreid.MatchCalibration.fit(vectors, sightings)
    assert (labelled.labelled, inferred.labelled) == (True, False)
    assert inferred.threshold(0.1, 1000) == pytest.approx(labelled.threshold(0.1, 1000), abs=0.02)


def test_what_the_data_cannot_establish_is_refused(fitted, tmp_path):
    fitted.save(tmp_path / "a.json")
    assert vreid.MatchCalibration.load(tmp_path / "a.json") == fitted
    for rate, size in ((0.001, 3000), (0.05, 1_000_000)):
        with pytest.raises(vreid.InputError, match="cannot be established"):
            fitted.threshold(rate, size)
    with pytest.raises(vreid.InputError, match="for model abc, not xyz"):
        fitted.judge([], 10, None, "xyz")
    with pytest.raises(vreid.InputError, match="labels, or else cameras"):
        vreid.MatchCalibration.fit(*crops(5, seed=0))


def test_a_gallery_answers_no_match(tmp_path):
    vectors, sightings = crops(300, seed=4)
    with vreid.Gallery(tmp_path) as gallery:
        gallery.add(embeddings=vectors, vehicle=sightings.vehicle)
        queries = np.r_[vectors[:1], crops(100, seed=5)[0]]
        present, *absent = gallery.search(embeddings=queries, false_match_rate=0.1)
    assert present.matches[0].evidence["probability"] > 0.99
    assert 0.8 < np.mean([not result.matches for result in absent]) < 1

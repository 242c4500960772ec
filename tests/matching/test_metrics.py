import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from keras_vreid import InputError, Sightings, evaluate, evaluate_embeddings
from keras_vreid.matching import nearest, similarity, unit_vectors


def by_sorting(distances, query_ids, gallery_ids, query_cameras, gallery_cameras):
    """Yields each scorable query's AP, first rank and INP. Ties put the match last."""
    for row, vehicle, camera in zip(distances, query_ids, query_cameras, strict=True):
        gallery = zip(row, gallery_ids, gallery_cameras, strict=True)
        ranked = sorted((d, v == vehicle) for d, v, c in gallery if (v, c) != (vehicle, camera))
        if ranks := [rank for rank, (_, hit) in enumerate(ranked, start=1) if hit]:
            precision = np.mean([found / rank for found, rank in enumerate(ranks, start=1)])
            yield precision, ranks[0], len(ranks) / ranks[-1]


@given(st.integers(0, 10**6), st.sampled_from([3, 10**9]))
def test_scores_equal_a_plain_sort(seed, levels):
    rng = np.random.default_rng(seed)
    labels = [rng.integers(high, size=count) for high in (8, 3) for count in (9, 30)]
    distances = rng.integers(levels, size=(9, 30))
    expected = np.array(list(by_sorting(distances, *labels)))
    assume(len(expected))
    scores = evaluate(distances, *labels)
    assert (scores.mAP, scores.mINP) == pytest.approx(tuple(expected[:, [0, 2]].mean(axis=0)))
    assert list(scores.cmc) == pytest.approx([(expected[:, 1] <= k).mean() for k in range(1, 51)])
    assert (scores.queries, scores.skipped) == (len(expected), 9 - len(expected))


def test_constant_embeddings_score_as_badly_as_possible():
    sightings = Sightings(map(str, range(20)), vehicle=np.arange(20) // 2)
    assert evaluate_embeddings(np.ones((20, 4)), sightings).mAP == pytest.approx(1 / 19)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_blocks_of_embeddings_equal_the_whole_matrix(metric, monkeypatch):
    monkeypatch.setattr(similarity, "_BLOCK_VALUES", 100)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 5)) * rng.uniform(0.5, 2, (40, 1))
    vehicles, cameras = rng.integers(6, size=40), rng.integers(3, size=40)
    sightings = Sightings(map(str, range(40)), vehicle=vehicles, camera=cameras)
    points = unit_vectors(vectors) if metric == "cosine" else vectors
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    expected = evaluate(distances, vehicles, vehicles, cameras, cameras)
    assert evaluate_embeddings(vectors, sightings, metric=metric).mAP == pytest.approx(expected.mAP)


def test_own_image_and_track_are_left_out_and_unknown_vehicles_only_distract():
    sightings = Sightings(
        ["a", "./a", "b", "c", "d", "e"],
        vehicle=["x", "x", "x", "", "", "x"],
        track=["1", "", "1", "1", "", "2"],
        split=["query"] + ["gallery"] * 5,
    )
    angles = np.arange(6) / 10
    scores = evaluate_embeddings(np.c_[np.cos(angles), np.sin(angles)], sightings)
    assert (scores.mAP, scores.queries) == (0.5, 1)


def test_training_rows_are_not_scored_beside_a_val_split():
    sightings = Sightings("abcd", vehicle="xxyy", split=["train", "train", "val", "val"])
    assert evaluate_embeddings(np.eye(4), sightings).queries == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[np.nan]], [1], [1]), "NaN"),
        (([[0, 1]], [1], [1]), "`gallery_vehicles` must have 2"),
        (([[0]], [1], [1], [0]), "both"),
        (([[0]], [1], [2]), "No query has a match"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(*arguments)


@given(st.integers(0, 10**6), st.integers(1, 15))
def test_nearest_equals_a_plain_sort(seed, top):
    rng = np.random.default_rng(seed)
    query, gallery = rng.normal(size=(1, 4)), rng.normal(size=(12, 4))
    cosines = (gallery @ query[0]) / np.linalg.norm(gallery, axis=1) / np.linalg.norm(query)
    expected = [row for row in np.argsort(-cosines) if row != 3][:top]
    ((rows, scores),) = nearest(query, gallery, top, exclude=[[3]])
    assert list(rows) == expected
    np.testing.assert_allclose(scores, cosines[expected], atol=1e-6)

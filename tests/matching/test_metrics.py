import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from keras_vreid import InputError, Sightings, evaluate, evaluate_embeddings
from keras_vreid.matching import similarity, unit_vectors
from keras_vreid.matching.protocol import choose_protocol


def by_sorting(distances, query_ids, gallery_ids, query_cameras, gallery_cameras):
    """Yields each scorable query's AP, first rank, INP and trapezoid AP. Matches lose ties."""
    for row, vehicle, camera in zip(distances, query_ids, query_cameras, strict=True):
        gallery = zip(row, gallery_ids, gallery_cameras, strict=True)
        ranked = sorted((d, v == vehicle) for d, v, c in gallery if (v, c) != (vehicle, camera))
        if ranks := [rank for rank, (_, hit) in enumerate(ranked, start=1) if hit]:
            precision = np.mean([found / rank for found, rank in enumerate(ranks, start=1)])
            area, before = 0, 1
            for rank in range(1, len(ranked) + 1):
                now = sum(r <= rank for r in ranks) / rank
                area, before = area + (rank in ranks) * (before + now) / 2 / len(ranks), now
            yield precision, ranks[0], len(ranks) / ranks[-1], area


@given(st.integers(0, 10**6), st.sampled_from([3, 10**9]))
def test_scores_equal_a_plain_sort(seed, levels):
    rng = np.random.default_rng(seed)
    labels = [rng.integers(high, size=count) for high in (8, 3) for count in (9, 30)]
    distances = rng.integers(levels, size=(9, 30))
    if seed % 2:
        distances = np.where(distances == distances.max(), np.inf, distances)
    expected = np.array(list(by_sorting(distances, *labels)))
    assume(len(expected))
    scores = evaluate(distances, *labels)
    assert (scores.mAP, scores.mINP) == pytest.approx(tuple(expected[:, [0, 2]].mean(axis=0)))
    assert list(scores.cmc) == pytest.approx([(expected[:, 1] <= k).mean() for k in range(1, 51)])
    assert evaluate(distances, *labels, ap="trapezoid").mAP == pytest.approx(expected[:, 3].mean())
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
    sightings = Sightings(
        list("abcd"), vehicle=list("xxyy"), split=["train", "train", "val", "val"]
    )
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


def labelled(seed=0, count=120):
    rng = np.random.default_rng(seed)
    vehicles, cameras = rng.integers(10, size=count), rng.integers(3, size=count)
    vectors = unit_vectors(rng.normal(size=(10, 6))[vehicles] + rng.normal(size=(count, 6)))
    names = [f"{row:03}" for row in range(count)]
    return vectors, Sightings(names, vehicle=vehicles, camera=cameras, track=vehicles)


def test_image_to_track_takes_each_tracks_closest_image():
    vectors, data = labelled()
    tracks = sorted(set(zip(data.vehicle, data.camera, strict=True)))
    closest = [
        (-vectors @ vectors[(data.vehicle == v) & (data.camera == c)].T).min(1) for v, c in tracks
    ]
    vehicles, cameras = zip(*tracks, strict=True)
    expected = evaluate(np.transpose(closest), data.vehicle, vehicles, data.camera, cameras)
    assert evaluate_embeddings(vectors, data, to_tracks=True).mAP == pytest.approx(expected.mAP)


def test_a_camera_pair_scores_as_it_would_alone():
    vectors, data = labelled()
    by_camera = evaluate_embeddings(vectors, data, by_camera=True).by_camera
    assert len(by_camera) == 6
    asking, asked = data.camera == "2", data.camera == "0"
    alone = evaluate(-vectors[asking] @ vectors[asked].T, data.vehicle[asking], data.vehicle[asked])
    assert by_camera["2", "0"].figures() == pytest.approx(alone.figures())


def test_vehicle_ids_protocol_draws_one_gallery_image_a_vehicle():
    vectors, data = labelled()
    data.camera, data.track, data.protocol = None, None, "one-per-vehicle"
    draws, _ = choose_protocol(data)
    assert len({tuple(gallery) for _, gallery in draws}) == 10
    each = []
    for queries, gallery in draws:
        assert sorted(data.vehicle[gallery]) == sorted(set(data.vehicle))
        each.append(
            evaluate(
                -vectors[queries] @ vectors[gallery].T, data.vehicle[queries], data.vehicle[gallery]
            ).mAP
        )
    scores = evaluate_embeddings(vectors[::-1], data[::-1])
    assert (scores.mAP, scores.queries) == (pytest.approx(np.mean(each)), 110)


def test_an_interval_counts_vehicles_not_their_repeated_queries():
    hits = np.arange(400) % 2
    distances = np.ones((400, 401))
    distances[range(400), range(400)], distances[:, 400] = 0.6 - 0.2 * hits, 0.5
    rows = np.arange(400).repeat(5)
    low, high = evaluate(distances[rows], rows, np.arange(401)).intervals()["rank1"]
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.008)


def test_one_per_vehicle_keeps_every_distractor():
    # Each of 20 unlabelled rows is closer to the query than its match is.
    vectors = np.array([[1, 1], [1, -1], *[[1, 0]] * 20])
    sightings = Sightings(range(22), vehicle=["x", "x", *[""] * 20], protocol="one-per-vehicle")
    assert evaluate_embeddings(vectors, sightings).mAP == pytest.approx(1 / 21)


def test_other_cameras_only_scores_as_a_loop_over_those_cameras_would():
    rng = np.random.default_rng(0)
    vehicles, cameras = np.arange(300) % 50, rng.integers(3, size=300)
    vectors = unit_vectors(rng.normal(size=(50, 8))[vehicles] + rng.normal(size=(300, 8)))
    precisions = []
    for query in range(300):
        others = np.flatnonzero(cameras != cameras[query])
        ranked = vehicles[others[np.argsort(-vectors[others] @ vectors[query])]]
        if len(ranks := np.flatnonzero(ranked == vehicles[query]) + 1):
            precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    sightings = Sightings(range(300), vehicle=vehicles, camera=cameras)
    scores = evaluate_embeddings(vectors, sightings, other_cameras=True)
    assert scores.mAP == pytest.approx(np.mean(precisions))
    assert "other cameras only" in scores.protocol
    with pytest.raises(InputError, match="two cameras"):
        evaluate_embeddings(vectors, sightings.replace(camera=None), other_cameras=True)

import json

import numpy as np
import pytest
from support import ROOT, run_python, run_vreid, traffic

import keras_vreid as vreid
from keras_vreid import InputError, SpatioTemporalModel
from keras_vreid.data.joining import join_sightings
from keras_vreid.data.labels import label_codes
from keras_vreid.matching import learned_routes, unit_vectors
from keras_vreid.matching.gaps import GapBins, count_all_pairs
from keras_vreid.matching.tracks import track_codes
from keras_vreid.simulation import plan_traffic


def fused(vectors, data, **options):
    scores = vreid.evaluate_embeddings(vectors, data, **{"fuse": True, **options})
    return {name: step.mAP for name, step in scores.steps.items()} | {"fused": scores.mAP}


def scores_of(vectors, data, model=None):
    model = model or SpatioTemporalModel.fit(vectors, data)
    return model.score(vectors, data, vectors, data)


def with_tracks_at_random_times(data, seed=0):
    moved, tracks = data[:], label_codes(data.vehicle + data.camera)
    starts = np.full(tracks.max() + 1, np.inf)
    np.minimum.at(starts, tracks, data.time)
    moved.time = data.time + (np.random.default_rng(seed).permutation(starts) - starts)[tracks]
    return moved


@pytest.mark.parametrize(
    ("size", "noise", "cameras"), [(24, 1.0, 4), (128, 1.7, 8), (1024, 3.0, 6)]
)
def test_time_helps_whatever_the_embeddings_and_cameras(size, noise, cameras):
    scores = fused(*traffic(size=size, noise=noise, cameras=cameras))
    assert scores["fused"] > scores["without_time"] + 0.05
    assert scores["without_time"] > scores["other_cameras_only"] > scores["visual"]


@pytest.mark.parametrize("seed", range(4))
def test_random_times_and_mostly_single_sightings_do_no_harm(seed):
    vectors, data = traffic(seed=seed, frames=3)
    scrambled = fused(vectors, with_tracks_at_random_times(data, seed))
    assert scrambled["fused"] == scrambled["without_time"] > scrambled["other_cameras_only"]
    sparse = fused(*traffic(seed=seed, vehicles=800, seen_once=0.8))
    assert sparse["fused"] > sparse["without_time"] - 0.01


def test_labels_names_order_and_scale_change_no_score():
    vectors, data = traffic(frames=2)
    expected = scores_of(vectors, data).score
    order = np.random.default_rng(0).permutation(len(data))
    relabelled = data[:]
    relabelled.vehicle = data.vehicle[order]
    np.testing.assert_array_equal(scores_of(vectors, relabelled).score, expected)
    bare = vreid.Sightings(data.path, camera=data.camera[order], time=data.time[order])
    np.testing.assert_allclose(
        scores_of(40 * vectors[order], bare).score, expected[np.ix_(order, order)], atol=2e-3
    )


def test_a_pair_does_not_vouch_for_itself():
    vectors, data = traffic()
    # One more vehicle, in many frames, with a gap that no other has.
    extra = vreid.Sightings(
        map(str, range(40)),
        camera=["c01", "c02"] * 20,
        time=data.time.min() + np.tile([0, 9e4], 20),
    )
    both = join_sightings([data, extra])
    looks = np.vstack([vectors, np.ones((40, vectors.shape[1]))])
    assert scores_of(looks, both).temporal[-1, -2] < 0.5


def test_tracks_are_inferred_from_frames_and_not_from_single_images():
    for frames in (1, 4):
        vectors, data = traffic(frames=frames)
        codes, truth = track_codes(unit_vectors(vectors), data), data.vehicle + data.camera
        assert len(set(zip(codes, truth, strict=True))) <= 1.005 * len(set(codes))
        assert len(set(codes)) == pytest.approx(len(set(truth)), rel=0.02)


def test_pair_counts_equal_a_plain_histogram():
    rng = np.random.default_rng(0)
    cameras, times = rng.integers(3, size=200), rng.uniform(0, 5000, 200)
    bins, gaps = GapBins.covering(5000), (times[cameras == 2] - times[cameras == 0, None]).ravel()
    expected = np.histogram(gaps, bins.edges)[0]
    np.testing.assert_array_equal(
        count_all_pairs(cameras, times, np.array([[0, 2]]), bins)[0], expected
    )
    assert np.abs(np.bincount(bins.of(gaps), minlength=len(bins)) - expected).sum() <= 2


def test_learned_travel_times_are_the_true_ones():
    route = learned_routes(SpatioTemporalModel.fit(*traffic(vehicles=600, noise=1.2)))[0]
    stops = [
        {p.camera: p.time for p in passes}
        for passes in plan_traffic(vehicles=600, cameras=5).routes().values()
    ]
    gaps = np.array(
        [
            s[route.destination] - s[route.origin]
            for s in stops
            if {route.origin, route.destination} <= set(s)
        ]
    )
    low, high = np.quantile(gaps[gaps > 0], [0.2, 0.6])
    assert low < route.typical_seconds < high


def test_the_papers_mode_is_the_cosine_times_a_ratio_of_counts():
    vectors, data = traffic(vehicles=60, cameras=2)
    model = SpatioTemporalModel.fit(vectors, data, mode="paper")
    evidence, units = scores_of(vectors, data, model), unit_vectors(vectors)
    first, second = np.flatnonzero(data.camera == "c01"), np.flatnonzero(data.camera == "c02")
    cosines = units[first] @ units[second].T
    bins = model.bins.of(data.time[second] - data.time[first, None])
    votes = sum((-cosines).argsort(axis).argsort(axis) < 10 for axis in (0, 1))
    nearness = np.exp(-0.5 * ((bins - bins[5, 7]) / 3) ** 2) * (np.abs(bins - bins[5, 7]) < 12)
    ratio = np.average(nearness, weights=votes) / nearness.mean()
    assert evidence.score[first[5], second[7]] == pytest.approx(cosines[5, 7] * ratio, rel=1e-3)


def test_a_saved_model_scores_new_sightings_and_shrugs_at_unknown_ones(tmp_path):
    vectors, data = traffic(vehicles=700)
    early = data.time < np.quantile(data.time, 0.7)
    fitted = SpatioTemporalModel.fit(vectors[early], data[early], fingerprint="abc")
    fitted.save(tmp_path / "travel.npz")
    loaded, vectors, data = (
        SpatioTemporalModel.load(tmp_path / "travel.npz"),
        vectors[~early],
        data[~early],
    )
    np.testing.assert_array_equal(
        scores_of(vectors, data, loaded), scores_of(vectors, data, fitted)
    )
    scores = fused(vectors, data, fuse=loaded)
    assert scores["fused"] > scores["without_time"]

    data.camera[:2], data.time[2] = ["new", ""], np.nan
    evidence = scores_of(vectors, data, loaded)
    assert not evidence.temporal[:3].any() and not evidence.temporal[:, :3].any()
    assert np.isfinite(evidence.score).all()
    with pytest.raises(InputError, match="embedding size of 128"):
        scores_of(vectors[:, :9], data, loaded)
    (tmp_path / "travel.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        SpatioTemporalModel.load(tmp_path / "travel.npz")


def test_missing_times_and_a_month_of_traffic():
    vectors, data = traffic(vehicles=500, minutes=45_000)
    data.time[::5] = np.nan
    scores = fused(vectors, data)
    assert scores["fused"] > scores["without_time"]
    assert SpatioTemporalModel.fit(vectors, data).ratios.nbytes < 200_000


@pytest.mark.parametrize("mode", [True, "paper"])
def test_a_handful_of_sightings_at_one_instant(mode):
    data = vreid.Sightings(list("abc"), vehicle=list("xxy"), camera=list("ABB"), time=[5, 5, 5])
    assert fused([[1, 0], [1, 0.1], [0, 1]], data, fuse=mode, rerank=True)["fused"] >= 0.75


def test_data_that_cannot_be_fused_says_why():
    for columns, message in [
        ({"camera": list("AB")}, "no times"),
        ({"camera": list("AA"), "time": [1, 2]}, "1 named camera"),
    ]:
        with pytest.raises(InputError, match=message):
            fused(np.eye(2), vreid.Sightings(list("ab"), vehicle=list("xx"), **columns))


@pytest.mark.parametrize(
    ("strength", "visual", "lowest"), [(0.45, 0.499, 0.86), (0.55, 0.701, 0.93)]
)
def test_on_veris_real_cameras_and_times(tmp_path, strength, visual, lowest):
    tool = ROOT.parent / "shared" / "tools" / "veri_stand_in.py"
    if not tool.exists():
        pytest.skip("needs ../shared")
    run_python(tool, tmp_path, "--strength", strength)
    command = "evaluate", "manifest.csv", "--embeddings", "embeddings.npz", "--fuse", "--json"
    scores = json.loads(run_vreid(*command, cwd=tmp_path).stdout)
    assert scores["steps"]["visual"]["mAP"] == pytest.approx(visual, abs=0.001)
    assert scores["mAP"] >= lowest
    for refinement in (["--rerank"], ["--expand", "5"]):
        assert (
            json.loads(run_vreid(*command, *refinement, cwd=tmp_path).stdout)["mAP"] > scores["mAP"]
        )

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load, save
from scipy.optimize import isotonic_regression

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching import evaluate_embeddings, site_sample, unit_vectors
from keras_vreid.matching.near_duplicates import near_duplicates
from keras_vreid.matching.nuisance import rising_fit
from keras_vreid.traffic.linking import link_sightings

SIZE, NOISY = 96, 12


def site(vehicles=150, cameras=4, nuisance=2.5, offset=1.0, noise=0.6, frames=1, seed=0):
    """Every vehicle on every camera. Views differ by an offset, and much in a few directions."""
    rng = np.random.default_rng(seed)
    vehicle, camera = np.divmod(np.arange(vehicles * cameras), cameras)
    views = rng.normal(size=(vehicles, SIZE))[vehicle] + noise * rng.normal(
        size=(len(camera), SIZE)
    )
    views += offset * rng.normal(size=(cameras, SIZE))[camera]
    # Each camera's views vary in directions of their own, as a front's and a rear's do.
    own = np.linalg.qr(rng.normal(size=(SIZE, SIZE)))[0][: cameras * NOISY].reshape(-1, NOISY, SIZE)
    views += nuisance * np.einsum("ij,ijk->ik", rng.normal(size=(len(camera), NOISY)), own[camera])
    time = rng.uniform(0, 36_000, vehicles)[vehicle] + 60 * camera + rng.normal(size=len(camera))
    rows = np.repeat(np.arange(len(camera)), frames)
    vectors = views[rows] + 0.1 * rng.normal(size=(len(rows), SIZE))
    columns = {"vehicle": vehicle[rows], "camera": camera[rows], "time": time[rows]}
    return unit_vectors(vectors), vreid.Sightings((f"{n}.jpg" for n in range(len(rows))), **columns)


def untimed(sightings):
    copy = sightings[:]
    copy.time = None
    return copy


def score(vectors, sightings):
    return 100 * evaluate_embeddings(vectors, sightings, other_cameras=True).mAP


def held_out_score(vectors, sightings):
    seen = label_codes(sightings.vehicle) % 2 == 0
    fit = vreid.fit_site(vectors[seen], sightings[seen])
    return score(fit.apply(vectors[~seen]), sightings[~seen])


def centred(vectors, sightings):
    means = {name: vectors[sightings.camera == name].mean(axis=0) for name in set(sightings.camera)}
    return vectors - np.stack([means[name] for name in sightings.camera])


def test_it_beats_centring_on_vehicles_that_it_never_saw():
    vectors, sightings = site(300, nuisance=4)
    unseen = label_codes(sightings.vehicle) % 2 == 1
    by_centring = score(centred(vectors, sightings)[unseen], sightings[unseen])
    assert held_out_score(vectors, untimed(sightings)) > by_centring + 5


def test_times_find_matches_that_looks_miss():
    vectors, sightings = site(300, nuisance=6, noise=1)
    assert held_out_score(vectors, sightings) > held_out_score(vectors, untimed(sightings)) + 2


def test_frames_of_one_pass_count_once_without_tracks_or_times():
    vectors, sightings = site(60, 2, nuisance=0, frames=3)
    assert vreid.fit_site(vectors, untimed(sightings)).matches == pytest.approx(60, abs=1)


@pytest.mark.parametrize("most_tracks", [3000, 240])
def test_order_names_and_labels_make_no_difference(most_tracks, monkeypatch):
    monkeypatch.setattr(site_sample, "MOST_TRACKS", most_tracks)
    vectors, sightings = site(100, frames=2)
    order = np.random.default_rng(1).permutation(len(vectors))
    shuffled = vreid.Sightings(
        sightings.path, camera=sightings.camera[order], time=sightings.time[order]
    )
    fit = vreid.fit_site(vectors, sightings)
    assert vreid.fit_site(vectors[order], shuffled).to_bytes() == fit.to_bytes()
    assert score(fit.apply(vectors), sightings) > score(vectors, sightings) + 1


@pytest.mark.parametrize("seed", range(3))
def test_with_no_vehicles_in_common_it_does_no_harm_and_memorizes_no_links(seed):
    vectors, sightings = site(300, nuisance=1, noise=1, seed=seed)
    turn = (label_codes(sightings.vehicle) - label_codes(sightings.camera)) % 4
    own, other = (vreid.fit_site(vectors[turn == n], untimed(sightings[turn == n])) for n in (0, 1))
    assert score(own.apply(vectors), sightings) > score(vectors, sightings) - 0.5
    # A fit to other vehicles cannot have memorized these ones' false matches.
    strangers = untimed(sightings[turn == 0])
    counts = [
        link_sightings(fit.apply(vectors[turn == 0]), strangers).count for fit in (own, other)
    ]
    assert counts[0] >= counts[1] - 0.01 * len(strangers)


def test_a_camera_that_sees_only_trucks_keeps_the_direction_of_trucks():
    rng, truck = np.random.default_rng(0), np.eye(SIZE)[0]
    vehicles = rng.normal(size=(200, SIZE)) + 8 * truck * (np.arange(200) < 60)[:, None]
    views = np.r_[vehicles, vehicles[:60]] + 0.5 * rng.normal(size=(260, SIZE))
    sightings = vreid.Sightings(map(str, range(260)), camera=np.repeat([0, 1], [200, 60]))
    fitted = vreid.fit_site(views, sightings).apply(views)
    trucks, cars = fitted[:60].mean(axis=0), fitted[60:200].mean(axis=0)
    assert trucks[0] - cars[0] > 0.4


def test_a_camera_that_sees_both_directions_comes_to_no_harm():
    vectors, sightings = site(150, 3, nuisance=1, noise=1)
    views, vehicles = label_codes(sightings.camera), label_codes(sightings.vehicle)
    kept = (views == 2) | (views == vehicles % 2)
    vectors, sightings = vectors[kept], untimed(sightings[kept])
    sightings.camera[sightings.camera == "1"] = "0"
    fit = vreid.fit_site(vectors, sightings)
    assert score(fit.apply(vectors), sightings) > score(vectors, sightings) - 0.5


def test_too_little_data_changes_nothing():
    vectors, sightings = site(60, 2)
    bare = vreid.Sightings(sightings.path)
    for rows, table in ((slice(30), sightings), (slice(0, None, 2), sightings), (slice(99), bare)):
        fit = vreid.fit_site(vectors[rows], table[rows])
        assert fit.is_identity
        assert "changed nothing" in fit.summary()
        np.testing.assert_allclose(fit.apply(3 * vectors), vectors, atol=1e-6)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([0, 2, 41, 60, 150]),
    st.sampled_from([1, 2, 7, 80]),
    st.sampled_from([2, 3, 200]),
    st.sampled_from([1, 3, 30, 1000]),
    st.sampled_from([0, 1, 1e3, 1e9]),
    st.sampled_from([0, 0.2, 1]),
)
def test_odd_data_gives_unit_vectors(count, size, cameras, looks, seconds, untimed_share):
    rng = np.random.default_rng(count + size)
    vectors = rng.normal(size=(looks, size))[rng.integers(looks, size=count)]
    vectors[:1] = 0
    sightings = vreid.Sightings(
        map(str, range(count)),
        camera=[camera or None for camera in rng.integers(cameras + 1, size=count)],
        track=[track or None for track in rng.integers(count + 1, size=count)],
        time=np.where(rng.random(count) < untimed_share, np.nan, rng.uniform(0, seconds, count)),
    )
    fit = vreid.SiteFit.from_bytes(vreid.fit_site(vectors, sightings).to_bytes())
    lengths = np.linalg.norm(fit.apply(vectors), axis=1)
    np.testing.assert_allclose(lengths, np.arange(count) > 0, atol=1e-5)


def test_it_is_stored_whole_and_refuses_what_it_cannot_read():
    vectors, sightings = site(40, 2)
    fit = vreid.fit_site(vectors, sightings)
    stored = fit.to_bytes()
    loaded = vreid.SiteFit.from_bytes(stored)
    np.testing.assert_allclose(loaded.apply(vectors), fit.apply(vectors), atol=1e-6)
    assert loaded.summary() == fit.summary()
    with pytest.raises(vreid.InputError, match="damaged"):
        vreid.SiteFit.from_bytes(stored[:-9])
    with pytest.raises(vreid.InputError, match="Upgrade"):
        vreid.SiteFit.from_bytes(save(load(stored) | {"format": np.array(2)}))
    with pytest.raises(vreid.InputError, match=f"size {SIZE}"):
        fit.apply(vectors[:, 1:])


def test_near_duplicates_are_grouped_and_other_vehicles_are_not():
    rng = np.random.default_rng(0)
    passes = np.repeat(np.arange(90), rng.integers(1, 5, 90))
    vectors = rng.normal(size=(90, 32))[passes] + 0.2 * rng.normal(size=(len(passes), 32))
    assert near_duplicates(np.float32(vectors)).tolist() == passes.searchsorted(passes).tolist()
    assert len(set(near_duplicates(rng.normal(size=(300, 32)).astype(np.float32)))) >= 299


@given(st.lists(st.floats(-9, 9, width=32), min_size=1, max_size=20))
def test_the_rising_fit_equals_scipys(values):
    np.testing.assert_allclose(
        rising_fit(np.float32(values)), isotonic_regression(values).x, atol=1e-5
    )


def test_real_crops_come_to_no_harm(two_camera):
    val = vreid.read_sightings(two_camera / "val.csv")
    vectors, first = vreid.Embedder("fast").embed(val), val.camera == val.camera[0]
    sites = {
        "all": np.ones(len(val), bool),
        "no vehicles in common": first == (label_codes(val.vehicle) % 2 == 0),
        "one sees no motorcycles": first | ["motorcycle" not in path for path in val.path],
        "one sees only trucks": first | ["truck" in path for path in val.path],
    }
    for name, rows in sites.items():
        fit = vreid.fit_site(vectors[rows], val[rows])
        assert score(fit.apply(vectors), val) > score(vectors, val) - 0.5, name

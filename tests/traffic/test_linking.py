import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import traffic

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching.pairing import _Slots
from keras_vreid.matching.tracks import Tracks
from keras_vreid.traffic.journeys import site_tables
from keras_vreid.traffic.linking import Linking
from scripts.studies.site import pairwise


def tracked(**options):
    vectors, sightings = traffic(noise=0.7, **options)
    sightings.track = np.array(
        [f"{v}{c}" for v, c in zip(sightings.vehicle, sightings.camera, strict=True)], object
    )
    return vectors, sightings


@pytest.mark.parametrize("options", [{}, {"frames": 3}, {"seen_once": 0.8, "vehicles": 600}])
def test_vehicles_are_found_whatever_the_order_and_the_labels(options):
    vectors, sightings = tracked(**options)
    truth, found = label_codes(sightings.vehicle), vreid.link_sightings(vectors, sightings).vehicles
    precision, _, f1 = pairwise(found, truth)
    assert min(precision, f1) > 0.88
    order = np.random.default_rng(0).permutation(len(truth))
    shuffled = sightings[order]
    shuffled.vehicle = sightings.vehicle
    assert list(vreid.link_sightings(vectors[order], shuffled).vehicles) == list(found[order])


@pytest.mark.parametrize("timed", [True, False])
def test_strangers_stay_apart(timed):
    vectors, sightings = tracked(seen_once=1)
    sightings.time = sightings.time if timed else None
    assert vreid.link_sightings(vectors, sightings).count >= 297


@pytest.mark.parametrize(
    ("camera", "delay", "distances"),
    [("same", 0.1, None), ("far", 0.1, None), ("far", 20, 5000.0)],
)
def test_a_perfect_twin_at_an_impossible_time_is_another_vehicle(camera, delay, distances):
    vectors, data = tracked(frames=2)
    rows = np.flatnonzero(data.track == data.track[200])
    where = (
        data.camera[200]
        if camera == "same"
        else next(c for c in data.camera if c != data.camera[200])
    )
    columns = {"camera": [*data.camera, where, where], "track": [*data.track, "twin", "twin"]}
    both = vreid.Sightings(
        range(len(data) + 2), time=[*data.time, *data.time[rows] + delay], **columns
    )
    metres = distances and {(data.camera[200], where): distances}
    found = vreid.link_sightings(
        np.r_[vectors, vectors[rows]], both, distances=metres, precision=0
    ).vehicles
    assert found[-1] != found[rows[0]]


def test_cameras_that_share_a_view_do_see_a_vehicle_at_once():
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(80, 64)), (2, 1)) + 0.4 * rng.normal(size=(160, 64))
    data = vreid.Sightings(
        range(160),
        camera=np.repeat(["a", "b"], 80),
        time=np.tile(30 * np.arange(80), 2),
        track=range(160),
    )
    assert vreid.link_sightings(vectors, data).count == 80


@given(st.lists(st.floats(-4, 4), min_size=4, max_size=4))
def test_rivalry_equals_enumeration_on_a_tree(log_odds):
    first, second = np.array([0, 0, 1, 1]), np.array([2, 3, 3, 4])
    total, marginals = 0.0, np.zeros(4)
    for chosen in map(np.array, itertools.product([False, True], repeat=4)):
        if len({*first[chosen], *second[chosen]}) == 2 * chosen.sum():
            # At first, half of the slots at each end are taken to be empty.
            weight = np.prod(4 * np.exp(log_odds)[chosen])
            total, marginals = total + weight, marginals + weight * chosen
    slots = _Slots(np.zeros(5, int), first, second, is_timed=True)
    np.testing.assert_allclose(slots.compete(np.array(log_odds)), marginals / total, rtol=1e-6)


def test_the_tables_of_a_known_site():
    stops = [(v, "a", 100.0 * v) for v in range(6)] + [
        (v, "b", 100.0 * v + 10 + v) for v in range(6)
    ]
    stops += [(0, "c", 50.0), (0, "a", 7200.0), (0, "b", 7230.0)]
    vehicles, cameras, times = map(
        np.array, zip(*sorted(stops, key=lambda stop: stop[2]), strict=True)
    )
    tracks = Tracks(np.arange(15), np.zeros((15, 1)), cameras.astype(object), times, times)
    tables = site_tables(Linking(tracks, vehicles, times, 6, np.zeros(15)), {("b", "a"): 130})
    assert tables.counts[0] == {"camera": "a", "tracks": 7, "vehicles": 6}
    assert [list(row.values()) for row in tables.origin_destination] == [
        ["a", "b", 6],
        ["a", "c", 1],
    ]
    busy, quiet = tables.travel_times
    assert (busy["trips"], busy["median_seconds"], busy["median_kmh"]) == (7, 13, 36)
    assert (quiet["evidence"], quiet["median_seconds"]) == ("insufficient evidence", None)
    assert [(row["hour"], row["median_seconds"]) for row in tables.travel_times_by_hour[:2]] == [
        (0, 12.5),
        (2, None),
    ]


@pytest.mark.parametrize("cameras", ["a", "aa", "ab", "aab"])
@pytest.mark.parametrize("timed", [True, False])
def test_tiny_sites_with_constant_embeddings_link_nothing(cameras, timed):
    count = len(cameras)
    data = vreid.Sightings(
        range(count), camera=list(cameras), time=100 * np.arange(count) if timed else None
    )
    assert vreid.link_sightings(np.ones((count, 4)), data).count == count


def test_missing_facts_are_named():
    vectors, data = tracked(vehicles=10)
    with pytest.raises(vreid.InputError, match='Did you mean "c0'):
        vreid.link_sightings(vectors, data, distances={("c1", "c2"): 5})
    data.time[3] = np.nan
    with pytest.raises(vreid.InputError, match="`time` is empty"):
        vreid.link_sightings(vectors, data)


def test_real_crops_are_linked_without_labels(two_camera):
    from scripts.studies.site import real_row

    val = vreid.read_sightings(two_camera / "val.csv")
    assert float(real_row(val, vreid.Embedder("fast").embed(val))[-2].split()[0]) >= 0.9

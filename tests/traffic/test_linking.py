import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sites import drive, linked_routes, tracked

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching.chains import Chains
from keras_vreid.matching.logistic import sigmoid
from keras_vreid.matching.slots import Slots
from keras_vreid.traffic.tables import site_tables
from scripts.studies import linking as study


@pytest.mark.parametrize(
    "options",
    [{}, {"frames": 3}, {"seen_once": 0.8, "vehicles": 600}, {"loops": 0.5, "parked": 0.03}],
)
def test_vehicles_are_found_whatever_the_order_and_the_labels(options):
    vectors, sightings = tracked(**options)
    truth, linking = label_codes(sightings.vehicle), vreid.link_sightings(vectors, sightings)
    assert study.pairwise(linking.vehicles, truth).min() > 0.9
    # A 90% range may miss in one draw, though not by much. The study measures how often.
    assert np.clip(truth.max() + 1, *linking.vehicles_range) == pytest.approx(
        truth.max() + 1, abs=2
    )
    order = np.random.default_rng(0).permutation(len(truth))
    shuffled = sightings[order].replace(vehicle=sightings.vehicle)
    assert list(vreid.link_sightings(vectors[order], shuffled).vehicles) == list(
        linking.vehicles[order]
    )


@pytest.mark.parametrize("timed", [True, False])
def test_strangers_stay_apart_and_the_range_says_that_looks_cannot_tell(timed):
    vectors, sightings = tracked(seen_once=1)
    sightings.time = sightings.time if timed else None
    linking = vreid.link_sightings(vectors, sightings)
    assert linking.count >= 299
    assert linking.vehicles_range[0] < 100 and "looks cannot tell" in linking.notes[0]


@pytest.mark.parametrize("cars", [8, 120])
def test_cars_that_look_unlike_from_behind_are_in_the_range(cars):
    vectors, data = drive(cars, "AB")
    vectors[data.camera == "B"] = np.random.default_rng(1).normal(size=(cars, vectors.shape[1]))
    linking = vreid.link_sightings(vectors, data)
    assert linking.vehicles_range[0] <= cars and linking.count >= 2 * cars - 1
    assert not any(row["median_seconds"] for row in site_tables(data, linking).travel_times)


def test_a_camera_that_matches_nothing_widens_the_range_of_a_good_site():
    vectors, data = drive(100, "ABC")
    vectors[data.camera == "C"] = np.random.default_rng(1).normal(size=(100, vectors.shape[1]))
    linking = vreid.link_sightings(vectors, data)
    assert linking.count == pytest.approx(200, abs=2)
    assert 90 <= linking.vehicles_range[0] <= 100 and 'join "C" with "A", "B"' in linking.notes[0]


@pytest.mark.parametrize("cars", [4, 8])
def test_a_handful_of_clear_matches_are_linked(cars):
    assert vreid.link_sightings(*drive(cars, "AB", noise=0.2)).count == cars


@pytest.mark.parametrize(
    ("camera", "delay", "distances"),
    [("same", 0.1, None), ("far", 0.1, None), ("far", 20, 5000.0)],
)
def test_a_perfect_twin_at_an_impossible_time_is_another_vehicle(camera, delay, distances):
    vectors, data = tracked(frames=2)
    rows = np.flatnonzero(data.track == data.track[200])
    where = data.camera[200] if camera == "same" else "elsewhere"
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
    assert vreid.link_sightings(*drive(80, "AB", seconds=0)).count == 80


def with_more(vectors, data, more_vectors, cameras, times):
    count = len(data) + len(times)
    columns = {"camera": [*data.camera, *cameras], "time": [*data.time, *times]}
    return np.r_[vectors, more_vectors], vreid.Sightings(
        range(count), track=range(count), **columns
    )


def test_a_parked_car_is_one_vehicle_and_one_pass():
    vectors, data = drive(60, "AB", every=180)
    rng = np.random.default_rng(1)
    parked = rng.normal(size=64) + 0.05 * rng.normal(size=(36, 64))
    vectors, data = with_more(vectors, data, parked, "A" * 36, 300 * np.arange(36))
    linking = vreid.link_sightings(vectors, data)
    assert linking.count == 61
    assert site_tables(data, linking).counts[0] == {
        "camera": "A",
        "tracks": 96,
        "vehicles": 61,
        "passes": 61,
    }


@pytest.mark.parametrize("late", [0, 40, 600])
def test_repeated_footage_changes_no_journey(late):
    vectors, data = drive(40, "AB")
    again = np.arange(len(data)) % 5 < 2
    more = vectors[again], data.camera[again], data.time[again] + late
    linking, tables = linked_routes(*with_more(vectors, data, *more))
    assert tables.travel_times == linked_routes(vectors, data)[1].travel_times
    assert linking.count == len(tables.journeys) == 40 and "32 track(s) repeat" in linking.notes[0]


def test_a_split_track_does_not_split_its_journey():
    vectors, data = drive(60, "ABC")
    split = np.flatnonzero(data.camera == "B")[::3]
    pieces = vectors[split] + 0.3 * np.random.default_rng(1).normal(size=(20, 64))
    tables = linked_routes(*with_more(vectors, data, pieces, "B" * 20, data.time[split] + 2))[1]
    assert tables.origin_destination == [{"origin": "A", "destination": "C", "journeys": 60}]


def test_laps_give_the_time_back_to_the_start():
    cars = 30
    linking, tables = linked_routes(*drive(cars, "ABC" * 10, every=7))
    assert linking.count == cars
    trips = {row["origin"] + row["destination"]: row["trips"] for row in tables.travel_times}
    assert trips == {"AB": 10 * cars, "BC": 10 * cars, "CA": 9 * cars}
    assert all(row["median_seconds"] == pytest.approx(65, abs=4) for row in tables.travel_times)


def test_frames_without_times_or_tracks_are_merged_first():
    vectors, data = drive(60, "AB", noise=0.5)
    frames = np.repeat(vectors, 3, axis=0) + 0.3 * np.random.default_rng(1).normal(size=(360, 64))
    bare = vreid.Sightings(range(360), camera=np.repeat(data.camera, 3))
    assert vreid.link_sightings(frames, bare).count == 60


def test_cameras_63_apart_are_not_taken_for_one():
    chains = Chains(np.array([[0], [1]]), 4)
    first, second = np.array([1, 1]), np.array([2, 3])
    assert chains.closes_loop(np.array([0, 1, 63, 0]), first, second).tolist() == [False, True]


@given(st.lists(st.floats(-4, 4), min_size=4, max_size=4))
def test_competition_equals_enumeration_on_a_tree(log_odds):
    first, second = np.array([0, 0, 1, 1]), np.array([2, 3, 3, 4])
    total, marginals = 0.0, np.zeros(4)
    for chosen in map(np.array, itertools.product([False, True], repeat=4)):
        if len({*first[chosen], *second[chosen]}) == 2 * chosen.sum():
            weight = np.prod(np.exp(log_odds)[chosen])
            total, marginals = total + weight, marginals + weight * chosen
    slots = Slots(np.zeros(5, int), first, second, is_timed=True)
    found = sigmoid(slots.compete(np.array(log_odds)))
    np.testing.assert_allclose(found, marginals / total, rtol=1e-6)


@pytest.mark.parametrize("cameras", ["a", "aa", "ab", "aab"])
@pytest.mark.parametrize("timed", [True, False])
def test_tiny_sites_of_unlike_crops_link_nothing(cameras, timed):
    count = len(cameras)
    data = vreid.Sightings(
        range(count), camera=list(cameras), time=100 * np.arange(count) if timed else None
    )
    linking = vreid.link_sightings(np.eye(count, 4), data)
    assert linking.count == count == linking.vehicles_range[1]
    assert not site_tables(data, linking).journeys


def test_missing_facts_are_named():
    vectors, data = tracked(vehicles=10)
    with pytest.raises(vreid.InputError, match='Did you mean "c0'):
        vreid.link_sightings(vectors, data, distances={("c1", "c2"): 5})
    data.time[3] = np.nan
    with pytest.raises(vreid.InputError, match="`time` is empty"):
        vreid.link_sightings(vectors, data)


def test_real_crops_are_linked_and_real_strangers_are_not(two_camera):
    val = vreid.load_embedded(two_camera / "val.csv", "fast")
    row = dict(zip(study.HEADER, study.site_row("", val, study.seen_once, 10), strict=True))
    assert float(row["F1"]) >= 0.9 and float(row["holds the truth"][:-1]) >= 90
    _, _, share, _, published = study.strangers_row("", val, 20)
    assert float(share[:-1]) <= 1 and published == 0

import numpy as np
import pytest
from sites import drive, linked_routes, tracked

import keras_vreid as vreid
from keras_vreid.traffic.travel_times import beats_strangers


def known_site(stops, distances=None):
    """Links (vehicle, camera, time) rows by their labels alone."""
    vehicle, camera, time = zip(*stops, strict=True)
    data = vreid.Sightings(
        range(len(stops)), vehicle=vehicle, camera=camera, time=time, track=range(len(stops))
    )
    return linked_routes(np.eye(len(stops)), data, distances, known="vehicle")[1]


def test_the_tables_of_a_known_site():
    stops = [(v, "a", 100.0 * v) for v in range(6)] + [(v, "b", 101 * v + 10) for v in range(6)]
    stops += [(0, "c", 50), (0, "a", 7200), (0, "b", 7230), (9, "c", 70)]
    tables = known_site(stops, {("b", "a"): 130})
    assert tables.counts[0] == {"camera": "a", "tracks": 7, "vehicles": 6, "passes": 7}
    assert [list(row.values()) for row in tables.camera_pairs] == [
        ["a", "b", 6, 1],
        ["a", "c", 1, 0.5],
        ["b", "c", 1, 0.5],
    ]
    assert [list(row.values()) for row in tables.origin_destination_matrix] == [
        ["a", 0, 6, 1],
        ["b", 0, 0, 0],
        ["c", 0, 0, 0],
    ]
    assert list(tables.journeys[0].values()) == ["0", "a", "c", 0, 50, 50, 1, "a > b > c"]
    assert len(tables.journeys) == 7 and not tables.stays
    busy, quiet = tables.travel_times
    assert (busy["trips"], busy["median_seconds"], busy["median_kmh"]) == (7, 13, 36)
    assert (busy["median_low_seconds"], busy["median_high_seconds"]) == (10, 30)
    assert (quiet["evidence"], quiet["median_seconds"]) == ("insufficient evidence", None)
    assert (busy["match_rate"], quiet["match_rate"]) == (1, 0.143)
    hours = [(row["hour"], row["median_seconds"]) for row in tables.travel_times_by_hour]
    assert hours[:2] == [(0, 12.5), (2, None)]
    assert sum(row["tracks"] for row in tables.counts_over_time) == len(stops)


def test_a_car_park_lists_its_stays_and_not_the_nights_between():
    visits = [(v, 86_400 * day + 60 * v) for v in range(4) for day in range(2)]
    tables = known_site(
        [(v, "in", time) for v, time in visits]
        + [(v, "out", time + 3600 * (v + 1)) for v, time in visits]
    )
    assert [row["seconds"] / 3600 for row in tables.stays] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert [(row["origin"], row["trips"]) for row in tables.travel_times] == [("in", 8)]


def test_the_medians_interval_holds_the_true_median():
    truth = 60 * (1 + np.exp(-2.5))
    rows = [linked_routes(*drive(25, "AB", seed=seed))[1].travel_times[0] for seed in range(20)]
    assert sum(r["median_low_seconds"] <= truth <= r["median_high_seconds"] for r in rows) >= 18


@pytest.mark.parametrize("trips", [5, 12, 60])
def test_strangers_seldom_pass_for_a_route(trips):
    rng = np.random.default_rng(trips)
    departures, arrivals = np.sort(rng.uniform(0, 1800, (2, 100)))
    gaps = (arrivals - departures[:, None]).ravel()
    draws = [rng.choice(gaps[gaps > 0], trips) for _ in range(1000)]
    assert sum(beats_strangers(draw, departures, arrivals) for draw in draws) <= 4
    assert beats_strangers(rng.normal(60, 8, trips), departures, arrivals)


def test_true_matches_at_random_times_give_no_travel_time():
    vectors, data = drive(80, "AB")
    data.time = np.random.default_rng(0).permutation(data.time)
    linking, tables = linked_routes(vectors, data)
    assert linking.count <= 82
    assert {row["evidence"] for row in tables.travel_times} == {"no better than strangers"}


@pytest.mark.parametrize("slow", [55, 300])
def test_a_slow_clock_on_a_one_way_road_is_named(slow):
    vectors, data = drive(100, "AB")
    data.time[data.camera == "B"] -= slow
    linking, tables = linked_routes(vectors, data, {("A", "B"): 1000})
    assert linking.count == 100 and 'camera "B"' in linking.notes[0]
    assert linking.clock_offsets == {"B": pytest.approx(-slow, abs=10)}
    assert tables.origin_destination == [{"origin": "A", "destination": "B", "journeys": 100}]
    assert tables.travel_times[0]["median_seconds"] is None
    linking, tables = linked_routes(vectors, data, {("A", "B"): 1000}, clock_offsets={"B": -slow})
    assert not linking.notes and tables.travel_times[0]["median_seconds"] == pytest.approx(
        65, abs=1
    )


@pytest.mark.parametrize("ahead", [0, 90, -300])
def test_two_way_traffic_shows_a_clocks_offset_without_distances(ahead):
    vectors, data = tracked()
    data.time[data.camera == "c02"] += ahead
    found = vreid.link_sightings(vectors, data).clock_offsets
    assert found == ({"c02": pytest.approx(ahead, abs=8)} if ahead else {})


def test_a_road_that_is_slow_one_way_is_no_wrong_clock():
    there, back = drive(40, "AB"), drive(40, "BA", seconds=300, seed=1)
    columns = {
        name: [*getattr(there[1], name), *getattr(back[1], name)] for name in ("camera", "time")
    }
    data = vreid.Sightings(range(160), track=range(160), **columns)
    for distances in (None, {("A", "B"): 1000}):
        linking, tables = linked_routes(np.r_[there[0], back[0]], data, distances)
        assert not linking.clock_offsets
        medians = [row["median_seconds"] for row in tables.travel_times]
        assert medians == pytest.approx([65, 325], rel=0.03)

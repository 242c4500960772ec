from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_vreid.simulation import plan_traffic


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    vehicles=st.integers(1, 40),
    cameras=st.integers(2, 15),
    seed=st.integers(0, 2**64 - 1),
    look_alikes=st.floats(0, 1),
    seen_once=st.floats(0, 1),
)
def test_routes_follow_a_connected_graph_no_faster_than_the_vehicle(**options):
    traffic = plan_traffic(**options)
    lengths = {frozenset(road.ends): road.length for road in traffic.roads}
    reached = {traffic.cameras[0].name}
    for _ in traffic.cameras:
        reached = reached.union(*(ends for ends in lengths if ends & reached))
    assert len(reached) == options["cameras"]

    routes = traffic.routes()
    assert len(routes) == options["vehicles"]
    stops = Counter(len(route) for route in routes.values())
    assert stops[0] == 0
    assert stops[1] == round(options["vehicles"] * options["seen_once"])
    for vehicle in traffic.vehicles:
        for before, after in pairwise(routes[vehicle.name]):
            length = lengths[frozenset((before.camera, after.camera))]
            assert after.time - before.time > length / vehicle.speed > 10


def test_travel_times_are_plausible_and_skewed_right():
    traffic = plan_traffic(vehicles=1000, cameras=2)
    times = np.array([second.time - first.time for first, second in traffic.routes().values()])
    low, median, high = np.percentile(times, [2, 50, 98])
    assert 30 < 3.6 * traffic.roads[0].length / median < 55
    assert high - median > 1.5 * (median - low)


def test_look_alikes_differ_only_in_marks():
    families = defaultdict(list)
    for vehicle in plan_traffic(vehicles=102, look_alikes=0.5).vehicles:
        families[vehicle.design].append(vehicle)
    assert sum(len(family) for family in families.values() if len(family) > 1) == 51
    for family in families.values():
        for one, other in combinations(family, 2):
            assert (one.body, one.paint) == (other.body, other.paint)
            assert len(set(one.marks) ^ set(other.marks)) >= 2
    assert len({vehicle.design for vehicle in plan_traffic(look_alikes=0).vehicles}) == 60


def test_the_seed_decides_the_site_and_the_fleet():
    one, other = plan_traffic(seed=1), plan_traffic(seed=2)
    assert one == plan_traffic(seed=1)
    assert one.cameras == plan_traffic(seed=1, vehicles=5).cameras
    assert one.roads != other.roads
    assert one.cameras != other.cameras
    assert one.vehicles != other.vehicles


def test_viewpoint_spread_bounds_the_azimuths():
    def azimuths(spread):
        return [c.azimuth for c in plan_traffic(cameras=8, viewpoint_spread=spread).cameras]

    assert np.ptp(azimuths(0)) == 0
    assert 35 < np.ptp(azimuths(35)) <= 70
    assert {azimuth % 360 // 90 for azimuth in azimuths(180)} == {0, 1, 2, 3}


def test_a_car_parks_vehicles_come_in_and_go_out_hours_later():
    traffic = plan_traffic(vehicles=80, layout="car-park", minutes=3 * 1440)
    routes = traffic.routes().values()
    assert all([p.camera for p in route] == ["in", "out"] * (len(route) // 2) for route in routes)
    assert {len(route) for route in routes} == {2, 4, 6}
    assert 2 < np.median([route[1].time - route[0].time for route in routes]) / 3600 < 5


def test_lighting_changes_the_cameras_and_not_the_traffic():
    day, night = (plan_traffic(lighting=lighting) for lighting in ("day", "night"))
    assert day.passages == night.passages
    assert all(camera.saturation == 0 and max(camera.gain) < 0.9 for camera in night.cameras)

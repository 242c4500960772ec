"""The road graph, and who passes which camera when. Nothing here draws."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np

from keras_vreid.data.clocks import EPOCH
from keras_vreid.errors import InputError, require_choice
from keras_vreid.simulation.cameras import Camera, Lighting, plan_cameras, relight, vary
from keras_vreid.simulation.fleet import Vehicle, plan_fleet

Layout = Literal["roads", "car-park"]

START = (datetime(2026, 1, 5, 8) - EPOCH).total_seconds()
MAX_VEHICLES, MAX_CAMERAS, MAX_STOPS = 100_000, 200, 6
# A tracker starts afresh in each clip, so a parked vehicle gets a new track this often.
CLIP_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Road:
    """A two-way road between two cameras, `length` metres long."""

    ends: tuple[str, str]
    length: float


@dataclass(frozen=True, slots=True)
class Passage:
    """A vehicle passing a camera, at a local time in seconds since 1970-01-01."""

    vehicle: str
    camera: str
    time: float


@dataclass(frozen=True, repr=False)
class Traffic:
    """A site and everything that happens on it. `passages` are in time order.

    `parked` names the vehicles that stand still. They have a passage in every clip.
    """

    cameras: tuple[Camera, ...]
    roads: tuple[Road, ...]
    vehicles: tuple[Vehicle, ...]
    passages: tuple[Passage, ...]
    parked: frozenset[str] = frozenset()

    def routes(self) -> dict[str, list[Passage]]:
        """Returns each vehicle's passages in time order, by the vehicle's name."""
        routes: dict[str, list[Passage]] = {vehicle.name: [] for vehicle in self.vehicles}
        for passage in self.passages:
            routes[passage.vehicle].append(passage)
        return routes


def require_range(name: str, value: float, low: int, high: int, *, whole: bool = False) -> None:
    """Refuses an argument that is not a number from `low` to `high`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"`{name}` must be {kind} from {low:,} to {high:,}. Received {value!r}.")


def plan_traffic(
    *,
    vehicles: int = 60,
    cameras: int = 4,
    seed: int = 0,
    look_alikes: float = 0.2,
    seen_once: float = 0.0,
    viewpoint_spread: float = 35.0,
    minutes: float = 30.0,
    lighting: Lighting = "day",
    layout: Layout = "roads",
    varied: bool = False,
    loops: float = 0.0,
    parked: float = 0.0,
) -> Traffic:
    """Returns the traffic that `simulate` draws for the same arguments, without drawing it.

    Example:
        >>> traffic = plan_traffic(vehicles=100)
        >>> min(len(route) for route in traffic.routes().values())
        2
    """
    require_range("vehicles", vehicles, 1, MAX_VEHICLES, whole=True)
    require_range("cameras", cameras, 2, MAX_CAMERAS, whole=True)
    require_range("seed", seed, 0, 2**64 - 1, whole=True)
    require_range("look_alikes", look_alikes, 0, 1)
    require_range("seen_once", seen_once, 0, 1)
    require_range("loops", loops, 0, 1)
    require_range("parked", parked, 0, 1)
    require_range("viewpoint_spread", viewpoint_spread, 0, 180)
    require_range("minutes", minutes, 1, 525_600)
    require_choice("lighting", lighting, get_args(Lighting))
    require_choice("layout", layout, get_args(Layout))
    # Separate streams keep the site the same when only the fleet changes, and the reverse.
    site_rng, fleet_rng, trip_rng, habit_rng = np.random.default_rng(seed).spawn(4)
    site = plan_cameras(int(cameras), viewpoint_spread, site_rng)
    fleet = plan_fleet(int(vehicles), look_alikes, fleet_rng)
    if varied:
        site, fleet = tuple(map(vary, site)), tuple(replace(v, varied=True) for v in fleet)
    site = tuple(relight(camera, lighting) for camera in site)
    if layout == "car-park":
        return _car_park(site, fleet, days_of(minutes), trip_rng)
    roads = _plan_roads(site, site_rng)
    exits: dict[str, dict[str, float]] = {camera.name: {} for camera in site}
    for road in roads:
        one, other = road.ends
        exits[one][other] = exits[other][one] = road.length
    passes_once = trip_rng.permutation(vehicles) < round(vehicles * seen_once)
    passages = []
    circles, stands = (habit_rng.permutation(vehicles) < vehicles * x for x in (loops, parked))
    for vehicle, once, circle, stand in zip(fleet, passes_once, circles, stands, strict=True):
        stops = 1 if once else 2 + int(trip_rng.binomial(MAX_STOPS - 2, 0.35))
        start = START + trip_rng.uniform(0, 60 * float(minutes))
        if stand:
            camera = site[habit_rng.integers(len(site))].name
            clips = np.arange(start, START + 60 * float(minutes), CLIP_SECONDS).round(3).tolist()
            passages += [Passage(vehicle.name, camera, time) for time in clips]
        elif circle and not once:
            passages += _drive(vehicle, exits, 2 * stops, start, trip_rng, returns=True)
        else:
            passages += _drive(vehicle, exits, stops, start, trip_rng)
    passages.sort(key=lambda passage: passage.time)
    standing = frozenset(fleet[number].name for number in np.flatnonzero(stands))
    return Traffic(site, roads, fleet, tuple(passages), standing)


def days_of(minutes: float) -> int:
    return math.ceil(minutes / (24 * 60))


def _car_park(
    site: tuple[Camera, ...], fleet: tuple[Vehicle, ...], days: int, rng: np.random.Generator
) -> Traffic:
    """One camera sees fronts come in, and one sees rears go out. Half of the vehicles return."""
    gates = replace(site[0], name="in", azimuth=160.0), replace(site[1], name="out", azimuth=20.0)
    passages = []
    for vehicle in fleet:
        visits = rng.random(days) < (0.8 if rng.random() < 0.5 else 0)
        visits[rng.integers(days)] = True
        for day in np.flatnonzero(visits).tolist():
            arrival = START + 3600 * (24 * day + rng.uniform(0, 6))
            departure = arrival + 3600 * min(rng.lognormal(1.1, 0.6), 12)
            for gate, time in zip(gates, (arrival, departure), strict=True):
                passages.append(Passage(vehicle.name, gate.name, round(time, 3)))
    passages.sort(key=lambda passage: passage.time)
    return Traffic(gates, (Road(("in", "out"), 50.0),), fleet, tuple(passages))


def _plan_roads(cameras: tuple[Camera, ...], rng: np.random.Generator) -> tuple[Road, ...]:
    """Joins each camera to the nearest one before it, and often to the next nearest for loops."""
    positions = np.array([camera.position for camera in cameras])
    # From west to east, so that the earlier cameras include a close neighbour.
    order = np.argsort(positions[:, 0])
    roads = []
    for count, new in enumerate(order[1:], start=1):
        gaps = np.linalg.norm(positions[order[:count]] - positions[new], axis=1)
        for near in np.argsort(gaps)[: 1 + (rng.random() < 0.6)]:
            length = round(200 + gaps[near] * rng.uniform(1.05, 1.35))
            roads.append(Road((cameras[order[near]].name, cameras[new].name), float(length)))
    return tuple(roads)


def _drive(
    vehicle: Vehicle,
    exits: dict[str, dict[str, float]],
    stops: int,
    time: float,
    rng: np.random.Generator,
    returns: bool = False,
) -> list[Passage]:
    """Walks the graph for up to `stops` cameras. Unless it `returns`, it passes each one once."""
    camera = list(exits)[rng.integers(len(exits))]
    route = [Passage(vehicle.name, camera, round(time, 3))]
    while len(route) < stops:
        passed = {stop.camera for stop in (route[-2:] if returns else route)}
        ahead = [name for name in exits[camera] if name not in passed]
        # A vehicle that returns turns round at a dead end.
        if not (ahead := ahead or [name for name in exits[camera] if returns]):
            break
        previous, camera = camera, ahead[rng.integers(len(ahead))]
        # Lights and queues only ever add time, and now and then a lot of it.
        time += exits[previous][camera] / vehicle.speed * (1 + rng.lognormal(-2.0, 0.9))
        route.append(Passage(vehicle.name, camera, round(time, 3)))
    return route

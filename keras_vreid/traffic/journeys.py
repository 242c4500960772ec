"""Counts, origins and destinations, and travel times, from linked tracks."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from keras_vreid.data.distances import Distances, both_ways
from keras_vreid.matching.neighbours import Rows
from keras_vreid.traffic.linking import Linking

FEWEST_TRIPS = 5
PERCENTILES = (10, 25, 50, 75, 90)
INSUFFICIENT = "insufficient evidence"

Row = dict[str, Any]


@dataclass(frozen=True)
class SiteTables:
    """Each table is a list of rows. Without times, only `counts` has any.

    Attributes:
        counts: For each camera, its tracks and its distinct vehicles.
        origin_destination: How many journeys start at one camera and end at another. A journey
            ends when its vehicle comes back to a camera that it has passed.
        travel_times: For cameras passed one after the other: seconds, and km/h given a distance.
        travel_times_by_hour: The same by the hour of the day in which a trip starts.
    """

    counts: list[Row]
    origin_destination: list[Row]
    travel_times: list[Row]
    travel_times_by_hour: list[Row]


def routes_of(linking: Linking) -> list[Rows]:
    """Returns each vehicle's tracks, in time order."""
    order = np.argsort(linking.of_track, kind="stable")
    return np.split(order, np.cumsum(np.bincount(linking.of_track))[:-1])


def site_tables(linking: Linking, distances: Distances | None = None) -> SiteTables:
    cameras, times = linking.tracks.cameras.tolist(), linking.tracks.times.tolist()
    passes = Counter(cameras)
    distinct = Counter(
        name for name, _ in set(zip(cameras, linking.of_track.tolist(), strict=True))
    )
    counts = [{"camera": n, "tracks": passes[n], "vehicles": distinct[n]} for n in sorted(passes)]
    journeys: list[list[int]] = []
    for route in [] if np.isnan(times).any() else routes_of(linking):
        journeys.append([])
        for track in route.tolist():
            if any(cameras[track] == cameras[earlier] for earlier in journeys[-1]):
                journeys.append([])
            journeys[-1].append(track)
    ends = Counter((cameras[journey[0]], cameras[journey[-1]]) for journey in journeys)
    hours = (
        (np.nan_to_num(linking.tracks.times + linking.utc_offsets) // 3600 % 24)
        .astype(int)
        .tolist()
    )
    overall, hourly = defaultdict(list), defaultdict(list)
    for journey in journeys:
        for start, end in pairwise(journey):
            leg, seconds = (cameras[start], cameras[end]), times[end] - times[start]
            overall[leg].append(seconds)
            hourly[leg, hours[start]].append(seconds)
    metres = both_ways(distances or {})
    return SiteTables(
        counts,
        [
            {"origin": a, "destination": b, "journeys": count}
            for (a, b), count in sorted(ends.items())
        ],
        [_travel(leg, {}, seconds, metres) for leg, seconds in sorted(overall.items())],
        [
            _travel(leg, {"hour": hour}, seconds, metres)
            for (leg, hour), seconds in sorted(hourly.items())
        ],
    )


def _travel(leg: tuple[str, str], when: Row, seconds: list[float], metres: Distances) -> Row:
    row: Row = {"origin": leg[0], "destination": leg[1], **when, "trips": len(seconds)}
    is_enough = len(seconds) >= FEWEST_TRIPS
    row["evidence"] = "enough" if is_enough else INSUFFICIENT
    for share, value in zip(PERCENTILES, np.percentile(seconds, PERCENTILES), strict=True):
        row["median_seconds" if share == 50 else f"p{share}_seconds"] = (
            round(float(value), 1) if is_enough else None
        )
    if metres:
        is_known = leg in metres and (row["median_seconds"] or 0) > 0
        row["median_kmh"] = (
            round(3.6 * metres[leg] / row["median_seconds"], 1) if is_known else None
        )
    return row

"""The tables that describe a linked site."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from keras_vreid.data.clocks import DAY, HOUR, spell_time
from keras_vreid.data.distances import Distances
from keras_vreid.data.sightings import Sightings
from keras_vreid.traffic.journeys import Journeys, find_journeys
from keras_vreid.traffic.linking import Linking
from keras_vreid.traffic.travel_times import FEWEST_TRIPS, Row, travel_tables

# A route whose typical trip is this long, and no faster than walking, goes through a car park.
SHORTEST_TYPICAL_STAY, _WALKING_KMH = 600, 5
# The counts over time use the first of these intervals that gives no more periods than this.
_INTERVALS, _MOST_PERIODS = (60, 300, 900, HOUR, DAY, 7 * DAY, 364 * DAY), 100


@dataclass(frozen=True)
class SiteTables:
    """Each table is a list of rows. Without times, only the first two have any.

    Attributes:
        counts: For each camera, its tracks, its distinct vehicles and its passes.
        camera_pairs: For two cameras, the vehicles seen by both, and their share of the quieter
            camera's vehicles.
        counts_over_time: Each camera's tracks and passes in each period that has any.
        journeys: A row for each journey past two cameras or more. A journey ends when its vehicle
            comes back to a camera that it has passed.
        origin_destination: How many journeys start at one camera and end at another.
        origin_destination_matrix: The same, with a row and a column for every camera.
        travel_times: For cameras passed one after the other: seconds, and km/h given a distance.
        travel_times_by_hour: The same by the hour of the day in which a trip starts.
        stays: A row for each visit to a car park.
    """

    counts: list[Row]
    camera_pairs: list[Row]
    counts_over_time: list[Row]
    journeys: list[Row]
    origin_destination: list[Row]
    origin_destination_matrix: list[Row]
    travel_times: list[Row]
    travel_times_by_hour: list[Row]
    stays: list[Row]


def site_tables(
    sightings: Sightings, linking: Linking, distances: Distances | None = None
) -> SiteTables:
    """`sightings` are the rows that were linked."""
    found = find_journeys(linking)
    counts, camera_pairs = _counts(linking, found)
    if not linking.is_timed:
        return SiteTables(counts, camera_pairs, [], [], [], [], [], [], [])
    overall, hourly = travel_tables(linking, found, distances)
    describe = _Describer(sightings, linking, found)
    journeys = describe.journeys()
    ends = Counter((row["origin"], row["destination"]) for row in journeys)
    cameras = [row["camera"] for row in counts]
    corner = "origin" if "origin" not in cameras else "origin \\ destination"
    return SiteTables(
        counts,
        camera_pairs,
        _counts_over_time(sightings, linking, found),
        journeys,
        [{"origin": a, "destination": b, "journeys": n} for (a, b), n in sorted(ends.items())],
        [{corner: a} | {b: ends[a, b] for b in cameras} for a in cameras],
        overall,
        hourly,
        describe.stays(overall),
    )


def _counts(linking: Linking, found: Journeys) -> tuple[list[Row], list[Row]]:
    from scipy.sparse import csr_array, triu

    names, cameras = np.unique(linking.tracks.cameras.astype(str), return_inverse=True)
    saw = (csr_array((np.ones(len(cameras)), (linking.of_track, cameras))) > 0).astype(int)
    shared = saw.T @ saw
    vehicles, both = shared.diagonal().tolist(), triu(shared, 1, "csr").tocoo()
    passes = np.bincount(cameras[found.passes], minlength=len(names))
    columns = names.tolist(), np.bincount(cameras).tolist(), vehicles, passes.tolist()
    counts = [
        dict(zip(("camera", "tracks", "vehicles", "passes"), row, strict=True))
        for row in zip(*columns, strict=True)
    ]
    pairs = [
        {"camera_a": counts[a]["camera"], "camera_b": counts[b]["camera"], "vehicles": count}
        | {"match_rate": round(count / min(vehicles[a], vehicles[b]), 3)}
        for a, b, count in sorted(zip(both.row, both.col, both.data.tolist(), strict=True))
    ]
    return counts, pairs


def _counts_over_time(sightings: Sightings, linking: Linking, found: Journeys) -> list[Row]:
    times, offsets = linking.tracks.times, linking.utc_offsets
    interval = next((x for x in _INTERVALS if np.ptp(times) <= x * _MOST_PERIODS), _INTERVALS[-1])
    starts = (times + offsets) // interval * interval - offsets
    keys = list(zip(linking.tracks.cameras, starts.tolist(), offsets.tolist(), strict=True))
    passes = Counter(keys[track] for track in found.passes.tolist())
    return [
        {"camera": key[0], "start": spell_time(key[1], sightings.clock, key[2])}
        | {"minutes": interval // 60, "tracks": count, "passes": passes[key]}
        for key, count in sorted(Counter(keys).items())
    ]


class _Describer:
    """Gives trips and journeys their names, times and confidence."""

    def __init__(self, sightings: Sightings, linking: Linking, found: Journeys) -> None:
        self._clock, self._of_trip = sightings.clock, found.of_trip.tolist()
        self._trips, self._doubts = found.trips.T.tolist(), linking.doubts(*found.trips).tolist()
        self._cameras, self._times = linking.tracks.cameras, linking.tracks.times.tolist()
        self._offsets = linking.utc_offsets.tolist()
        self._vehicles = linking.names[linking.of_track]
        self._classes = None
        if column := next((name for name in sightings.extra if name.lower() == "class"), None):
            self._classes = np.empty(len(self._cameras), object)
            self._classes[linking.tracks.of_row] = sightings.extra[column]

    def journeys(self) -> list[Row]:
        rows = []
        for journey, group in groupby(range(len(self._trips)), self._of_trip.__getitem__):
            if journey >= 0:
                trips = list(group)
                stops = [self._trips[trips[0]][0], *(self._trips[trip][1] for trip in trips)]
                names = "origin", "destination", "departure", "arrival"
                rows.append(self._row(trips, names) | {"route": " > ".join(self._cameras[stops])})
        return rows

    def stays(self, travel_times: list[Row]) -> list[Row]:
        car_parks = {
            (row["origin"], row["destination"])
            for row in travel_times
            if (row.get("median_kmh") or 0) < _WALKING_KMH
        }
        durations: dict[tuple[str, str], dict[int, float]] = {route: {} for route in car_parks}
        for trip, (start, end) in enumerate(self._trips):
            route = self._cameras[start], self._cameras[end]
            if route in car_parks and self._of_trip[trip] >= 0:
                durations[route][trip] = self._times[end] - self._times[start]
        trips = sorted(
            trip
            for own in durations.values()
            if len(own) >= FEWEST_TRIPS and np.median(list(own.values())) >= SHORTEST_TYPICAL_STAY
            for trip in own
        )
        return [self._row([trip], ("entrance", "exit", "arrival", "departure")) for trip in trips]

    def _row(self, trips: list[int], names: tuple[str, ...]) -> Row:
        start, end = self._trips[trips[0]][0], self._trips[trips[-1]][1]
        row = {"vehicle": self._vehicles[start]}
        if self._classes is not None:
            row["class"] = self._classes[start]
        moments = (spell_time(self._times[t], self._clock, self._offsets[t]) for t in (start, end))
        row |= zip(names, (self._cameras[start], self._cameras[end], *moments), strict=True)
        row["seconds"] = round(self._times[end] - self._times[start], 1)
        row["confidence"] = round(1 - max(self._doubts[trip] for trip in trips), 3)
        return row

"""Turns linked tracks into passes, trips and journeys."""

from typing import NamedTuple

import numpy as np

from keras_vreid.data.clocks import HOUR
from keras_vreid.matching.neighbours import Rows
from keras_vreid.traffic.linking import Linking

# A vehicle that comes back to a camera after longer than this has been away, not on the road.
LONGEST_BREAK = HOUR


class Journeys(NamedTuple):
    """How the vehicles moved, as numbers of tracks.

    Attributes:
        passes: The first track of each pass. Consecutive tracks of a vehicle on one camera are one
            pass, as when a track was split or the vehicle was parked.
        trips: Shape (2, trips). A vehicle's last track at a camera, and its first at the next.
        of_trip: Each trip's journey. A journey ends when its vehicle comes back to a camera, and
            the trip that closes such a loop has -1.
    """

    passes: Rows
    trips: Rows
    of_trip: Rows


def find_journeys(linking: Linking) -> Journeys:
    """Without times there is no order, and so no trip."""
    cameras, times = linking.tracks.cameras.tolist(), linking.tracks.times.tolist()
    vehicles, is_timed = linking.of_track.tolist(), linking.is_timed
    passes, trips, of_trip = [], [], []
    last, journey, passed = -1, -1, set[str]()
    for track in np.argsort(linking.of_track, kind="stable").tolist():
        is_new = last < 0 or vehicles[track] != vehicles[last]
        was_away = is_new or times[track] - times[last] > LONGEST_BREAK
        if was_away or cameras[track] != cameras[last]:
            passes.append(track)
            starts_journey = is_new or cameras[track] in passed
            if is_timed and not (starts_journey and was_away):
                trips.append((last, track))
                of_trip.append(-1 if starts_journey else journey)
            if starts_journey:
                journey, passed = journey + 1, set()
            passed.add(cameras[track])
        last = track
    return Journeys(np.array(passes), np.array(trips, int).reshape(-1, 2).T, np.array(of_trip, int))

"""Which tracks cannot be one vehicle, however alike they look."""

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.distances import Distances, both_ways
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.pairing import ScoredPairs

TOP_SPEED, _SHARED_VIEW_METRES, _AT_ONCE_SECONDS = 70.0, 100.0, 1.0
# Two cameras share a view if this many of their likely matches, and this share, are simultaneous.
_FEWEST_SIMULTANEOUS, _LEAST_SIMULTANEOUS_SHARE = 5, 0.25


def quickest_trip(metres: float) -> float:
    """Returns the fewest seconds from leaving one camera's view to entering another's."""
    return (metres - _SHARED_VIEW_METRES) / TOP_SPEED if metres > _SHARED_VIEW_METRES else -np.inf


class Rules:
    """The shortest possible gap between a track's end and the next one's start, on each route.

    Args:
        names: The cameras.
        cameras, starts, ends: For each track, in time order.
        likely: Pairs that are likely to match. They show which cameras share a view.
        distances: Metres by (from, to).
    """

    def __init__(
        self,
        names: list[str],
        cameras: Rows,
        starts: Seconds,
        ends: Seconds,
        likely: ScoredPairs,
        distances: Distances,
    ) -> None:
        self._cameras, self._starts, self._ends = cameras, starts, ends
        matches, simultaneous = np.zeros((2, len(names), len(names)), np.float32)
        routes = cameras[likely.first], cameras[likely.second]
        np.add.at(matches, routes, 1)
        np.add.at(
            simultaneous, routes, starts[likely.second] - ends[likely.first] < _AT_ONCE_SECONDS
        )
        needed = np.maximum(_FEWEST_SIMULTANEOUS, _LEAST_SIMULTANEOUS_SHARE * (matches + matches.T))
        self._shortest = np.where(
            simultaneous + simultaneous.T >= needed, -np.inf, _AT_ONCE_SECONDS
        )
        number_of = {name: number for number, name in enumerate(names)}
        for (origin, destination), metres in both_ways(distances).items():
            if origin in number_of and destination in number_of:
                self._shortest[number_of[origin], number_of[destination]] = quickest_trip(metres)
        np.fill_diagonal(self._shortest, np.finfo(float).tiny)

    def forbid(self, earlier: Rows | int, later: Rows | int) -> np.ndarray:
        """Takes two tracks or two arrays of them. Without times, nothing is forbidden."""
        shortest = self._shortest[self._cameras[earlier], self._cameras[later]]
        return self._starts[later] - self._ends[earlier] < shortest

"""What a spatio-temporal model has learned, as trips between cameras."""

from dataclasses import dataclass, field

import numpy as np

from keras_vreid.matching.fusion import SpatioTemporalModel
from keras_vreid.matching.gaps import Counts

_FEWEST_TRIPS = 3


@dataclass(frozen=True)
class Route:
    """A pair of cameras, in the direction that most of its traffic takes.

    Attributes:
        origin, destination: The cameras.
        trips: Roughly how many matches they have beyond chance, in either direction.
        typical_seconds: The median time from origin to destination, among those matches. Rare
            detours look like chance, so it is shorter than the median of all trips.
        by_gap: The trips in each of the model's bins. A negative gap is the other direction.
    """

    origin: str
    destination: str
    trips: float
    typical_seconds: float
    by_gap: Counts = field(repr=False, default_factory=lambda: np.zeros(0, np.float32))


def learned_routes(model: SpatioTemporalModel) -> list[Route]:
    """Returns the camera pairs with a few trips or more, busiest first."""
    routes, side, edges = [], model.bins.side, model.bins.edges
    for row in np.flatnonzero(model.trips.sum(axis=1) >= _FEWEST_TRIPS):
        ends, trips = model.cameras[model.pairs[row]].tolist(), model.trips[row]
        if trips[:side].sum() > trips[side + 1 :].sum():
            ends, trips = ends[::-1], trips[::-1]
        below = np.concatenate([[0], np.cumsum(trips[side:])])
        median = max(0.0, float(np.interp(below[-1] / 2, below, edges[side:])))
        routes.append(Route(ends[0], ends[1], float(trips.sum()), median, trips))
    return sorted(routes, key=lambda route: -route.trips)

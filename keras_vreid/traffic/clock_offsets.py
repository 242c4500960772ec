"""Finds cameras whose clocks are off, from the gaps between matched tracks.

Traffic in both directions gives two clusters of gaps, which a wrong clock moves together. A
distance shows a trip that is too fast, or one that has been turned round.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.distances import Distances, both_ways
from keras_vreid.matching.neighbours import Rows
from keras_vreid.traffic.rules import quickest_trip

_FEWEST_MATCHES, _TRACKS_APART = 8, 3
# Metres a second. It sets the size of an offset where traffic goes one way only.
_USUAL_SPEED = 14.0


class _Route(NamedTuple):
    """What the gaps from one camera to another say of the second one's clock.

    Attributes:
        offset: The seconds by which it would be ahead.
        trip: The seconds that a trip would then take.
        is_impossible: Whether the distance rules out the gaps as they are.
    """

    offset: float
    trip: float
    is_impossible: bool


def find_clock_offsets(
    names: list[str],
    cameras: Rows,
    times: Seconds,
    vehicles: Rows,
    distances: Distances,
    trusted: set[str],
) -> dict[str, float]:
    """Returns the seconds by which each camera's clock is ahead, for those that plainly are.

    Args:
        names: The cameras.
        cameras, times, vehicles: For each track, in time order.
        distances: Metres by (from, to), as the user listed them.
        trusted: Cameras whose offsets the user has given. Their routes are not judged.
    """
    routes: dict[str, dict[str, _Route]] = defaultdict(dict)
    metres = both_ways(distances)
    for (first, second), gaps in _gaps(cameras, times, vehicles).items():
        one, other = names[first], names[second]
        listed = ((one, other) in distances) - ((other, one) in distances)
        route = _judge(gaps, metres.get((one, other)), listed)
        if route and not {one, other} & trusted:
            routes[other][one], routes[one][other] = route, route._replace(offset=-route.offset)
    offsets: dict[str, float] = {}
    while suspects := {name: found for name in routes if (found := _suspicion(routes[name]))}:
        # Of two cameras that only disagree with each other, the later name is blamed.
        name = max(suspects, key=lambda name: (suspects[name][0], name))
        offsets[name] = round(suspects[name][1])
        for other in routes.pop(name):
            del routes[other][name]
    return offsets


def _gaps(cameras: Rows, times: Seconds, vehicles: Rows) -> dict[tuple[int, int], Seconds]:
    """Returns sorted gaps from each camera to those with higher numbers.

    A wrong clock changes the order of a vehicle's tracks, so more than its neighbours are taken.
    """
    order = np.argsort(vehicles, kind="stable")
    steps = range(1, _TRACKS_APART + 1)
    pairs = np.concatenate([np.stack([order[:-step], order[step:]]) for step in steps], axis=1)
    pairs = pairs[:, (np.ptp(vehicles[pairs], axis=0) == 0) & (np.ptp(cameras[pairs], axis=0) > 0)]
    pairs = np.where(cameras[pairs[0]] < cameras[pairs[1]], pairs, pairs[::-1])
    gaps, size = times[pairs[1]] - times[pairs[0]], cameras.max() + 1
    keys = cameras[pairs[0]] * size + cameras[pairs[1]]
    order = np.lexsort((gaps, keys))
    routes, starts = np.unique(keys[order], return_index=True)
    found = zip(routes.tolist(), np.split(gaps[order], starts[1:]), strict=False)
    return {divmod(route, size): own for route, own in found if len(own) >= _FEWEST_MATCHES}


def _judge(gaps: Seconds, metres: float | None, listed: int) -> _Route | None:
    """`listed` is 1 or -1 if the distance is listed only forwards or only backwards."""
    is_too_fast = metres is not None and float(np.mean(np.abs(gaps) < quickest_trip(metres))) > 0.25
    edge = max(3, len(gaps) // 7)
    split = edge + int(np.diff(gaps)[edge - 1 : len(gaps) - edge].argmax())
    back, forth = float(np.median(gaps[:split])), float(np.median(gaps[split:]))
    if gaps[split] - gaps[split - 1] > (forth - back) / 2 > 0:
        offset, trip = (back + forth) / 2, (forth - back) / 2
        # Both ways have become one, and a crawl at that.
        is_turned = metres is not None and abs(offset) > trip and _is_crawl(metres, offset)
        return _Route(offset, trip, is_too_fast or (is_turned and not _is_crawl(metres or 0, trip)))
    if metres is None:
        return None
    median, trip = float(np.median(gaps)), metres / _USUAL_SPEED
    # A real crawl has many slower trips. One that was turned round has a sharp slow edge.
    is_sharp = np.quantile(np.abs(gaps), 0.75) < 1.05 * abs(median)
    is_turned = listed * median < 0 and _is_crawl(metres, median) and is_sharp
    if is_too_fast or is_turned:
        return _Route(median - (listed or np.sign(median) or 1) * trip, trip, True)
    return _Route(0, abs(median), False)


def _is_crawl(metres: float, seconds: float) -> bool:
    return metres < abs(seconds) * _USUAL_SPEED / 2


def _suspicion(routes: dict[str, _Route]) -> tuple[float, float] | None:
    """Returns how well one offset explains a camera's routes, and that offset, if it is needed.

    One road can be slow in one direction. So without a distance, several routes must agree.
    """
    odd = [r for r in routes.values() if r.is_impossible or abs(r.offset) > r.trip / 2]
    if not odd:
        return None
    offset = float(np.median([r.offset for r in [r for r in odd if r.is_impossible] or odd]))
    agreeing = sum(abs(r.offset - offset) < abs(offset) / 4 for r in routes.values())
    is_plain = any(r.is_impossible for r in odd) or agreeing >= max(2, len(routes) * 2 / 3)
    return (agreeing**2 / len(routes), offset) if is_plain else None

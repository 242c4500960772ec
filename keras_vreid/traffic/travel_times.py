"""Travel times between cameras, with their intervals, where the evidence supports them."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from keras_vreid.data.clocks import HOUR, Seconds
from keras_vreid.data.distances import Distances, both_ways
from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows
from keras_vreid.traffic.journeys import Journeys
from keras_vreid.traffic.linking import Linking

FEWEST_TRIPS = 5
PERCENTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}
ENOUGH, INSUFFICIENT = "enough", "insufficient evidence"
LIKE_STRANGERS, CLOCK_IN_DOUBT = "no better than strangers", "a clock is off"

Row = dict[str, Any]

# How often strangers may pass for a route, and how many of their pairs are sampled.
_SIGNIFICANCE, _MOST_ANCHORS = 0.001, 200


def travel_tables(
    linking: Linking, journeys: Journeys, distances: Distances | None
) -> tuple[list[Row], list[Row]]:
    """Returns a row for each route, and a row for each route and hour of the day."""
    tracks, (starts, ends) = linking.tracks, journeys.trips
    seconds, doubts = tracks.times[ends] - tracks.times[starts], linking.doubts(starts, ends)
    hours = (tracks.times + linking.utc_offsets)[starts] // HOUR % 24
    passes, metres = Counter(tracks.cameras[journeys.passes]), both_ways(distances or {})
    times_at = {name: tracks.times[own] for name, own in _groups(tracks.cameras.tolist()).items()}
    overall, hourly = [], []
    routes = _groups(list(zip(tracks.cameras[starts], tracks.cameras[ends], strict=True)))
    for (origin, destination), own in routes.items():
        if len(own) < FEWEST_TRIPS:
            evidence = INSUFFICIENT
        elif {origin, destination} & linking.clock_offsets.keys():
            evidence = CLOCK_IN_DOUBT
        elif (doubts[own] == 0).mean() > 0.5 or beats_strangers(
            seconds[own], times_at[origin], times_at[destination]
        ):
            evidence = ENOUGH
        else:
            evidence = LIKE_STRANGERS
        route = {"origin": origin, "destination": destination}
        overall.append(route | _summary(seconds[own], doubts[own], evidence))
        overall[-1]["match_rate"] = round(len(own) / passes[origin], 3)
        for hour, part in _groups(hours[own].astype(int).tolist()).items():
            summary = _summary(seconds[own[part]], doubts[own[part]], evidence)
            hourly.append(route | {"hour": hour} | summary)
    for row in (*overall, *hourly) if metres else ():
        length, median = metres.get((row["origin"], row["destination"])), row["median_seconds"]
        row["median_kmh"] = round(3.6 * length / median, 1) if length and median else None
    return overall, hourly


def beats_strangers(seconds: Seconds, departures: Seconds, arrivals: Seconds) -> bool:
    """Tests whether trips take more similar times than random pairs of these cameras' tracks do.

    Ranked among the gaps of random pairs, strangers' trips would be uniform from 0 to 1. Kuiper's
    statistic finds a cluster anywhere in that range.

    Args:
        seconds: The trips' durations.
        departures, arrivals: The sorted times of all tracks at the first and the second camera.
    """
    anchors = departures[:: len(departures) // _MOST_ANCHORS + 1]
    earlier = arrivals.searchsorted(anchors).sum()
    shorter = arrivals.searchsorted(anchors + np.sort(seconds)[:, None], "right").sum(axis=1)
    ranks = (shorter - earlier) / max(1, len(anchors) * len(arrivals) - earlier)
    count = len(seconds)
    statistic = np.ptp(np.arange(count) / count - ranks) + 1 / count
    if statistic >= 1 - 1 / count:
        chance = count * max(0, 1 - statistic) ** (count - 1)
    else:
        # Stephens's approximation, which holds for small samples too.
        squared = (statistic * (count**0.5 + 0.155 + 0.24 / count**0.5)) ** 2
        chance = 2 * (4 * squared - 1) * np.exp(-2 * squared) if squared > 1 else 1
    return bool(chance < _SIGNIFICANCE)


def _summary(seconds: Seconds, doubts: Values, evidence: str) -> Row:
    count = len(seconds)
    evidence = INSUFFICIENT if count < FEWEST_TRIPS else evidence
    names = [f"{name}_seconds" for name in (*PERCENTILES, "median_low", "median_high")]
    if evidence != ENOUGH:
        return {"trips": count, "evidence": evidence} | dict.fromkeys(names)
    # The median's rank is binomial, and each false link can move it by another half place.
    margin = 0.98 * count**0.5 + doubts.sum() / 2
    ranks = [share * (count - 1) for share in PERCENTILES.values()]
    ranks += [np.floor(count / 2 - margin - 0.5), np.ceil(count / 2 + margin - 0.5)]
    values = np.interp(ranks, np.arange(count), np.sort(seconds)).round(1).tolist()
    return {"trips": count, "evidence": evidence} | dict(zip(names, values, strict=True))


def _groups(keys: list[Any]) -> dict[Any, Rows]:
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return {key: np.array(places[key]) for key in sorted(places)}

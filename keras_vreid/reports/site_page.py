"""One self-contained page for a site: its cameras, travel times, counts and vehicles."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from keras_vreid.data.clocks import show_time, spell_time
from keras_vreid.data.sightings import Sightings
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.routes import Route
from keras_vreid.reports.pages import render, thumbnail
from keras_vreid.reports.travel import camera_map, duration
from keras_vreid.threads import in_order
from keras_vreid.traffic.journeys import routes_of
from keras_vreid.traffic.linking import Linking
from keras_vreid.traffic.tables import SiteTables
from keras_vreid.traffic.travel_times import Row

# Keeps the page light enough for a browser. The CSV files are never cut.
MAX_PICTURES, MAX_TABLE_ROWS = 50_000, 300
_PICTURES_A_BLOCK, _ALL_PIXELS = 256, 10_000**2
_MOST_MAPPED_CAMERAS = 300
_WIDTH, _HEIGHT, _MARGIN = 640, 420, 44


def site_page(
    sightings: Sightings, linking: Linking, tables: SiteTables, names: list[str], title: str
) -> bytes:
    """Returns the page's HTML. Its script draws one screen of vehicles at a time."""
    tracks, routes = linking.tracks, routes_of(linking)
    cameras = [row["camera"] for row in tables.counts]
    number_of = {name: number for number, name in enumerate(cameras)}
    in_page_order = np.concatenate(routes)
    files = [sightings.file(row) for row in _middle_rows(linking)[in_page_order[:MAX_PICTURES]]]
    side = int(np.clip((_ALL_PIXELS / len(files)) ** 0.5, 48, 128))
    pictures = list(in_order(partial(thumbnail, side=side, quality=75), files))
    confidence = np.nan_to_num(100 * linking.confidence, nan=-1).astype(int).tolist()
    times = [
        "" if seconds != seconds else show_time(spell_time(seconds, sightings.clock, offset))
        for seconds, offset in zip(tracks.times.tolist(), linking.utc_offsets.tolist(), strict=True)
    ]
    vehicles = [
        [name, [[number_of[tracks.cameras[t]], times[t], confidence[t]] for t in route.tolist()]]
        for name, route in zip(names, routes, strict=True)
    ]
    legs = sorted(tables.travel_times, key=lambda row: -row["trips"])
    hours = defaultdict(list)
    for row in tables.travel_times_by_hour:
        hours[row["origin"], row["destination"]].append(row)
    return render(
        "site.html",
        title=title,
        sightings=len(sightings),
        linking=linking,
        matched=sum(len(route) > 1 for route in routes),
        graph=_graph(cameras, legs),
        counts=tables.counts,
        legs=legs,
        hours=hours,
        journeys=sorted(tables.origin_destination, key=lambda row: -row["journeys"]),
        most_rows=MAX_TABLE_ROWS,
        duration=duration,
        data={"cameras": cameras, "vehicles": vehicles, "block": _PICTURES_A_BLOCK},
        blocks=[
            " ".join(pictures[start : start + _PICTURES_A_BLOCK])
            for start in range(0, len(pictures), _PICTURES_A_BLOCK)
        ],
    )


def _middle_rows(linking: Linking) -> Rows:
    sizes = np.bincount(linking.tracks.of_row)
    return np.argsort(linking.tracks.of_row, kind="stable")[np.cumsum(sizes) - (sizes + 1) // 2]


def _graph(cameras: list[str], legs: list[Row]) -> dict[str, Any] | None:
    """Returns the cameras' places, and a line for each pair's busier direction."""
    busier: dict[frozenset[str], Route] = {}
    for row in legs:
        if row["median_seconds"] is not None:
            ends = row["origin"], row["destination"]
            busier.setdefault(
                frozenset(ends), Route(*ends, row["trips"], max(0, row["median_seconds"]))
            )
    if not busier or len(cameras) > _MOST_MAPPED_CAMERAS:
        return None
    routes, place = camera_map(cameras, list(busier.values()))
    points = np.array(list(place.values()))
    room = np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN
    scale = (room / np.maximum(np.ptp(points, axis=0), 1e-9)).min()
    points = (points - (points.min(axis=0) + points.max(axis=0)) / 2) * scale + room / 2 + _MARGIN
    places = dict(zip(cameras, points.round(1).tolist(), strict=True))
    return {"size": (_WIDTH, _HEIGHT), "places": places, "routes": routes}

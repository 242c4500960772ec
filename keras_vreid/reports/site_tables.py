"""Words a site's tables for its page."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from markupsafe import Markup, escape

from keras_vreid.data.clocks import show_time
from keras_vreid.reports.camera_map import duration
from keras_vreid.traffic.tables import SiteTables
from keras_vreid.traffic.travel_times import Row

_MOST_CAMERAS_IN_MATRIX = 12


class PageTable(NamedTuple):
    """A table as the page shows it.

    Attributes:
        title, note: What stands above it.
        headers: Its columns. The first `names` of them hold names, and the rest figures.
        rows: Each row's cells as HTML. A template's loop would be too slow for a large site.
    """

    title: str
    note: str
    headers: list[str]
    names: int
    rows: list[Markup]


def page_tables(tables: SiteTables) -> dict[str, PageTable]:
    """Returns the tables that have any row, by their ids in the page."""
    cell = cache(lambda text: f"<td>{escape(text)}</td>")

    def table(title: str, note: str, headers: str, names: int, rows: Iterable[list]) -> PageTable:
        cells = [Markup("".join(map(cell, map(str, row)))) for row in rows]
        return PageTable(title, note, headers.split(", "), names, cells)

    routes = busiest(tables.travel_times, "trips")
    times = "trips, median, 95% interval, middle 80% of trips"
    times += ", km/h" if routes and "median_kmh" in routes[0] else ""
    matrix = tables.origin_destination_matrix
    matrix = matrix if len(matrix) <= _MOST_CAMERAS_IN_MATRIX else []
    made = {
        "legs": table(
            "Travel times",
            "The match rate is the share of passes at the first camera that were next seen at "
            "the second. The interval says how sure the median is.",
            f"from, to, match rate, {times}",
            2,
            ([*_ends(row), f"{row['match_rate']:.0%}", *_times(row)] for row in routes),
        ),
        "counts": table(
            "Counts",
            "A pass is one visit to a camera, even if its track was split.",
            "camera, tracks, passes, vehicles",
            1,
            ([r["camera"], r["tracks"], r["passes"], r["vehicles"]] for r in tables.counts),
        ),
        "ends": table(
            "Origins and destinations",
            "Journeys past two cameras or more.",
            "first camera, last camera, journeys",
            2,
            ([*_ends(r), r["journeys"]] for r in busiest(tables.origin_destination, "journeys")),
        ),
        "matrix": table(
            "Origin-destination matrix",
            "Journeys from each row's camera to the camera with each column's number.",
            ", ".join(["from", *(f"to {n + 1}" for n in range(len(matrix)))]),
            1,
            (
                [f"{number}. {name}", *counts]
                for number, (name, *counts) in enumerate((row.values() for row in matrix), 1)
            ),
        ),
        "shared": table(
            "Vehicles seen by both cameras",
            "The match rate is their share of the quieter camera's vehicles.",
            "camera, other camera, vehicles, match rate",
            2,
            (
                [r["camera_a"], r["camera_b"], r["vehicles"], f"{r['match_rate']:.0%}"]
                for r in busiest(tables.camera_pairs, "vehicles")
            ),
        ),
        "hours": table(
            "Travel times by hour",
            "By the hour in which a trip starts, for the hours that have a median.",
            f"from, to, hour, {times}",
            2,
            (
                [*_ends(row), f"{row['hour']:02d}:00", *_times(row)]
                for row in published(tables.travel_times_by_hour)
            ),
        ),
        "stays": table(
            "Stays",
            "Visits to a car park.",
            "vehicle, entrance, exit, arrival, departure, stay, probability",
            3,
            (
                [
                    *(row["vehicle"], row["entrance"], row["exit"]),
                    *(show_time(row["arrival"]), show_time(row["departure"])),
                    *(duration(row["seconds"]), f"{row['confidence']:.0%}"),
                ]
                for row in tables.stays
            ),
        ),
    }
    return {name: each for name, each in made.items() if each.rows}


def busiest(rows: list[Row], column: str) -> list[Row]:
    """Returns the rows with the largest of that column first."""
    return sorted(rows, key=lambda row: -row[column])


def published(rows: list[Row]) -> list[Row]:
    """Returns the rows of travel times that have a median."""
    return [row for row in rows if row["median_seconds"] is not None]


def _ends(row: Row) -> list[str]:
    return [row["origin"], row["destination"]]


def _times(row: Row) -> list[str]:
    def span(low: str, high: str) -> str:
        start, end = (duration(row[f"{x}_seconds"], row["median_seconds"]) for x in (low, high))
        return f"{start.split()[0]} to {end}"

    speed = [f"{row['median_kmh']:.0f}" if row["median_kmh"] else ""] if "median_kmh" in row else []
    if row["median_seconds"] is None:
        return [row["trips"], row["evidence"], "", "", *speed]
    median = duration(row["median_seconds"])
    return [row["trips"], median, span("median_low", "median_high"), span("p10", "p90"), *speed]

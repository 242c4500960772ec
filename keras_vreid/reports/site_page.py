"""One self-contained page for a site: its counts and travel times, and a review of its matches."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_vreid.data.labels import Labels, label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.text import FORMULA
from keras_vreid.matching.neighbours import Rows
from keras_vreid.reports.camera_map import (
    FONT_SIZE,
    LINE_HEIGHT,
    RADIUS,
    CameraMap,
    Flow,
    camera_map,
    duration,
)
from keras_vreid.reports.pages import render, thumbnail
from keras_vreid.reports.site_review import Offer, offer_for_review
from keras_vreid.reports.site_tables import busiest, page_tables, published
from keras_vreid.threads import in_order
from keras_vreid.traffic.decisions import Decision
from keras_vreid.traffic.journeys import find_journeys
from keras_vreid.traffic.linking import Linking
from keras_vreid.traffic.tables import SiteTables

# Keeps the page light enough for a browser. It can open the other crops from their folder.
MAX_PICTURES, LARGE_PICTURES = 20_000, 2000
_LARGE_SIDE, _SMALL_PICTURES_PIXELS, _PICTURES_A_BLOCK = 256, 9000**2, 256
_MOST_MAPPED_CAMERAS = 300
# Longer tables fold on screen, behind a button that says so. Every row is printed.
ROWS_UNFOLDED = 50


def site_page(
    sightings: Sightings,
    linking: Linking,
    tables: SiteTables,
    names: Sequence[str] | Labels,
    title: str,
    decisions: Sequence[Decision] = (),
    known: Labels | None = None,
) -> bytes:
    """Returns the HTML of a linked site's page, which needs no server and no other file.

    Args:
        sightings: The rows that were linked.
        linking: What `link_sightings` made of them.
        tables: What `site_tables` made of both.
        names: Each vehicle's name.
        title: The page's heading.
        decisions: Those that this linking obeyed. The page saves them again with any new ones.
        known: Each row's known vehicle, or "". The page refuses decisions that contradict them.
    """
    cameras, rows = [row["camera"] for row in tables.counts], _middle_rows(linking)
    identity = _identity(sightings, decisions)
    offer = offer_for_review(linking, int(identity, 16))
    data = {
        "identity": identity,
        "cameras": cameras,
        "vehicles": list(names),
        "formula": FORMULA.pattern,
        "block": _PICTURES_A_BLOCK,
        "decisions": [{"a": d.a, "b": d.b, "decision": d.decision} for d in decisions],
        "decidedTracks": _decided_tracks(sightings, linking, decisions),
        "tracks": _tracks(sightings, linking, cameras, rows, known),
        **_pairs(linking, offer),
        **_times(sightings, linking, tables, cameras),
    }
    return render(
        "site.html",
        title=title,
        crops=len(sightings),
        linking=linking,
        matched=int((np.bincount(linking.of_track) > 1).sum()),
        cameras=cameras,
        map=_map(cameras, tables),
        sizes={"font": FONT_SIZE, "line": LINE_HEIGHT, "radius": RADIUS},
        duration=duration,
        tables=page_tables(tables),
        unfolded=ROWS_UNFOLDED,
        data=data,
        blocks=_picture_blocks(sightings, rows, offer.tracks),
    )


def _middle_rows(linking: Linking) -> Rows:
    sizes = np.bincount(linking.tracks.of_row)
    return np.argsort(linking.tracks.of_row, kind="stable")[np.cumsum(sizes) - (sizes + 1) // 2]


def _identity(sightings: Sightings, decisions: Sequence[Decision]) -> str:
    """Names this site in a browser's storage, which all local pages may share."""
    labels = [sightings.columns()[name].tolist() for name in ("path", "camera")]
    text = ascii([str(sightings.root), labels, [decision[:3] for decision in decisions]])
    return hashlib.sha256(text.encode() + sightings.times.seconds.tobytes()).hexdigest()[:24]


def _decided_tracks(
    sightings: Sightings, linking: Linking, decisions: Sequence[Decision]
) -> list[tuple[str, int]]:
    """A decision may name any crop of a track, and the page lists only one."""
    named = {path for decision in decisions for path in decision[:2] if path}
    rows = zip(_naming_paths(sightings).tolist(), linking.tracks.of_row.tolist(), strict=True)
    return [(path, track) for path, track in rows if path in named]


def _naming_paths(sightings: Sightings) -> Labels:
    """Two folders of one gallery may both have a 0.jpg. Only their whole paths tell them apart."""
    if sightings.listed_as is None:
        return sightings.path
    codes = label_codes(sightings.listed_as) + 1
    return np.where(np.bincount(codes)[codes] > 1, sightings.path, sightings.listed_as)


def _tracks(
    sightings: Sightings, linking: Linking, cameras: list[str], rows: Rows, known: Labels | None
) -> dict[str, Any]:
    columns = {
        "path": _naming_paths(sightings)[rows].tolist(),
        "camera": _numbered(cameras, linking.tracks.cameras),
        "vehicle": linking.of_track.tolist(),
    }
    if column := next((name for name in sightings.extra if name.lower() == "class"), None):
        columns["kind"] = sightings.extra[column][rows].tolist()
    if known is not None:
        codes = np.full(len(rows), -1)
        np.maximum.at(codes, linking.tracks.of_row, label_codes(known))
        columns["known"] = codes.tolist()
    return columns


def _pairs(linking: Linking, offer: Offer) -> dict[str, Any]:
    first, second, probability = (column[offer.pairs] for column in linking.pairs[:3])
    columns = {"a": first, "b": second, "percent": np.rint(100 * probability)}
    columns["isLinked"] = linking.is_linked[offer.pairs]
    return {
        "pairs": {name: column.astype(int).tolist() for name, column in columns.items()},
        "doubtful": offer.doubtful,
        "audit": offer.audit.tolist(),
    }


def _times(
    sightings: Sightings, linking: Linking, tables: SiteTables, cameras: list[str]
) -> dict[str, Any]:
    """Times go as whole tenths of a second from the first, which are short to write."""
    if not linking.is_timed:
        return {"times": None, "routes": []}
    tenths = np.floor(10 * linking.tracks.times + 1e-4).astype(np.int64)
    number = {name: place for place, name in enumerate(cameras)}
    medians = "median_seconds", "median_low_seconds", "median_high_seconds"
    routes: dict[tuple[str, str], dict[str, Any]] = {
        (row["origin"], row["destination"]): {
            "ends": [number[row["origin"]], number[row["destination"]]],
            "median": [row[name] for name in medians],
            "hours": [],
        }
        for row in busiest(tables.travel_times, "trips")
    }
    for row in published(tables.travel_times_by_hour):
        hour = [row["hour"], *(row[name] for name in medians)]
        routes[row["origin"], row["destination"]]["hours"].append(hour)
    journeys = find_journeys(linking)
    times = {
        "clock": sightings.clock,
        "start": int(tenths[0]),
        "tenths": (tenths - tenths[0]).tolist(),
        "offsets": linking.utc_offsets.astype(int).tolist() if linking.utc_offsets.any() else [],
        "period": 60 * tables.counts_over_time[0]["minutes"],
        "passes": journeys.passes.tolist(),
        "trips": journeys.trips.tolist(),
    }
    return {"times": times, "routes": list(routes.values())}


def _numbered(names: list[str], labels: Labels) -> list[int]:
    number = {name: place for place, name in enumerate(names)}
    return [number[label] for label in labels.tolist()]


def _map(cameras: list[str], tables: SiteTables) -> CameraMap | None:
    flows = [
        Flow(row["origin"], row["destination"], row["trips"], row["median_seconds"])
        for row in published(tables.travel_times)
    ]
    return camera_map(cameras, flows) if flows and len(cameras) <= _MOST_MAPPED_CAMERAS else None


def _picture_blocks(sightings: Sightings, rows: Rows, by_need: Rows) -> list[str]:
    """Returns the tracks' pictures in blocks, so that the page splits only those that it shows."""
    pictured, sides = by_need[:MAX_PICTURES], np.zeros(len(rows), int)
    sides[pictured] = min(_LARGE_SIDE, max(48, (_SMALL_PICTURES_PIXELS / len(pictured)) ** 0.5))
    sides[pictured[:LARGE_PICTURES]] = _LARGE_SIDE
    wanted = list(zip(rows.tolist(), sides.tolist(), strict=True))

    def block(start: int) -> str:
        return " ".join(
            thumbnail(sightings.file(row), side, quality=75) if side else ""
            for row, side in wanted[start : start + _PICTURES_A_BLOCK]
        )

    return list(in_order(block, range(0, len(rows), _PICTURES_A_BLOCK)))

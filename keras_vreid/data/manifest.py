"""Says which of a table's columns is the path, the vehicle, the time and so on."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from keras_vreid.data.labels import as_labels
from keras_vreid.data.table import Headers, Table, plain_header
from keras_vreid.errors import InputError, require_choice, suggest

SPLITS = ("train", "val", "query", "gallery")
SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "probe": "query",
    "test": "gallery",
}
HEADERS: Headers = {
    "path": "path image filename file img imagepath imgpath filepath imagename imagefile crop",
    "vehicle": "vehicle vehicleid pid vid identity carid",
    "camera": "camera cam cameraid camid cameraname",
    "time": "time timestamp datetime ts seconds",
    "date": "date day",
    "track": "track trackid tracklet trackletid trackerid",
    "split": "split",
    "mask": "mask maskpath maskfile",
}
_CLASS_NAMES = (
    "auto bicycle bike bus car coach hatchback hgv lgv lorry minivan motorbike motorcycle "
    "pedestrian person pickup scooter sedan suv taxi trailer truck van vehicle"
)
VEHICLE_CLASSES = frozenset(_CLASS_NAMES.split())

_COCO_VEHICLES = {"2", "3", "5", "7"}
_DETECTOR_HEADERS = {"frame", "frameid", "conf", "confidence", "score", "x1", "xmin", "bbox"}
# What may follow a time column's name, as in `timestamp_ms` or `Time (UTC)`.
_TIME_SUFFIXES = {
    "s": "s sec secs seconds",
    "ms": "ms msec millis milliseconds",
    "us": "us µs μs usec micros microseconds",
    "ns": "ns nsec nanos nanoseconds",
    "min": "min mins minutes",
    "h": "h hr hours",
    "utc": "utc gmt",
}
_SUFFIX_OF_HEADER = {
    name + spelling: suffix
    for name in HEADERS["time"].split()
    for suffix, spellings in _TIME_SUFFIXES.items()
    for spelling in spellings.split()
}

Names = Mapping[str, str | None]


class Roles(NamedTuple):
    """The header of each known column, and the unit or zone that the time's header states."""

    headers: dict[str, str]
    time_unit: str | None
    time_zone: str | None


def headers_with(named: Names) -> Headers:
    """Adds the user's own names to `HEADERS`, so that the header's line is found by them too."""
    return {name: f"{ours} {plain_header(named.get(name) or '')}" for name, ours in HEADERS.items()}


def find_roles(table: Table, named: Names) -> Roles:
    """`named` gives the header of any known column, or None to leave that column unread."""
    headers = {}
    for name, header in named.items():
        require_choice("columns", name, HEADERS)
        if header:
            found = header if header in table.columns else table.find(plain_header(header), "")
            if not found:
                raise table.missing(header, suggest(header, table.columns))
            headers[name] = found
    rest = Table(
        {h: c for h, c in table.columns.items() if h not in headers.values()}, table.source
    )
    for name, others in HEADERS.items():
        if name == "time":
            others = " ".join([others, *_SUFFIX_OF_HEADER])
        try:
            found = None if name in named else rest.find(name, others)
        except InputError as error:
            raise InputError(f"{error} Or pass --column {name}=NAME.") from error
        if found:
            headers[name] = found
    if "path" not in headers:
        raise table.missing("path", "Say which column holds the images with --column path=NAME.")
    for name, find in (("vehicle", _vehicle_by_content), ("split", _split_by_content)):
        if name not in headers and name not in named and (found := find(rest)):
            headers[name] = found
    if "time" not in headers and "time" not in named and _has_times(table, headers.get("date")):
        headers["time"] = headers.pop("date")
    # Here "(s)" counts, as it says that the numbers are no spreadsheet's days.
    suffix = _SUFFIX_OF_HEADER.get(re.sub(r"[\W_]", "", headers.get("time", "").lower()))
    return Roles(headers, *((None, "UTC") if suffix == "utc" else (suffix, None)))


def _has_times(table: Table, header: str | None) -> bool:
    texts = as_labels([] if header is None else table.columns[header])
    return any(re.search(r"\d:\d\d(?<!00:00)", text) for text in texts)


def _vehicle_by_content(table: Table) -> str | None:
    """`label` may be a detector's class, and `id` a row's or a track's number."""
    if _DETECTOR_HEADERS.intersection(map(plain_header, table.columns)):
        return None
    for name in ("label", "id"):
        if header := table.find(name, ""):
            labels = [text.lower() for text in as_labels(table.columns[header]) if text]
            distinct = set(labels)
            are_classes = distinct <= _COCO_VEHICLES or bool(distinct & VEHICLE_CLASSES)
            if not are_classes and (name == "label" or len(distinct) < len(labels)):
                return header
    return None


def _split_by_content(table: Table) -> str | None:
    """`subset` may be free text, such as a site's name."""
    header = table.find("subset", "")
    cells = set(as_labels(table.columns[header])) if header else set()
    return header if any(cell.lower() in SPLIT_NAMES for cell in cells) else None

"""Reads a table of the road distances between cameras."""

import re
from pathlib import Path

from keras_vreid.data.labels import tidy_label
from keras_vreid.data.table import read_table
from keras_vreid.errors import InputError

Distances = dict[tuple[str, str], float]

_HEADERS = {
    "from": "from origin cameraa camera1 fromcamera",
    "to": "to destination camerab camera2 tocamera",
    "metres": "metres meters m distance distancem distancemetres distancemeters length lengthm",
}


def read_distances(file: Path) -> Distances:
    """Returns metres by (from, to)."""
    cells, rows = read_table(file, _HEADERS, required=3)
    distances: Distances = {}
    for row, origin, destination, text in zip(rows, *cells.values(), strict=True):
        digits = re.sub(r"[\s']|m$", "", text)
        if grouped := re.fullmatch(r"\d{1,3}([.,])\d{3}(?!\1)[.,]\d+", digits):
            digits = digits.replace(grouped[1], "")
        if not re.fullmatch(r"\d+([.,]\d+)?", digits) or re.fullmatch(
            r"[1-9]\d{0,2}[.,]\d{3}", digits
        ):
            raise InputError(
                f'{file}, row {row}: "{text}" is not plainly a number of metres. Write it like '
                "1250 or 1250.5, with no thousands mark."
            )
        pair = tidy_label(origin), tidy_label(destination)
        metres = float(digits.replace(",", "."))
        if distances.setdefault(pair, metres) != metres:
            raise InputError(f"{file}, row {row}: {origin} to {destination} has two distances.")
    return distances


def both_ways(distances: Distances) -> Distances:
    """A distance holds in the other direction too, unless that has its own."""
    return {(b, a): metres for (a, b), metres in distances.items()} | dict(distances)

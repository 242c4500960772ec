"""Which gallery rows are a query's matches, and which count neither way."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.matching.neighbours import Rows, ranges

RowPairs = tuple[Rows, Rows]


@dataclass(frozen=True)
class Truth:
    """Labels as codes that queries and gallery share, with -1 for unknown."""

    vehicle: Rows
    camera: Rows
    track: Rows
    image: Rows

    @classmethod
    def of(cls, sightings: Sightings) -> "Truth":
        unknown = np.full(len(sightings), -1)
        ignore_cameras = sightings.protocol == "within-camera"
        return cls(
            vehicle=label_codes(sightings.require_vehicles("scoring")),
            camera=unknown
            if sightings.camera is None or ignore_cameras
            else label_codes(sightings.camera),
            track=sightings.track_codes(),
            image=label_codes(os.path.normpath(sightings.file(i)) for i in range(len(sightings))),
        )

    def __len__(self) -> int:
        return len(self.vehicle)

    def __getitem__(self, rows: Any) -> "Truth":
        return Truth(self.vehicle[rows], self.camera[rows], self.track[rows], self.image[rows])


class Judge:
    """Holds a gallery's labels, sorted for look-up."""

    def __init__(self, gallery: Truth) -> None:
        self._gallery = gallery
        self._sorted = {}
        for name in ("vehicle", "track", "image"):
            order = np.argsort(codes := getattr(gallery, name), kind="stable")
            self._sorted[name] = order, codes[order]

    def matches_and_junk(self, queries: Truth) -> tuple[RowPairs, RowPairs]:
        """Returns two lists of (query, gallery row), the first in order of query."""
        query, row = self._sharing("vehicle", queries)
        is_junk = np.zeros(len(query), dtype=bool)
        for name in ("camera", "track", "image"):
            if (codes := getattr(queries, name)).max(initial=-1) >= 0:
                is_junk |= (codes[query] == getattr(self._gallery, name)[row]) & (codes[query] >= 0)
        # A track's rows of another known vehicle are a reused id, and stay as negatives.
        track = np.stack(self._sharing("track", queries))
        junk = [
            np.stack([query[is_junk], row[is_junk]]),
            track[:, self._gallery.vehicle[track[1]] < 0],
            np.stack(self._sharing("image", queries)),
        ]
        junk_query, junk_row = np.concatenate(junk, axis=1)
        return (query[~is_junk], row[~is_junk]), (junk_query, junk_row)

    def _sharing(self, name: str, queries: Truth) -> RowPairs:
        (order, known), codes = self._sorted[name], getattr(queries, name)
        starts = known.searchsorted(codes)
        lengths = (known.searchsorted(codes, "right") - starts) * (codes >= 0)
        return np.repeat(np.arange(len(codes)), lengths), order[ranges(starts, lengths)]

"""mAP, CMC and mINP."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.data.sightings import label_codes
from keras_vreid.errors import InputError

Codes = NDArray[np.int64]

AP_DEFINITION = "mean precision at each match"
_CMC_RANKS = 50
_NO_ROWS = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Scores:
    """How well queries found their vehicles. Every score is a fraction.

    Attributes:
        mAP: Mean average precision.
        cmc: `cmc[k - 1]` is the share of queries with a match in their first k, up to 50.
        mINP: Mean of matches / rank of the last match.
        queries: How many queries were scored.
        skipped: How many had no match in the gallery.
        protocol: What was ranked against what.
        average_precisions: The AP of each scored query.
    """

    mAP: float
    cmc: NDArray[np.float64] = field(repr=False)
    mINP: float
    queries: int
    skipped: int
    protocol: str
    average_precisions: NDArray[np.float64] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the scores as `vreid evaluate --json` prints them."""
        return {
            "mAP": self.mAP,
            **{f"rank{k}": float(self.cmc[k - 1]) for k in (1, 5, 10)},
            "mINP": self.mINP,
            "queries": self.queries,
            "skipped": self.skipped,
            "protocol": self.protocol,
            "ap_definition": AP_DEFINITION,
        }


@dataclass(frozen=True)
class Truth:
    """Labels as codes shared by queries and gallery, with -1 for unknown."""

    vehicle: Codes
    camera: Codes
    track: Codes
    image: Codes

    def __getitem__(self, rows: Any) -> "Truth":
        return Truth(self.vehicle[rows], self.camera[rows], self.track[rows], self.image[rows])


def evaluate(
    distances: ArrayLike,
    query_vehicles: ArrayLike,
    gallery_vehicles: ArrayLike,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
) -> Scores:
    """Scores a (queries, gallery) matrix of distances, in which lower is closer.

    With cameras, gallery images of the query's vehicle from the query's camera are left out.
    A query with no match is skipped and counted. A tie never favours the true match.

    Example:
        >>> evaluate([[0.1, 0.2, 0.3]], ["a"], ["b", "a", "c"]).mAP
        0.5
    """
    matrix = np.asarray(distances)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
        raise InputError(
            "`distances` must be numbers of shape (queries, gallery). "
            f"Received {matrix.dtype} of shape {matrix.shape}."
        )
    if matrix.size and np.isnan(matrix.min()):
        raise InputError(f"`distances` holds NaN, in row {np.isnan(matrix).any(axis=1).argmax()}.")
    if (query_cameras is None) != (gallery_cameras is None):
        raise InputError("Give both `query_cameras` and `gallery_cameras`, or neither.")

    def codes(name: str, of_queries: ArrayLike, of_gallery: ArrayLike) -> Codes:
        sides = [np.asarray(of_queries, dtype=object), np.asarray(of_gallery, dtype=object)]
        for side, labels, count in zip(("query", "gallery"), sides, matrix.shape, strict=True):
            if labels.shape != (count,):
                raise InputError(
                    f"`{side}_{name}` must have {count} labels, as `distances` has shape "
                    f"{matrix.shape}. Received shape {labels.shape}."
                )
        return label_codes(np.concatenate(sides))

    unknown = np.full(sum(matrix.shape), -1)
    cameras, protocol = unknown, "given queries and gallery"
    if query_cameras is not None and gallery_cameras is not None:
        cameras = codes("cameras", query_cameras, gallery_cameras)
        protocol += "; same-camera matches left out"
    truth = Truth(codes("vehicles", query_vehicles, gallery_vehicles), cameras, unknown, unknown)
    return score_rows(matrix, truth[: len(matrix)], truth[len(matrix) :], protocol)


def score_rows(
    rows: Iterable[NDArray[Any]], queries: Truth, gallery: Truth, protocol: str
) -> Scores:
    """Scores one row of distances per query."""
    judge = Judge(gallery)
    precisions, first_ranks, penalties = [], [], []
    for query, row in enumerate(rows):
        matches, junk = judge.matches_and_junk(queries[query])
        if not len(matches):
            continue
        # Only images as close as the last match affect the ranks, so only those are sorted.
        targets = np.sort(row[matches])
        is_rival = row <= targets[-1]
        is_rival[matches] = is_rival[junk] = False
        found = np.arange(1, len(targets) + 1)
        ranks = found + np.searchsorted(np.sort(row[is_rival]), targets, side="right")
        precisions.append((found / ranks).mean())
        first_ranks.append(ranks[0])
        penalties.append(len(ranks) / ranks[-1])
    if not precisions:
        raise InputError(
            "No query has a match in the gallery. Scoring needs a vehicle with two images, "
            "from different cameras where cameras are given."
        )
    return Scores(
        mAP=float(np.mean(precisions)),
        cmc=(np.array(first_ranks)[:, None] <= np.arange(1, _CMC_RANKS + 1)).mean(axis=0),
        mINP=float(np.mean(penalties)),
        queries=len(precisions),
        skipped=len(queries.vehicle) - len(precisions),
        protocol=protocol,
        average_precisions=np.array(precisions),
    )


class Judge:
    """Says which gallery rows are a query's matches, and which count neither way."""

    def __init__(self, gallery: Truth) -> None:
        self._gallery = gallery
        self._of_vehicle = rows_by_code(gallery.vehicle)
        self._of_track = rows_by_code(gallery.track)
        self._of_image = rows_by_code(gallery.image)

    def matches_and_junk(self, query: Truth) -> tuple[Codes, Codes]:
        """Takes one query's labels, and returns gallery rows."""
        rows = self._of_vehicle.get(int(query.vehicle), _NO_ROWS)
        is_junk = np.zeros(len(rows), dtype=bool)
        for name in ("camera", "track", "image"):
            if (code := getattr(query, name)) >= 0:
                is_junk |= getattr(self._gallery, name)[rows] == code
        # A track's rows of another known vehicle are a reused id, and stay as rivals.
        own_track = self._of_track.get(int(query.track), _NO_ROWS)
        unlabelled = own_track[self._gallery.vehicle[own_track] < 0]
        own_image = self._of_image.get(int(query.image), _NO_ROWS)
        return rows[~is_junk], np.concatenate([rows[is_junk], unlabelled, own_image])


def rows_by_code(codes: Codes) -> dict[int, Codes]:
    """Groups row numbers by label code, leaving out the unknown."""
    groups = defaultdict(list)
    for row, code in enumerate(codes.tolist()):
        if code >= 0:
            groups[code].append(row)
    return {code: np.array(rows) for code, rows in groups.items()}

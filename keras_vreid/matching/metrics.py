"""From distances and labels to scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.data.labels import label_codes
from keras_vreid.errors import InputError, require_choice
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.scores import AP_DEFINITIONS, ApDefinition, Outcomes, Scores
from keras_vreid.matching.truth import Judge, Truth
from keras_vreid.threads import in_order

_CHUNK_VALUES = 1_500_000


def evaluate(
    distances: ArrayLike,
    query_vehicles: ArrayLike,
    gallery_vehicles: ArrayLike,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    *,
    ap: ApDefinition = "mean",
) -> Scores:
    """Scores a (queries, gallery) matrix of distances, in which lower is closer.

    With cameras, gallery images of the query's vehicle from the query's camera are left out.
    A query with no match is skipped and counted. A tie never favours the true match.

    Args:
        distances: A row for each query, and a column for each gallery image.
        query_vehicles: Each query's identity.
        gallery_vehicles: Each gallery image's identity.
        query_cameras: Each query's camera, if known.
        gallery_cameras: Each gallery image's camera, if known.
        ap: "mean" precision at each match, or VeRi's official "trapezoid".

    Returns:
        mAP, the CMC curve and mINP.

    Example:
        >>> evaluate([[0.1, 0.2, 0.3]], ["a"], ["b", "a", "c"]).mAP
        0.5
        >>> evaluate([[0.1, 0.2, 0.3]], ["a"], ["b", "a", "c"], ap="trapezoid").mAP
        0.25
    """
    matrix = np.asarray(distances)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
        raise InputError(
            "`distances` must be numbers of shape (queries, gallery). "
            f"Received {matrix.dtype} of shape {matrix.shape}."
        )
    if (query_cameras is None) != (gallery_cameras is None):
        raise InputError("Give both `query_cameras` and `gallery_cameras`, or neither.")

    def codes(name: str, of_queries: ArrayLike, of_gallery: ArrayLike) -> Rows:
        sides = [np.asarray(of_queries), np.asarray(of_gallery)]
        for side, labels, count in zip(("query", "gallery"), sides, matrix.shape, strict=True):
            if labels.shape != (count,):
                raise InputError(
                    f"`{side}_{name}` must have {count} labels, as `distances` has shape "
                    f"{matrix.shape}. Received shape {labels.shape}."
                )
        labels = np.concatenate(sides)
        is_whole = labels.dtype.kind in "iu"
        return np.unique(labels, return_inverse=True)[1] if is_whole else label_codes(labels)

    unknown = np.full(sum(matrix.shape), -1)
    cameras, protocol = unknown, "given queries and gallery"
    if query_cameras is not None and gallery_cameras is not None:
        cameras = codes("cameras", query_cameras, gallery_cameras)
        protocol += "; same-camera matches left out"
    truth = Truth(codes("vehicles", query_vehicles, gallery_vehicles), cameras, unknown, unknown)
    scorer = Scorer(truth[: len(matrix)], truth[len(matrix) :], ap)
    scorer.add(matrix)
    return scores_of([scorer], protocol)


class Scorer:
    """Takes blocks of distances, a row for each query in turn, and keeps how each query did."""

    def __init__(self, queries: Truth, gallery: Truth, ap: ApDefinition) -> None:
        require_choice("ap", ap, AP_DEFINITIONS)
        self.queries, self.ap = queries, ap
        self.parts: list[Outcomes] = []
        self._judge, self._done = Judge(gallery), 0

    def add(self, block: NDArray[Any]) -> None:
        step = max(1, _CHUNK_VALUES // max(1, block.shape[1]))
        starts = range(0, len(block) if block.size else 0, step)

        def chunk(start: int) -> Outcomes:
            return self._score(block[start : start + step], self._done + start)

        self.parts += in_order(chunk, starts) if len(starts) > 1 else map(chunk, starts)
        self._done += len(block)

    def _score(self, block: NDArray[Any], start: int) -> Outcomes:
        queries = self.queries[start : start + len(block)]
        (query, match), junk = self._judge.matches_and_junk(queries)
        if np.isnan(lowest := block.min()):
            row = start + np.isnan(block).any(axis=1).argmax()
            raise InputError(f"`distances` holds NaN, in row {row}.")
        counts = np.bincount(query, minlength=len(block))
        scored = np.flatnonzero(counts)
        counts = counts[scored]
        ends = np.cumsum(counts)
        targets = block[query, match]
        targets = targets[np.lexsort((targets, query))]

        # A rank depends only on the negatives that are no further than the query's last match.
        furthest = np.full(len(block), lowest)
        furthest[scored] = targets[ends - 1]
        is_near = np.less_equal(block, furthest[:, None], order="C")
        is_near[query, match] = is_near[junk] = False
        places = np.flatnonzero(is_near)
        negatives = block.take(places)
        bounds = places.searchsorted(np.stack([scored, scored + 1], axis=1) * block.shape[1])
        ahead = np.empty(len(targets), dtype=np.int64)
        for (low, high), first, end in zip(
            bounds.tolist(), (ends - counts).tolist(), ends.tolist(), strict=True
        ):
            (own := negatives[low:high]).sort()
            ahead[first:end] = own.searchsorted(targets[first:end], "right")

        found = np.arange(1, len(targets) + 1) - np.repeat(ends - counts, counts)
        ranks = found + ahead
        precision = found / ranks
        if self.ap == "trapezoid":
            precision = (
                precision + np.where(ranks > 1, (found - 1) / np.maximum(ranks - 1, 1), 1)
            ) / 2
        average = np.bincount(query, precision, len(block))[scored] / counts
        firsts, lasts = ranks[ends - counts], ranks[ends - 1]
        return Outcomes(start + scored, queries.vehicle[scored], average, firsts, counts / lasts)


def scores_of(draws: list[Scorer], protocol: str) -> Scores:
    """Returns the mean scores of one or more draws of a protocol."""
    parts = [part for scorer in draws for part in scorer.parts]
    scored = sum(len(part.query) for part in parts)
    if not scored:
        raise InputError(
            "No query has a match in the gallery. Scoring needs a vehicle with two images, "
            "from different cameras where cameras are given."
        )
    skipped = (sum(len(scorer.queries) for scorer in draws) - scored) // len(draws)
    return Scores(Outcomes.joined(parts), skipped, protocol, draws[0].ap, len(draws))

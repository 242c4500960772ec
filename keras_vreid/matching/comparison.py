"""Compares queries with a gallery by any mix of expansion, re-ranking and fusion, in blocks."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.matching.fusion import (
    Evidence,
    FusionMode,
    SpatioTemporalModel,
    make_tracks,
    require_cameras_and_times,
)
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.reranking import expanded, reranked_blocks
from keras_vreid.matching.similarity import distance_blocks

Metric = Literal["cosine", "euclidean"]
Fusion = bool | FusionMode | SpatioTemporalModel

# Orders the frames of one track, which otherwise share one score.
_FRAME_WEIGHT = 1e-3
_ARRAYS_IN_FUSION = 6

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """How pairs are scored. With the defaults, a score comes from two embeddings alone.

    Attributes:
        metric: "euclidean" compares raw embeddings, as QD-DLF's tables do.
        expand: Averages each query with this many of its best matches first.
        rerank: Applies k-reciprocal re-ranking.
        fuse: Adds spatio-temporal evidence: True, "paper", or a fitted model.
    """

    metric: Metric = "cosine"
    expand: int = 0
    rerank: bool = False
    fuse: Fusion = False

    def __post_init__(self) -> None:
        if self.metric not in ("cosine", "euclidean"):
            raise InputError(f'`metric` must be "cosine" or "euclidean". Received {self.metric!r}.')
        if self.metric == "euclidean" and (self.expand or self.rerank or self.fuse):
            raise InputError("Expansion, re-ranking and fusion work on cosines, not raw distances.")
        if isinstance(self.fuse, str) and self.fuse not in ("default", "paper"):
            raise InputError(f'`fuse` must be True, "paper" or a model. Received {self.fuse!r}.')

    def __str__(self) -> str:
        steps = {
            f"{self.metric} distance": True,
            f"queries expanded by {self.expand}": self.expand,
            "re-ranked": self.rerank,
            f"fused ({self.fusion_mode} mode)": self.fuse,
        }
        return ", ".join(step for step, applied in steps.items() if applied)

    @property
    def fusion_mode(self) -> FusionMode:
        if isinstance(self.fuse, SpatioTemporalModel):
            return self.fuse.mode
        return "paper" if self.fuse == "paper" else "default"

    def check(self, sightings: Sightings, fingerprint: str | None = None) -> None:
        """Refuses data or embeddings that this method cannot use."""
        if not isinstance(self.fuse, SpatioTemporalModel):
            if self.fuse:
                require_cameras_and_times(sightings)
        elif sightings.time is None or sightings.camera is None:
            raise InputError(
                f"{sightings.source} has no times or no cameras, and fusion needs both."
            )
        elif fingerprint and self.fuse.fingerprint not in ("", fingerprint):
            raise InputError(
                f"The spatio-temporal model was fitted on embeddings of {self.fuse.fingerprint}, "
                f"and these are of {fingerprint}. Fit it again."
            )
        else:
            sightings.require_durations()


class Block(NamedTuple):
    """Some queries against the gallery: visual distances and, with fusion, the evidence."""

    distances: Vectors
    evidence: Evidence | None = None
    same_camera: NDArray[np.bool_] | None = None


def compare(
    vectors: Vectors, sightings: Sightings, queries: Rows, gallery: Rows, method: Method
) -> Iterator[Block]:
    """Yields blocks of queries in order. `queries` and `gallery` are rows of both arguments.

    A distance is the negated cosine or, after re-ranking, runs from 0 to 1. With fusion, it is
    always the plain one, and the evidence has the rest.
    """
    method.check(sightings)
    if method.metric == "euclidean":
        yield from map(Block, distance_blocks(vectors, queries, gallery, euclidean=True))
        return
    if method.fuse:
        yield from _fused(unit_vectors(vectors), sightings, queries, gallery, method)
    else:
        yield from map(Block, _visual(unit_vectors(vectors), queries, gallery, method))


def _visual(units: Vectors, queries: Rows, gallery: Rows, method: Method) -> Iterator[Vectors]:
    if method.expand:
        added = expanded(units, queries, gallery, method.expand)
        units, queries = np.concatenate([units, added]), len(units) + np.arange(len(queries))
    if not method.rerank:
        return distance_blocks(units, queries, gallery)
    rows = np.union1d(queries, gallery)
    used = units if len(rows) == len(units) else units[rows]
    return reranked_blocks(used, rows.searchsorted(queries), rows.searchsorted(gallery))


def _fused(
    units: Vectors, sightings: Sightings, queries: Rows, gallery: Rows, method: Method
) -> Iterator[Block]:
    """Works on whole tracks, expansion and re-ranking included, and then spreads over rows."""
    tracks, model = make_tracks(units, sightings, method.fusion_mode), method.fuse
    if not isinstance(model, SpatioTemporalModel):
        model = SpatioTemporalModel.from_tracks(tracks, method.fusion_mode, None)
    if not model.has_evidence:
        logger.info("The times show no pattern of travel between cameras, so they are not used.")
    placed, cameras = model.place(tracks), label_codes(tracks.cameras)
    askers, (asked, of_column) = (
        tracks.of_row[queries],
        np.unique(tracks.of_row[gallery], return_inverse=True),
    )
    del tracks
    targets, start = placed.take(asked), 0
    refined = itertools.chain.from_iterable(_visual(placed.vectors, askers, asked, method))
    for distances in distance_blocks(units, queries, gallery, copies=_ARRAYS_IN_FUSION):
        own, start = askers[start : start + len(distances)], start + len(distances)
        visual, temporal = model.weigh(placed.take(own), targets)
        same_camera = np.where(cameras[own] < 0, -2, cameras[own])[:, None] == cameras[asked]
        if method.expand or method.rerank:
            _reorder(visual, refined, same_camera)
        visual, temporal = visual.take(of_column, axis=1), temporal.take(of_column, axis=1)
        if model.mode == "default":
            visual -= np.float32(_FRAME_WEIGHT) * distances
        yield Block(distances, model.combine(visual, temporal), same_camera.take(of_column, axis=1))


def _reorder(visual: Vectors, distances: Iterator[Vectors], same_camera: NDArray[np.bool_]) -> None:
    """Permutes each row of `visual` in place, so that it ranks the gallery as `distances` does.

    Fusion adds log-odds, and re-ranked distances are not log-odds. So the closest track gets the
    row's highest visual log-odds, the next closest the second highest, and so on.
    """
    for evidence, own, row in zip(visual, same_camera, distances, strict=False):
        for columns in (np.flatnonzero(own), np.flatnonzero(~own)):
            order = np.argsort(row[columns])
            ordered = row[columns[order]]
            # Equal distances get equal evidence, so that no tie is broken by the rows' order.
            places = np.where(np.diff(ordered, prepend=-np.inf) > 0, np.arange(len(order)), 0)
            evidence[columns[order]] = np.sort(evidence[columns])[::-1][
                np.maximum.accumulate(places)
            ]

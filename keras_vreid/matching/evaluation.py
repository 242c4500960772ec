"""Scores embeddings by a protocol, without ever holding the whole distance matrix."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from keras_vreid.data.labels import Labels
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, as_vectors
from keras_vreid.errors import InputError
from keras_vreid.matching.comparison import Block, Fusion, Method, Metric, compare
from keras_vreid.matching.metrics import Scorer, scores_of
from keras_vreid.matching.protocol import choose_protocol
from keras_vreid.matching.scores import ApDefinition, Outcomes, Scores
from keras_vreid.matching.site_fit import fit_site
from keras_vreid.matching.truth import Truth

_RESULT = "result"
_LAST = np.finfo(np.float32).max


def evaluate_embeddings(
    embeddings: ArrayLike,
    sightings: Sightings,
    *,
    metric: Metric = "cosine",
    expand: int = 0,
    rerank: bool = False,
    fuse: Fusion = False,
    ap: ApDefinition = "mean",
    to_tracks: bool = False,
    by_camera: bool = False,
    adapt: bool = False,
    other_cameras: bool = False,
) -> Scores:
    """Scores one embedding per sighting.

    The `query` split is ranked against the `gallery` split. Without them, every image (of the
    `val` split, if there is one) queries all the others. A query's own image and track are
    left out, and so is its vehicle in its own camera.

    Args:
        embeddings: A row for each sighting.
        sightings: The rows, with `vehicle` labels.
        metric: "euclidean" compares raw embeddings, as QD-DLF's tables do.
        expand: Averages each query with this many of its best matches first.
        rerank: Applies k-reciprocal re-ranking.
        fuse: Also uses cameras and times: True, "paper", or a `SpatioTemporalModel`.
            It ranks the query's own camera last, and `steps` in the result separates that gain
            from the gain due to time.
        ap: How average precision is defined: "mean", or VeRi's official "trapezoid".
        to_tracks: Ranks gallery tracks, each by its closest image.
        by_camera: Also scores each gallery camera alone, for each query camera.
        adapt: Applies site fit first, fitted on these rows without their labels.
        other_cameras: Leaves all of the query's own camera out, not only its vehicle there.

    Returns:
        mAP, the CMC curve and mINP.

    Example:
        >>> rows = Sightings(["a.jpg", "b.jpg", "c.jpg"], vehicle=["van", "van", "bus"])
        >>> evaluate_embeddings([[1, 0], [1, 0.1], [0, 1]], rows).mAP
        1.0
    """
    vectors, method = as_vectors(embeddings, len(sightings)), Method(metric, expand, rerank, fuse)
    draws, protocol = choose_protocol(sightings)
    truth = Truth.of(sightings)
    if to_tracks and sightings.track is None:
        raise InputError(f"{sightings.source} has no `track` column to rank tracks by.")
    if by_camera and (sightings.camera is None or len(draws) > 1):
        raise InputError(
            f"Scores by camera need cameras and one gallery. {sightings.source} lacks that."
        )

    if adapt or other_cameras:
        require_several_cameras(sightings)
    if adapt:
        vectors = fit_site(vectors, sightings).apply(vectors)

    scorers, of_camera = defaultdict(list), {}
    for queries, gallery in draws:
        bounds = np.arange(len(gallery))
        if to_tracks:
            gallery, bounds = _by_track(gallery, truth)
        asking, asked = truth[queries], truth[gallery[bounds]]
        if to_tracks:
            asked = replace(asked, image=np.full(len(asked), -1))
        if by_camera and sightings.camera is not None:
            cameras = sightings.camera[gallery[bounds]]
            columns = {
                name: np.flatnonzero(cameras == name) for name in sorted(set(cameras) - {""})
            }
            of_camera = {n: (c, Scorer(asking, asked[c], ap)) for n, c in columns.items()}
        own: dict[str, Scorer] = {}
        done = 0
        for block in compare(vectors, sightings, queries, gallery, method):
            asking_cameras = truth.camera[queries[done : done + len(block.distances)], None]
            done += len(block.distances)
            for name, distances in _rankings(block):
                if other_cameras:
                    is_own = (asking_cameras == truth.camera[gallery]) & (asking_cameras >= 0)
                    distances = np.where(is_own, _LAST, distances)
                if to_tracks:
                    distances = np.minimum.reduceat(distances, bounds, axis=1)
                if name not in own:
                    own[name] = Scorer(asking, asked, ap)
                own[name].add(distances)
            for camera_columns, scorer in of_camera.values():
                scorer.add(distances[:, camera_columns])
        for name, scorer in own.items():
            scorers[name].append(scorer)

    if truth.camera.max(initial=-1) >= 0:
        protocol += "; other cameras only" if other_cameras else "; same-camera matches left out"
    protocol += "; site fit" if adapt else ""
    protocol += f"; {'image to track; ' if to_tracks else ''}{method}"
    result = scores_of(scorers.pop(_RESULT, []), protocol)
    result.steps.update({name: scores_of(each, name) for name, each in scorers.items()})
    for name, (_, scorer) in of_camera.items():
        result.by_camera.update(_split_by_query_camera(scorer, sightings.camera[queries], name))  # type: ignore[index]
    return replace(result, by_camera=dict(sorted(result.by_camera.items())))


def require_several_cameras(sightings: Sightings) -> None:
    cameras = set(sightings.columns().get("camera", ())) - {""}
    if len(cameras) < 2 or sightings.protocol == "within-camera":
        raise InputError(
            f"{sightings.source} is not scored across two cameras or more, which `adapt` and "
            "`other_cameras` need."
        )


def _rankings(block: Block) -> Iterator[tuple[str, Vectors]]:
    """Yields the distances after each gain of fusion, and the result last."""
    if block.evidence is None or block.same_camera is None:
        yield _RESULT, block.distances
        return
    yield "visual", block.distances
    steps = {
        "other_cameras_only": block.distances,
        "without_time": -block.evidence.visual,
        _RESULT: -block.evidence.score,
    }
    for name, distances in steps.items():
        yield name, np.where(block.same_camera, _LAST, distances)


def _by_track(gallery: np.ndarray, truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    """Returns the gallery in order of track, and where each starts. An untracked row is one."""
    tracks = np.where(truth.track[gallery] < 0, -1 - gallery, truth.track[gallery])
    order = np.lexsort((truth.vehicle[gallery], tracks))
    changes = np.diff(tracks[order]) | np.diff(truth.vehicle[gallery][order])
    return gallery[order], np.flatnonzero(np.r_[1, changes])


def _split_by_query_camera(
    scorer: Scorer, query_cameras: Labels, gallery_camera: str
) -> Iterator[tuple[tuple[str, str], Scores]]:
    outcomes = Outcomes.joined(scorer.parts)
    cameras = query_cameras[outcomes.query]
    for name in set(cameras) - {""}:
        own = Outcomes(*(column[cameras == name] for column in outcomes))
        skipped = int((query_cameras == name).sum()) - len(own.query)
        yield (name, gallery_camera), Scores(own, skipped, f"{name} to {gallery_camera}", scorer.ap)

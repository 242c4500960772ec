"""`vreid evaluate`: scores a model, or stored embeddings, on labelled sightings."""

from __future__ import annotations

import copy
import os
from pathlib import Path

from keras_vreid.atomic import require_suffix
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.matching.comparison import Fusion, Method
from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.protocol import scored_rows
from keras_vreid.matching.scores import ApDefinition, Scores
from keras_vreid.workflows.embedding import AnyModel, embeddings_for


def evaluate_model(
    data: Data,
    model: AnyModel | None = None,
    *,
    embeddings: str | os.PathLike[str] | None = None,
    expand: int = 0,
    rerank: bool = False,
    fuse: Fusion = False,
    ap: ApDefinition = "mean",
    to_tracks: bool = False,
    by_camera: bool = False,
    one_per_vehicle: bool = False,
    plot: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> Scores:
    """Scores how well each query finds its vehicle.

    Args:
        data: Labelled sightings, or a benchmark's folder.
        model: The default is the `default` preset.
        embeddings: An .npz file to score instead. No image is then opened.
        expand, rerank, fuse, ap, to_tracks, by_camera: As for `evaluate_embeddings`.
        one_per_vehicle: Uses VehicleID's protocol on any data.
        plot: Where to draw the CMC curve.
        skip_bad: Leaves out rows whose image is unreadable, or is not in `embeddings`.
    """
    sightings = copy.copy(read_sightings(data, complete=not (embeddings or skip_bad)))
    if one_per_vehicle:
        sightings.protocol = "one-per-vehicle"
    sightings, method = scored_rows(sightings), Method(expand=expand, rerank=rerank, fuse=fuse)
    method.check(sightings)
    picture = None if plot is None else require_suffix(Path(plot), ".png", ".svg", ".pdf")
    sightings, vectors, fingerprint = embeddings_for(sightings, model, embeddings, skip_bad)
    method.check(sightings, fingerprint)
    scores = evaluate_embeddings(
        vectors, sightings, **vars(method), ap=ap, to_tracks=to_tracks, by_camera=by_camera
    )
    if picture is not None:
        from keras_vreid.reports.plots import plot_cmc

        curves = {name.replace("_", " "): step for name, step in scores.steps.items()}
        plot_cmc(
            {"Cumulative matches": curves | {"fused" if fuse else str(method): scores}}, picture
        )
    return scores

"""`vreid evaluate`: scores a model, or stored embeddings, on labelled sightings."""

from __future__ import annotations

import copy
import os
from contextlib import ExitStack

from keras_vreid.data.sightings import Sightings
from keras_vreid.matching.comparison import Fusion, Method
from keras_vreid.matching.evaluation import evaluate_embeddings, require_several_cameras
from keras_vreid.matching.protocol import scored_rows
from keras_vreid.matching.scores import ApDefinition, Scores
from keras_vreid.model_choice import AnyModel
from keras_vreid.workflows.inputs import Source, StoredEmbeddings, load_embedded


def evaluate_model(
    data: Source,
    model: AnyModel | None = None,
    *,
    embeddings: StoredEmbeddings = None,
    expand: int = 0,
    rerank: bool = False,
    fuse: Fusion = False,
    ap: ApDefinition = "mean",
    to_tracks: bool = False,
    by_camera: bool = False,
    adapt: bool = False,
    other_cameras: bool = False,
    one_per_vehicle: bool = False,
    plot: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> Scores:
    """Scores how well each query finds its vehicle.

    Args:
        data: Labelled sightings, or a benchmark's folder.
        model: A preset, a run, a model or an `Embedder`. The default is `default`.
        embeddings: An .npz file or shards, to use instead of the model.
        expand: Averages each query with this many of its best matches first.
        rerank: Applies k-reciprocal re-ranking.
        fuse: Also uses cameras and times: True, "paper", or a `SpatioTemporalModel`.
        ap: How average precision is defined: "mean", or VeRi's official "trapezoid".
        to_tracks: Ranks gallery tracks, each by its closest image.
        by_camera: Also scores each gallery camera alone, for each query camera.
        adapt: Applies site fit first, fitted on these rows without their labels.
        other_cameras: Leaves all of the query's own camera out, not only its vehicle there.
        one_per_vehicle: Uses VehicleID's protocol on any data.
        plot: Where to draw the CMC curve.
        skip_bad: Logs unreadable images and goes on without them.

    Returns:
        mAP, the CMC curve and mINP.
    """
    method = Method(expand=expand, rerank=rerank, fuse=fuse)

    def scored(sightings: Sightings) -> Sightings:
        if one_per_vehicle:
            sightings = copy.copy(sightings)
            sightings.protocol = "one-per-vehicle"
        if adapt or other_cameras:
            require_several_cameras(sightings)
        method.check(sightings := scored_rows(sightings))
        return sightings

    with ExitStack() as outputs:
        if plot is not None:
            from keras_vreid.reports import plots

            picture = outputs.enter_context(plots.plot_output(plot, plots.CMC_TITLE))
        found = load_embedded(data, model, embeddings=embeddings, skip_bad=skip_bad, check=scored)
        method.check(found.sightings, found.fingerprint)
        scores = evaluate_embeddings(
            found.embeddings,
            found.sightings,
            **vars(method),
            ap=ap,
            to_tracks=to_tracks,
            by_camera=by_camera,
            adapt=adapt,
            other_cameras=other_cameras,
        )
        if plot is not None:
            curves = {name.replace("_", " "): step for name, step in scores.steps.items()}
            curves["fused" if fuse else str(method)] = scores
            plots.plot_cmc({"Cumulative matches": curves}, picture)
    return scores

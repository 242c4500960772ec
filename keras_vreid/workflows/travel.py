"""`vreid travel`: fits a spatio-temporal model, saves it and draws it."""

from __future__ import annotations

import os
from pathlib import Path

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.matching.fusion import FusionMode, SpatioTemporalModel, require_cameras_and_times
from keras_vreid.matching.routes import learned_routes
from keras_vreid.reports.travel import plot_camera_graph, plot_travel_times
from keras_vreid.workflows.embedding import AnyModel, embeddings_for

_ROUTES_A_PAGE, _MOST_ROUTES_DRAWN = 24, 240


def learn_travel(
    data: Data,
    out: str | os.PathLike[str],
    model: AnyModel | None = None,
    *,
    embeddings: str | os.PathLike[str] | None = None,
    mode: FusionMode = "default",
    skip_bad: bool = False,
) -> SpatioTemporalModel:
    """Fills a new folder with `travel.npz`, `cameras.png` and `travel-times-N.png`.

    It needs cameras and times, and reads no vehicle label. `model`, `embeddings` and `skip_bad`
    are as for `evaluate_model`.
    """
    sightings = read_sightings(data, complete=not (embeddings or skip_bad))
    require_cameras_and_times(sightings)
    with atomic_folder(Path(out)) as folder:
        sightings, vectors, fingerprint = embeddings_for(sightings, model, embeddings, skip_bad)
        fitted = SpatioTemporalModel.fit(vectors, sightings, mode=mode, fingerprint=fingerprint)
        fitted.save(folder / "travel.npz")
        routes = learned_routes(fitted)
        plot_camera_graph(fitted.cameras.tolist(), routes, folder / "cameras.png")
        for page, start in enumerate(
            range(0, min(len(routes), _MOST_ROUTES_DRAWN), _ROUTES_A_PAGE)
        ):
            file = folder / f"travel-times-{page + 1}.png"
            plot_travel_times(routes[start : start + _ROUTES_A_PAGE], fitted.bins, file)
    return fitted

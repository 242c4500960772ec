"""`vreid travel`: fits a spatio-temporal model, saves it and draws it."""

from __future__ import annotations

import os
from pathlib import Path

from keras_vreid.atomic import atomic_folder
from keras_vreid.matching.fusion import FusionMode, SpatioTemporalModel, require_cameras_and_times
from keras_vreid.matching.routes import learned_routes
from keras_vreid.model_choice import AnyModel
from keras_vreid.reports.travel import plot_camera_graph, plot_travel_times
from keras_vreid.workflows.inputs import Source, StoredEmbeddings, load_embedded

_ROUTES_A_PAGE, _MOST_ROUTES_DRAWN = 24, 240


def learn_travel(
    data: Source,
    out: str | os.PathLike[str],
    model: AnyModel | None = None,
    *,
    embeddings: StoredEmbeddings = None,
    mode: FusionMode = "default",
    skip_bad: bool = False,
) -> SpatioTemporalModel:
    """Fills a new folder with `travel.npz`, `cameras.png` and `travel-times-N.png`.

    The model says how long vehicles take between each pair of cameras. Pass `travel.npz` as
    `fuse` to `search` or `evaluate_model`, so that time counts beside looks.

    Args:
        data: Sightings with cameras and times. Vehicle labels are not read.
        out: The folder to make.
        model: What embeds the images: a preset's name, a folder or a Keras model.
        embeddings: The data's .npz file from `embed`, to save embedding it again.
        mode: "default", or "paper" for the published fusion.
        skip_bad: Logs unreadable images and goes on without them.

    Returns:
        The fitted model.

    Example:
        >>> learn_travel("crops.csv", "travel")  # doctest: +SKIP
        >>> search("crops.csv", "crops.csv", fuse="travel/travel.npz")  # doctest: +SKIP
    """
    with atomic_folder(Path(out)) as folder:
        found = load_embedded(
            data, model, embeddings=embeddings, skip_bad=skip_bad, check=require_cameras_and_times
        )
        fitted = SpatioTemporalModel.fit(
            found.embeddings, found.sightings, mode=mode, fingerprint=found.fingerprint
        )
        fitted.save(folder / "travel.npz")
        routes = learned_routes(fitted)
        plot_camera_graph(fitted.cameras.tolist(), routes, fitted.bins, folder / "cameras.png")
        for page, start in enumerate(
            range(0, min(len(routes), _MOST_ROUTES_DRAWN), _ROUTES_A_PAGE)
        ):
            file = folder / f"travel-times-{page + 1}.png"
            plot_travel_times(routes[start : start + _ROUTES_A_PAGE], fitted.bins, file)
    return fitted

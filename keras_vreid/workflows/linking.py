"""`vreid link`: groups sightings into vehicles, and reports on the site."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.distances import Distances, read_distances
from keras_vreid.data.sightings import Sightings
from keras_vreid.model_choice import AnyModel
from keras_vreid.traffic.decisions import Decisions, read_decisions
from keras_vreid.traffic.known import known_column, read_answers
from keras_vreid.traffic.linking import LINK_PRECISION, link_sightings, require_linkable
from keras_vreid.workflows.inputs import Source, StoredEmbeddings, announce_fit, load_embedded
from keras_vreid.workflows.site_files import Site, write_site

logger = logging.getLogger(__name__)


def link(
    data: Source,
    out: str | os.PathLike[str],
    model: AnyModel | None = None,
    *,
    distances: Distances | str | os.PathLike[str] | None = None,
    known: str | None = None,
    decisions: Decisions | None = None,
    clock_offsets: Mapping[str, float] | None = None,
    precision: float = LINK_PRECISION,
    site_fit: bool = True,
    embeddings: StoredEmbeddings = None,
    skip_bad: bool = False,
) -> Site:
    """Counts a site's vehicles and their journeys, and writes tables, a workbook and a page.

    Args:
        data: Sightings with cameras, or a gallery. Vehicle labels are used only if `known` names
            them, and are kept as `input_vehicle`.
        out: A new folder.
        model: What embeds the images, by default `default`.
        distances: A table of `from`, `to` and `metres`, or a dictionary by (from, to).
        known: A column, such as plates. Rows that share a value are one vehicle, rows with
            different values are not, and empty ones are linked by looks.
        decisions: A table of `a`, `b` and `decision`, as the page saves it, or a list of such rows.
        clock_offsets: The seconds by which a camera's clock is ahead, by camera.
        precision: The share of the pairs put together that should be right. Higher links less.
        site_fit: Removes what differs between the cameras first.
        embeddings: Stored embeddings to use in place of the model.
        skip_bad: Leaves out rows whose image is unreadable.

    Returns:
        The vehicles, the tables and the page's path.

    Example:
        >>> link("crops.csv", "site", known="plate").linking.vehicles_range  # doctest: +SKIP
        (97, 104)
    """
    metres = (
        read_distances(Path(distances)) if isinstance(distances, str | os.PathLike) else distances
    )
    decided = [] if decisions is None else read_decisions(decisions)

    def check(rows: Sightings) -> None:
        require_linkable(rows, metres, clock_offsets)
        # Contradictions are found before the images are embedded, with each row as a track.
        column = known and known_column(rows, known)
        read_answers(rows, np.arange(len(rows)), column or None, decided)

    with atomic_folder(out) as staging:
        found = load_embedded(data, model, embeddings=embeddings, skip_bad=skip_bad, check=check)
        sightings = found.sightings if known else found.sightings.without_guesses()
        if sightings.vehicle is not None and not known:
            logger.warning(
                "The `vehicle` column was not used, and is kept as `input_vehicle`. "
                "If it is right, pass --known vehicle."
            )
        linking = link_sightings(
            found.embeddings,
            sightings,
            distances=metres,
            precision=precision,
            known=known,
            decisions=decided,
            clock_offsets=clock_offsets,
            site_fit=site_fit,
        )
        for name, seconds in linking.clock_offsets.items():
            logger.warning(f'The clock of camera "{name}" seems to be {seconds:+.0f} s off.')
        if linking.site_fit and linking.site_fit.cameras > 1:
            announce_fit(linking.site_fit)
        title = f"Vehicles in {Path(sightings.source).name}"
        site = write_site(sightings, linking, metres, title, staging, Path(out), known, decided)
    return replace(site, report=Path(out) / site.report.name)

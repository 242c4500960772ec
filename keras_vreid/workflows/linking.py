"""`vreid link`: groups sightings into vehicles, and reports on the site."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.atomic import atomic_folder
from keras_vreid.data.distances import Distances, read_distances
from keras_vreid.data.reading import Data
from keras_vreid.data.sightings import Sightings, as_labels
from keras_vreid.data.writing import path_from, write_manifest, write_rows
from keras_vreid.reports.site_page import site_page
from keras_vreid.traffic.journeys import SiteTables, site_tables
from keras_vreid.traffic.linking import LINK_PRECISION, Linking, link_sightings, require_linkable
from keras_vreid.workflows.embedding import AnyModel
from keras_vreid.workflows.gallery import Gallery
from keras_vreid.workflows.sources import embedded


@dataclass(frozen=True)
class Site:
    """What `link` found. `sightings` are the rows that it was given, with `vehicle` filled in."""

    report: Path
    sightings: Sightings
    linking: Linking = field(repr=False)
    tables: SiteTables = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the result as `summary.json` holds it."""
        return {
            "sightings": len(self.sightings),
            "tracks": len(self.linking.of_track),
            "vehicles": self.linking.count,
            "likely_vehicles": self.linking.likely_vehicles,
            **vars(self.tables),
        }


def link(
    data: Data | Gallery,
    out: str | os.PathLike[str],
    model: AnyModel | None = None,
    *,
    distances: Distances | str | os.PathLike[str] | None = None,
    precision: float = LINK_PRECISION,
    embeddings: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> Site:
    """Fills a new folder with `sightings.csv`, the site's tables and `report.html`.

    Args:
        data: Sightings with cameras, or a gallery. Any vehicle labels are ignored.
        distances: A table of `from`, `to` and `metres`, or a dictionary by (from, to).
        precision: As for `link_sightings`.
        model, embeddings, skip_bad: As for `evaluate_model`.
    """
    metres = (
        read_distances(Path(distances)) if isinstance(distances, str | os.PathLike) else distances
    )
    with atomic_folder(out) as staging:
        check = partial(require_linkable, distances=metres)
        sightings, vectors, _ = embedded(data, model, embeddings, skip_bad, check)
        linking = link_sightings(vectors, sightings, distances=metres, precision=precision)
        title = f"Vehicles in {Path(sightings.source).name}"
        site = write_site(sightings, linking, metres, staging, title)
    return Site(Path(out) / site.report.name, site.sightings, linking, site.tables)


def write_site(
    sightings: Sightings, linking: Linking, metres: Distances | None, folder: Path, title: str
) -> Site:
    names = [f"v{number + 1:0{len(str(linking.count))}d}" for number in range(linking.count)]
    labelled = sightings[:]
    labelled.vehicle = as_labels(names)[linking.vehicles]
    site = Site(folder / "report.html", labelled, linking, site_tables(linking, metres))

    listed = labelled[:]
    listed.split = listed.mask = None
    # A bare embedding in a gallery has no path, and a manifest must have one.
    listed.path = as_labels(
        path_from(folder, sightings.file(row)) if path else f"sighting-{row + 1}"
        for row, path in enumerate(sightings.path)
    )
    sureness = linking.confidence[linking.tracks.of_row].round(3)
    extra = {
        "confidence": np.where(np.isnan(sureness), "", sureness.astype(str)),
        "listed_as": sightings.path,
    }
    write_manifest(listed, folder / "sightings.csv", **extra)
    for table in fields(site.tables):
        if rows := getattr(site.tables, table.name):
            write_rows(folder / f"{table.name}.csv", [rows[0], *(row.values() for row in rows)])
    (folder / "summary.json").write_bytes(json.dumps(site.to_dict(), indent=1).encode())
    site.report.write_bytes(site_page(sightings, linking, site.tables, names, title))
    return site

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
from keras_vreid.data.labels import as_labels, beside
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.writing import as_listed_in, write_manifest, write_rows
from keras_vreid.model_choice import AnyModel
from keras_vreid.reports.site_page import site_page
from keras_vreid.reports.workbook import write_workbook
from keras_vreid.traffic.linking import LINK_PRECISION, Linking, link_sightings, require_linkable
from keras_vreid.traffic.tables import SiteTables, site_tables
from keras_vreid.workflows.inputs import Source, StoredEmbeddings, load_embedded, site_fit_of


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
            "vehicles_range": list(self.linking.vehicles_range),
            "likely_vehicles": self.linking.likely_vehicles,
            **vars(self.tables),
        }


def link(
    data: Source,
    out: str | os.PathLike[str],
    model: AnyModel | None = None,
    *,
    distances: Distances | str | os.PathLike[str] | None = None,
    precision: float = LINK_PRECISION,
    site_fit: bool = True,
    embeddings: StoredEmbeddings = None,
    skip_bad: bool = False,
) -> Site:
    """Fills a new folder with `sightings.csv`, the site's tables and `report.html`.

    Args:
        data: Sightings with cameras, or a gallery. Vehicle labels are not used, and are kept as
            `input_vehicle`.
        distances: A table of `from`, `to` and `metres`, or a dictionary by (from, to).
        precision: As for `link_sightings`.
        site_fit: Removes what differs between the cameras first.
        model, embeddings, skip_bad: As for `load_embedded`.
    """
    metres = (
        read_distances(Path(distances)) if isinstance(distances, str | os.PathLike) else distances
    )
    with atomic_folder(out) as staging:
        check = partial(require_linkable, distances=metres)
        found = load_embedded(data, model, embeddings=embeddings, skip_bad=skip_bad, check=check)
        sightings = found.sightings.without_guesses()
        fit = site_fit_of(found) if site_fit else None
        vectors = found.embeddings if fit is None else fit.apply(found.embeddings)
        linking = link_sightings(vectors, sightings, distances=metres, precision=precision)
        title = f"Vehicles in {Path(sightings.source).name}"
        site = write_site(sightings, linking, metres, title, staging, Path(out))
    return Site(Path(out) / site.report.name, site.sightings, linking, site.tables)


def write_site(
    sightings: Sightings,
    linking: Linking,
    metres: Distances | None,
    title: str,
    folder: Path,
    destination: Path,
) -> Site:
    """Fills `folder`, which is about to become `destination`."""
    names = [f"v{number + 1:0{len(str(linking.count))}d}" for number in range(linking.count)]
    columns: dict[str, Any] = {"vehicle": as_labels(names)[linking.vehicles], **sightings.extra}
    if sightings.vehicle is not None:
        columns = beside(columns, {"vehicle": sightings.vehicle})
    labelled = sightings.replace(**columns)
    site = Site(folder / "report.html", labelled, linking, site_tables(sightings, linking, metres))

    listed = as_listed_in(destination, labelled)
    # A bare embedding in a gallery has no path, and a manifest must have one.
    listed.path = as_labels(path or f"sighting-{row + 1}" for row, path in enumerate(listed.path))
    sureness = linking.confidence[linking.tracks.of_row].round(3)
    extra = {
        "confidence": np.where(np.isnan(sureness), "", sureness.astype(str)),
        "listed_as": sightings.spelled_paths,
    }
    write_manifest(listed, folder / "sightings.csv", **extra)
    for table in fields(site.tables):
        if rows := getattr(site.tables, table.name):
            write_rows(folder / f"{table.name}.csv", [rows[0], *(row.values() for row in rows)])
    (folder / "summary.json").write_bytes(json.dumps(site.to_dict(), indent=1).encode())
    write_workbook(folder / "tables.xlsx", _sheets(site, listed, extra))
    site.report.write_bytes(site_page(sightings, linking, site.tables, names, title))
    return site


def _sheets(site: Site, listed: Sightings, added: dict[str, Any]) -> dict[str, list[dict]]:
    fewest, most = site.linking.vehicles_range
    totals = {name: value for name, value in site.to_dict().items() if isinstance(value, int)}
    totals |= {"vehicles_fewest": fewest, "vehicles_most": most}
    summary = [*totals.items(), *(("note", note) for note in site.linking.notes)]
    columns = {name: column.tolist() for name, column in listed.columns().items()}
    if "time" in columns:
        columns["time"] = list(map(listed.spelled_time, range(len(listed))))
    confidence = [float(text) if text else None for text in added["confidence"]]
    columns = beside({"vehicle": columns.pop("vehicle"), "confidence": confidence}, columns)
    return {
        "summary": [{"name": name, "value": value} for name, value in summary],
        **vars(site.tables),
        "sightings": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
    }

"""Writes what linking found: manifests, tables, a workbook and a page."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from keras_vreid.data.distances import Distances
from keras_vreid.data.labels import as_labels, beside
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.writing import as_listed_in, manifest_columns, write_manifest, write_rows
from keras_vreid.reports.site_page import site_page
from keras_vreid.reports.workbook import write_workbook
from keras_vreid.traffic.decisions import Decision
from keras_vreid.traffic.known import known_column, known_values
from keras_vreid.traffic.linking import Linking
from keras_vreid.traffic.tables import SiteTables, site_tables
from keras_vreid.traffic.travel_times import Row


@dataclass(frozen=True)
class Site:
    """What `link` found.

    Attributes:
        report: The page. The other files are beside it.
        sightings: The rows that were given, with `vehicle` filled in. An ignored row has none.
        linking: The vehicles, the range of their count, and notes on it.
        tables: The counts, journeys and travel times.
    """

    report: Path
    sightings: Sightings
    linking: Linking = field(repr=False)
    tables: SiteTables = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the result as `summary.json` holds it."""
        return {
            "sightings": len(self.sightings),
            "ignored": int(np.sum(~self.linking.is_kept)),
            "tracks": len(self.linking.of_track),
            "vehicles": self.linking.count,
            "vehicles_range": list(self.linking.vehicles_range),
            "likely_vehicles": self.linking.likely_vehicles,
            "notes": list(self.linking.notes),
            "clock_offsets": self.linking.clock_offsets,
            **vars(self.tables),
        }

    def sheets(self) -> dict[str, list[Row]]:
        """Returns the totals and every table, by name, as the workbook holds them."""
        totals = {name: value for name, value in self.to_dict().items() if isinstance(value, int)}
        totals |= zip(
            ("vehicles_fewest", "vehicles_most"), self.linking.vehicles_range, strict=True
        )
        summary = [*totals.items(), *(("note", note) for note in self.linking.notes)]
        return {"summary": [{"name": n, "value": v} for n, v in summary], **vars(self.tables)}


def write_site(
    sightings: Sightings,
    linking: Linking,
    metres: Distances | None,
    title: str,
    folder: Path,
    destination: Path,
    known: str | None = None,
    decisions: Sequence[Decision] = (),
) -> Site:
    """Fills `folder`, which is about to become `destination`."""
    # An ignored row's vehicle is -1, which picks the empty name.
    columns = {"vehicle": np.append(linking.names, "")[linking.vehicles], **sightings.extra}
    if sightings.vehicle is not None:
        columns = beside(columns, {"vehicle": sightings.vehicle})
    labelled, kept = sightings.replace(**columns), sightings[linking.is_kept]
    site = Site(folder / "report.html", labelled, linking, site_tables(kept, linking, metres))
    values = known_values(kept, known_column(sightings, known)) if known else None

    listed = as_listed_in(destination, labelled)
    # A bare embedding in a gallery has no path, and a manifest must have one.
    listed.path = as_labels(path or f"sighting-{row + 1}" for row, path in enumerate(listed.path))
    sureness = np.full(len(listed), np.nan)
    sureness[linking.is_kept] = linking.confidence[linking.tracks.of_row].round(3)
    added = {
        "confidence": np.where(np.isnan(sureness), None, sureness),  # type: ignore[call-overload]
        "listed_as": sightings.spelled_paths,
    }
    manifest = manifest_columns(listed, **added)
    rows = list(zip(*manifest.values(), strict=True))
    write_rows(folder / "sightings.csv", [list(manifest), *rows])
    is_confirmed = np.bincount(linking.confirmed)[linking.confirmed][linking.tracks.of_row] > 1
    if is_confirmed.any():
        write_manifest(listed[linking.is_kept][is_confirmed], folder / "training.csv")

    for name, table in vars(site.tables).items():
        if table:
            write_rows(folder / f"{name}.csv", [table[0], *(row.values() for row in table)])
    summary = msgspec.json.format(json.dumps(site.to_dict()).encode(), indent=1)
    (folder / "summary.json").write_bytes(summary)
    crops = [dict(zip(manifest, row, strict=True)) for row in rows]
    write_workbook(folder / "tables.xlsx", site.sheets() | {"sightings": crops})
    page = site_page(kept, linking, site.tables, linking.names, title, decisions, values)
    site.report.write_bytes(page)
    return site

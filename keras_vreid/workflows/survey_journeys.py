"""Links a survey's passes into journeys, and embeds each crop only once."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from keras_vreid.atomic import atomic_file, staging_folder
from keras_vreid.data.embedded import Embedded
from keras_vreid.data.folder import MANIFEST_FILE
from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.model_choice import AnyModel, ModelChoice
from keras_vreid.video.counting import CameraCount, Row
from keras_vreid.workflows.linking import link
from keras_vreid.workflows.site_files import Site

JOURNEYS = "journeys"
# Lists our files there, so that a rerun removes those and none of the user's.
_WRITTEN = ".written"

logger = logging.getLogger(__name__)


def update_journeys(
    folder: Path, counts: list[CameraCount], model: AnyModel | None, **options: Any
) -> Site | None:
    """Replaces the journeys, or removes them if there can be none. `options` are `link`'s."""
    seen = [count for count in counts if any(p.moves and p.vehicle.crops for p in count.passes)]
    found = None
    if len(seen) > 1 and seen[0].entries[0].clip.start is None:
        logger.info("Journeys need each video's start, so none were looked for.")
    elif len(seen) > 1:
        found = _embedded(read_sightings(folder / MANIFEST_FILE), ModelChoice.of(model))
    home, record = folder / JOURNEYS, folder / JOURNEYS / _WRITTEN
    # Beside `home`, so that the paths in its manifest are right for both.
    with staging_folder(home) as staging:
        site = None if found is None else link(found, staging, **options)
        names = sorted(file.name for file in staging.iterdir())
        for name in record.read_text(encoding="utf-8").splitlines() if record.exists() else ():
            (home / Path(name).name).unlink(missing_ok=True)
        if site is None:
            return None
        home.mkdir(exist_ok=True)
        record.write_text("\n".join(names), encoding="utf-8")
        for name in names:
            (staging / name).replace(home / name)
    return replace(site, report=home / site.report.name)


def trip_rows(
    site: Site | None, counts: list[CameraCount], offsets: Mapping[str, float]
) -> list[Row]:
    """Lists each vehicle's trips from one camera to the next, between its passes' middles."""
    offsets = {**offsets, **(site.linking.clock_offsets if site else {})}
    columns = {} if site is None else site.sightings.columns()
    vehicle_of = dict(zip(columns.get("track", ()), columns.get("vehicle", ()), strict=True))
    seen = sorted(
        (vehicle_of[p.track], (p.vehicle.first + p.vehicle.last) / 2 - ahead, p.track, clip)
        for count in counts
        for ahead in [offsets.get(count.camera, 0)]
        for p in count.passes
        if vehicle_of.get(p.track)
        for clip in [count.entries[p.vehicle.clip].clip]
    )
    return [
        {"vehicle": vehicle, "origin": origin.camera, "destination": destination.camera}
        | {"departure": origin.spell(left), "arrival": destination.spell(arrived)}
        | {"seconds": round(arrived - left, 1), "origin_track": first, "destination_track": last}
        for (vehicle, left, first, origin), (other, arrived, last, destination) in pairwise(seen)
        if vehicle == other and origin.camera != destination.camera
    ]


def _embedded(sightings: Sightings, model: ModelChoice) -> Embedded:
    """Keeps each scan's embeddings in its folder. A scan's crops never change."""
    embedder = model.load()
    vectors = np.empty((len(sightings), embedder.features), np.float32)
    by_scan: dict[Path, dict[str, int]] = defaultdict(dict)
    for row in range(len(sightings)):
        file = Path(sightings.file(row))
        by_scan[file.parent][file.name] = row
    for scan, rows in by_scan.items():
        cache, known = scan / ".embeddings.npz", {}
        with suppress(InputError):
            if (stored := Embedded.read(cache)).fingerprint == embedder.fingerprint:
                known = dict(zip(stored.paths, stored.embeddings, strict=True))
        if missing := [name for name in rows if name not in known]:
            known |= zip(missing, embedder.embed([scan / name for name in missing]), strict=True)
            with atomic_file(cache) as staging:
                Embedded(list(known.values()), list(known), embedder.fingerprint).write_to(staging)
        vectors[list(rows.values())] = [known[name] for name in rows]
    # Each crop gets its pass's sum, or `link` may take a near and a far crop for two vehicles.
    passes, sums = sightings.track_codes(), np.zeros_like(vectors)
    np.add.at(sums, passes, vectors)
    return Embedded(sums[passes], sightings, embedder.fingerprint)

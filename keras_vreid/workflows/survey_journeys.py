"""Links a survey's passes into journeys, and embeds each crop only once."""

from __future__ import annotations

import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_file
from keras_vreid.data.distances import Distances
from keras_vreid.data.embedded import Embedded
from keras_vreid.data.folder import MANIFEST_FILE
from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.model_choice import AnyModel, ModelChoice
from keras_vreid.video.counting import CameraCount
from keras_vreid.workflows.linking import Site, link

JOURNEYS = "journeys"

logger = logging.getLogger(__name__)


def update_journeys(
    folder: Path, counts: list[CameraCount], model: AnyModel | None, distances: Distances | None
) -> Site | None:
    """Replaces the survey's folder of journeys, or removes it if there can be none."""
    seen = [count for count in counts if any(p.moves and p.vehicle.crops for p in count.passes)]
    found = None
    if len(seen) > 1 and seen[0].entries[0].clip.start is None:
        logger.info("Journeys need each video's start, so none were looked for.")
    elif len(seen) > 1:
        found = _embedded(read_sightings(folder / MANIFEST_FILE), ModelChoice.of(model))
    shutil.rmtree(folder / JOURNEYS, ignore_errors=True)
    return None if found is None else link(found, folder / JOURNEYS, distances=distances)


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
    return Embedded(vectors, sightings, embedder.fingerprint)

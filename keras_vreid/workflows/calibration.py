"""`vreid calibrate`: learns what a score means at a site."""

from __future__ import annotations

import os
from pathlib import Path

from keras_vreid.atomic import require_suffix
from keras_vreid.data.reading import Data
from keras_vreid.matching.calibration import MatchCalibration
from keras_vreid.workflows.embedding import AnyModel
from keras_vreid.workflows.gallery import Gallery
from keras_vreid.workflows.sources import embedded


def calibrate(
    data: Data | Gallery,
    out: str | os.PathLike[str] | None = None,
    model: AnyModel | None = None,
    *,
    embeddings: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> MatchCalibration:
    """Fits on the data's labels or, failing those, its cameras and times. `out` is a .json file."""
    file = None if out is None else require_suffix(Path(out), ".json")
    sightings, vectors, fingerprint = embedded(data, model, embeddings, skip_bad)
    fitted = MatchCalibration.fit(vectors, sightings, fingerprint)
    if file is not None:
        fitted.save(file)
    return fitted

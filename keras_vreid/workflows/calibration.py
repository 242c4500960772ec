"""`vreid calibrate`: learns what a score means at a site."""

from __future__ import annotations

import os
from contextlib import nullcontext

from keras_vreid.matching.calibration import MatchCalibration, calibration_output
from keras_vreid.model_choice import AnyModel
from keras_vreid.workflows.inputs import Source, StoredEmbeddings, load_embedded


def calibrate(
    data: Source,
    out: str | os.PathLike[str] | None = None,
    model: AnyModel | None = None,
    *,
    embeddings: StoredEmbeddings = None,
    skip_bad: bool = False,
) -> MatchCalibration:
    """Fits on the data's labels or, failing those, its cameras and times. `out` is a .json file."""
    with nullcontext() if out is None else calibration_output(out) as staging:
        found = load_embedded(data, model, embeddings=embeddings, skip_bad=skip_bad)
        fitted = MatchCalibration.fit(found.embeddings, found.sightings, found.fingerprint)
        if staging:
            staging.write_bytes(fitted.to_json())
    return fitted

"""`vreid evaluate`: scores a model, or stored embeddings, on labelled sightings."""

from __future__ import annotations

import os
from pathlib import Path

from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.inference.embeddings_file import Embeddings
from keras_vreid.matching.metrics import Scores
from keras_vreid.matching.protocol import evaluate_embeddings, scored_rows
from keras_vreid.workflows.embedding import AnyModel, as_embedder


def evaluate_model(
    data: Data,
    model: AnyModel | None = None,
    *,
    embeddings: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> Scores:
    """Scores how well each query finds its vehicle.

    Args:
        data: Labelled sightings.
        model: The default is the `default` preset.
        embeddings: An .npz file to score instead. No image is then opened.
        skip_bad: Leaves out rows whose image is unreadable, or is not in `embeddings`.
    """
    sightings = scored_rows(read_sightings(data))
    if embeddings is None:
        embedder = as_embedder("default" if model is None else model)
        sightings, vectors = embedder.embed_sightings(sightings, skip_bad=skip_bad)
    else:
        stored = Embeddings.read(Path(embeddings))
        if model is not None:
            stored.require_model(as_embedder(model).fingerprint)
        sightings, vectors = stored.join(sightings, skip_missing=skip_bad)
    return evaluate_embeddings(vectors, sightings)

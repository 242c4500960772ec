"""`vreid embed`: from sightings to an embeddings file."""

from __future__ import annotations

import os

from keras_vreid.data import embeddings_file
from keras_vreid.data.embedded import Embedded
from keras_vreid.model_choice import AnyModel
from keras_vreid.workflows.inputs import Source, load_embedded


def embed(
    data: Source,
    out: str | os.PathLike[str],
    model: AnyModel | None = None,
    *,
    skip_bad: bool = False,
) -> Embedded:
    """Embeds every image of `data`, and writes the rows and their embeddings to an .npz file.

    Args:
        data: A table, a folder of images or a benchmark.
        out: The .npz file. It replaces an earlier embeddings file, and no other.
        model: A preset, a run, a model or an `Embedder`. The default is `default`.
        skip_bad: Logs unreadable images and goes on without them.

    Returns:
        What was written.
    """
    with embeddings_file.output(out) as staging:
        embedded = load_embedded(data, model, skip_bad=skip_bad)
        embedded.write_to(staging)
    return embedded

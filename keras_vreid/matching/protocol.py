"""Which sightings query which, and the scores that follow from their embeddings."""

import os

import numpy as np
from numpy.typing import ArrayLike

from keras_vreid.data.sightings import Sightings, label_codes
from keras_vreid.errors import InputError
from keras_vreid.matching.metrics import Codes, Judge, Scores, Truth, score_rows
from keras_vreid.matching.similarity import Metric, as_vectors, distance_rows


def choose_protocol(sightings: Sightings) -> tuple[Codes, Codes, str]:
    """Returns the query rows, the gallery rows, and a description of the choice."""
    sightings.require_vehicles("scoring")
    split = np.full(len(sightings), "") if sightings.split is None else sightings.split
    queries, gallery, val = (np.flatnonzero(split == name) for name in ("query", "gallery", "val"))
    if len(queries) and len(gallery):
        return queries, gallery, "query split against gallery split"
    if len(queries):
        raise InputError(f"{sightings.source} has `query` rows but no `gallery` rows.")
    for name, rows in (("gallery", gallery), ("val", val)):
        if len(rows):
            return rows, rows, f"every image of the {name} split against all the others"
    rows = np.arange(len(sightings))
    return rows, rows, "every image against all the others"


def scored_rows(sightings: Sightings) -> Sightings:
    """Returns the rows that scoring uses: only these need embedding."""
    queries, gallery, _ = choose_protocol(sightings)
    return sightings[np.union1d(queries, gallery)]


def has_matches(sightings: Sightings) -> bool:
    """Says whether any query has a match, and so whether the sightings can be scored."""
    queries, gallery, _ = choose_protocol(sightings)
    truth = _truth(sightings)
    judge = Judge(truth[gallery])
    return any(len(judge.matches_and_junk(truth[query])[0]) for query in queries)


def evaluate_embeddings(
    embeddings: ArrayLike, sightings: Sightings, *, metric: Metric = "cosine"
) -> Scores:
    """Scores one embedding per sighting, without holding the whole distance matrix.

    The `query` split is ranked against the `gallery` split. Without them, every image (of the
    `val` split, if there is one) queries all the others. A query's own image and track are
    left out, and so is its vehicle in its own camera.
    """
    vectors = as_vectors(embeddings)
    if len(vectors) != len(sightings):
        raise InputError(
            f"`embeddings` must have a row for each of the {len(sightings)} sightings. "
            f"Received {len(vectors)}."
        )
    queries, gallery, protocol = choose_protocol(sightings)
    if sightings.camera is not None:
        protocol += "; same-camera matches left out"
    truth = _truth(sightings)
    rows = distance_rows(vectors[queries], vectors[gallery], metric)
    return score_rows(rows, truth[queries], truth[gallery], f"{protocol}; {metric} distance")


def _truth(sightings: Sightings) -> Truth:
    unknown = [""] * len(sightings)
    return Truth(
        vehicle=label_codes(sightings.require_vehicles("scoring")),
        camera=label_codes(unknown if sightings.camera is None else sightings.camera),
        track=sightings.track_codes(),
        image=label_codes(os.path.normpath(sightings.file(i)) for i in range(len(sightings))),
    )

"""Which sightings query which."""

import numpy as np

from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.truth import Judge, Truth

_DRAWS = 10


def choose_protocol(sightings: Sightings) -> tuple[list[tuple[Rows, Rows]], str]:
    """Returns the query rows and the gallery rows of each draw, and a description."""
    vehicles = sightings.require_vehicles("scoring")
    split = np.full(len(sightings), "") if sightings.split is None else sightings.split
    queries, gallery, val = (np.flatnonzero(split == name) for name in ("query", "gallery", "val"))
    if len(queries) and not len(gallery):
        raise InputError(f"{sightings.source} has `query` rows but no `gallery` rows.")
    if len(gallery):
        rows, which = np.union1d(queries, gallery), "every image of the gallery split"
    elif len(val):
        rows, which = val, "every image of the val split"
    else:
        rows, which = np.arange(len(sightings)), "every image"

    if sightings.protocol == "one-per-vehicle":
        # In order of name, so that the draws do not depend on the order of the rows.
        rows = rows[np.argsort(sightings.path[rows], kind="stable")]
        codes = label_codes(vehicles[rows])
        draws = [_draw(rows, codes, seed) for seed in range(_DRAWS)]
        return draws, f"one random gallery image for each vehicle, mean of {_DRAWS} draws"
    if len(queries):
        return [(queries, gallery)], "query split against gallery split"
    return [(rows, rows)], f"{which} against all the others"


def _draw(rows: Rows, vehicles: Rows, seed: int) -> tuple[Rows, Rows]:
    order = np.random.default_rng(seed).permutation(len(rows))
    # An unlabelled row is no vehicle's, so every one stays as a distractor.
    in_gallery = vehicles < 0
    in_gallery[order[np.unique(vehicles[order], return_index=True)[1]]] = True
    return rows[~in_gallery], rows[in_gallery]


def scored_rows(sightings: Sightings) -> Sightings:
    """Returns the rows that scoring uses: only these need embedding."""
    draws, _ = choose_protocol(sightings)
    return sightings[np.union1d(*draws[0])]


def has_matches(sightings: Sightings) -> bool:
    """Says whether any query has a match, and so whether the sightings can be scored."""
    (queries, gallery), truth = choose_protocol(sightings)[0][0], Truth.of(sightings)
    judge = Judge(truth[gallery])
    chunks = np.array_split(queries, len(queries) // 256 + 1)
    return any(len(judge.matches_and_junk(truth[chunk])[0][0]) for chunk in chunks)

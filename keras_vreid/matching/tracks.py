"""Groups sightings into tracks: one vehicle's pass by one camera. It never reads `vehicle`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, unit_vectors
from keras_vreid.matching.neighbours import Rows, paired_cosines
from keras_vreid.matching.reused_ids import split_reused_ids

# A frame may follow any of this many earlier ones, from this many seconds back.
_EARLIER_FRAMES, _LONGEST_GAP = 24, 10.0
# Joining two vehicles is this many times as bad as leaving one track in two pieces.
_COST_OF_FALSE_LINK = 20
# A camera's mean is trusted halfway once it has seen this many tracks.
_TRACKS_FOR_HALF_TRUST = 20


@dataclass(frozen=True)
class Tracks:
    """Tracks in time order. `of_row` gives each sighting's, and the rest describe each track."""

    of_row: Rows
    vectors: Vectors
    cameras: NDArray[np.object_]
    starts: NDArray[np.float64]
    times: NDArray[np.float64]
    ends: NDArray[np.float64]


def group_tracks(units: Vectors, sightings: Sightings, codes: Rows) -> Tracks:
    """Averages the embeddings and the times of the rows that share a code."""
    cameras, times = cameras_and_times(sightings)
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    starts, timed = np.full(len(first), np.nan), ~np.isnan(times)
    ends = starts.copy()
    np.fmin.at(starts, codes, times)
    np.fmax.at(ends, codes, times)
    delays = np.bincount(codes, np.where(timed, times - starts[codes], 0))
    middles = starts + delays / np.maximum(np.bincount(codes, timed), 1)
    # An order of its own, so that nothing depends on the order of the rows.
    order = np.lexsort((units[first, 0], cameras[first].astype(str), starts))
    of_row = np.argsort(order)[codes]
    by_track = np.argsort(of_row, kind="stable")
    vectors = units[by_track]
    if len(first) < len(units):
        bounds = np.searchsorted(of_row[by_track], np.arange(len(first)))
        vectors = unit_vectors(np.add.reduceat(vectors, bounds))
    return Tracks(
        of_row, vectors, cameras[first][order], starts[order], middles[order], ends[order]
    )


def camera_means(vectors: Vectors, cameras: Rows) -> Vectors:
    """Returns each camera's mean, pulled towards the mean of all, which comes last."""
    means = np.tile(vectors.mean(axis=0), (cameras.max() + 2, 1))
    for camera in np.unique(cameras):
        own = vectors[cameras == camera]
        trust = len(own) / (len(own) + _TRACKS_FOR_HALF_TRUST)
        means[camera] += trust * (own.mean(axis=0) - means[-1])
    return means


def cameras_and_times(sightings: Sightings) -> tuple[NDArray[np.object_], NDArray[np.float64]]:
    """Returns both columns, as all unknown where one is absent."""
    count = len(sightings)
    cameras = np.full(count, "", dtype=object) if sightings.camera is None else sightings.camera
    return cameras, np.full(count, np.nan) if sightings.time is None else sightings.time


def track_codes(units: Vectors, sightings: Sightings) -> Rows:
    """Returns the data's own tracks and, for rows that have none, inferred ones."""
    cameras, times = cameras_and_times(sightings)
    camera_codes, roots = label_codes(cameras), np.arange(len(units))
    codes = split_reused_ids(units, sightings, camera_codes)
    rows = np.flatnonzero((codes < 0) & (camera_codes >= 0) & ~np.isnan(times))
    rows = rows[np.lexsort((units[rows, 0], times[rows], camera_codes[rows]))]
    roots[rows] = _predecessors(units, rows, camera_codes[rows], times[rows])
    while (roots != roots[roots]).any():
        roots = roots[roots]
    return np.where(codes < 0, roots + len(codes), codes)


def _predecessors(units: Vectors, rows: Rows, cameras: Rows, times: NDArray[np.float64]) -> Rows:
    """Links each row to the most alike of those just before it, if that is beyond chance.

    Chance is the same contest among as many of the camera's rows from another time.
    """
    places = np.arange(len(rows))
    first, end = np.searchsorted(cameras, cameras), np.searchsorted(cameras, cameras, "right")
    linked, cosines, by_chance = rows.copy(), *np.full((2, len(rows)), -np.inf)
    for back in range(1, _EARLIER_FRAMES + 1):
        places = places[places - back >= first[places]]
        places = places[times[places] - times[places - back] <= _LONGEST_GAP]
        size = (end - first)[places]
        elsewhere = first[places] + (places - back - first[places] + size // 2) % size
        near, far = (
            paired_cosines(units, rows[places], rows[x]) for x in (places - back, elsewhere)
        )
        better = places[near > cosines[places]]
        linked[better] = rows[better - back]
        cosines[places] = np.maximum(cosines[places], near)
        is_far = np.abs(times[places] - times[elsewhere]) > _LONGEST_GAP
        by_chance[places] = np.maximum(by_chance[places], np.where(is_far, far, -np.inf))

    bars, controls = (np.sort(x[np.isfinite(x)]) for x in (cosines, by_chance))
    if not len(controls):
        return rows
    # The added one stands for a chance link that was merely not seen.
    false_links = (len(controls) - controls.searchsorted(bars) + 1) * len(bars) / len(controls)
    gains = len(bars) - bars.searchsorted(bars) - _COST_OF_FALSE_LINK * false_links
    return np.where(cosines >= bars[gains.argmax()], linked, rows) if gains.max() > 0 else rows

"""Splits a track whose id the tracker handed out again, to another vehicle."""

import re

import numpy as np

from keras_vreid.data.sightings import Sightings, rows_by_code
from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.neighbours import Rows, paired_cosines

# Trackers hand out counters. An id with more to it, such as a video's name, was made unique.
_COUNTER = re.compile(r"\D{0,8}\d+")
# Within the first of these gaps, an id is trusted. Past the second, it is in doubt from the start.
_GAP_SECONDS = (1.0, 10.0)
# The most alike of different ids may be one vehicle's own, so they set no threshold.
_QUANTILES = np.linspace(0.01, 0.99, 99)
_MOST_SAMPLED, _FEWEST_SAMPLED, _MOST_COMPARED = 5000, 10, 5000


def split_reused_ids(units: Vectors, sightings: Sightings, cameras: Rows) -> Rows:
    """Returns the tracks' codes, cut where the two sides look like different vehicles.

    Rows of different ids show how alike two vehicles are on one camera. If no id is reused, hardly
    any step within a track scores as low as those do, and then nothing is cut.
    """
    codes, times = sightings.track_codes(), sightings.times.seconds
    if sightings.track is None:
        return codes
    counters = {name for name in set(sightings.track) if _COUNTER.fullmatch(name)}
    is_counter = np.array([name in counters for name in sightings.track], dtype=bool)
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.lexsort((units[rows, 0], times[rows], codes[rows]))]
    steps = np.flatnonzero((np.diff(codes[rows]) == 0) & is_counter[rows[1:]])
    gaps = np.diff(times[rows])[steps]
    steps, gaps = steps[~(gaps <= _GAP_SECONDS[0])], gaps[~(gaps <= _GAP_SECONDS[0])]
    if (
        not len(steps)
        or len(negatives := _negatives(units, rows, codes, cameras)) < _FEWEST_SAMPLED
    ):
        return codes
    cosines = paired_cosines(units, rows[steps], rows[steps + 1])
    starts = np.r_[True, np.diff(codes[rows]) != 0]
    is_long, is_short = gaps > _GAP_SECONDS[1], gaps <= _GAP_SECONDS[1]
    is_cut = is_long & (cosines < _threshold(cosines[is_long], negatives, suspected=1))
    # One vehicle can look unlike itself as it comes near, so a short gap needs ids that are
    # plainly being reused.
    if is_cut.sum() >= _FEWEST_SAMPLED:
        is_cut |= is_short & (cosines < _threshold(cosines[is_short], negatives, suspected=0))
    starts[steps[is_cut] + 1] = True
    split = np.full(len(codes), -1)
    split[rows] = np.cumsum(starts) - 1

    # Without times there is no order to cut in, so each id's rows are grouped by their looks.
    threshold = _threshold(cosines[is_untimed := np.isnan(gaps)], negatives, 0)
    doubted = np.unique(split[rows[steps[is_untimed & (cosines < threshold)]]])
    for members in rows_by_code(np.where(np.isin(split, doubted), split, -1)).values():
        split[members] = split.max() + 1 + _groups(units[members], threshold)
    return np.where(split < 0, -1, np.unique(split, return_inverse=True)[1])


def _negatives(units: Vectors, rows: Rows, codes: Rows, cameras: Rows) -> Vectors:
    """Returns the cosines of random pairs from one camera, each of two different ids."""
    rows = rows[np.lexsort((units[rows, 0], cameras[rows]))]
    rng = np.random.default_rng(0)
    first = rows[rng.integers(len(rows), size=_MOST_SAMPLED)]
    low, high = (cameras[rows].searchsorted(cameras[first], side) for side in ("left", "right"))
    second = rows[rng.integers(low, high)]
    return paired_cosines(units, *(end[codes[first] != codes[second]] for end in (first, second)))


def _threshold(cosines: Vectors, negatives: Vectors, suspected: int) -> float:
    """Returns the cosine below which cutting mends the most tracks, less those that it breaks."""
    levels = np.quantile(negatives, _QUANTILES)
    below = np.sort(cosines).searchsorted(levels)
    # Half of the steps between two vehicles fall below the negatives' median, and few others do.
    reused = min(len(cosines), 2 * below[len(levels) // 2] + suspected)
    mended = np.minimum(reused * _QUANTILES, below)
    # Merging two vehicles is worse than splitting one, which linking can join again.
    gains = 2 * mended - (below - mended)
    return float(levels[gains.argmax()]) if gains.max() > 0 else -np.inf


def _groups(units: Vectors, threshold: float) -> Rows:
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(units) > _MOST_COMPARED:
        return np.arange(len(units))
    distances = (1 - units @ units.T)[np.triu_indices(len(units), 1)].clip(0)
    return fcluster(linkage(distances, "average"), 1 - threshold, "distance")

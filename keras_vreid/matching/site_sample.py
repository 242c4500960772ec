"""Reduces a site's crops to the tracks that site fit learns from, whatever the rows' order."""

from typing import NamedTuple

import numpy as np

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, unit_vectors
from keras_vreid.matching.answers import Answers, consecutive
from keras_vreid.matching.near_duplicates import near_duplicates
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.tracks import camera_means, cameras_and_times, track_codes
from keras_vreid.threads import in_order

# Every track is compared with every other, so there is a limit to how many are taken.
MOST_TRACKS = 3000

_NEIGHBOURHOOD, _MOST_FRAMES, _COMPARED_AT_ONCE = 40, 3000, 1500


class SiteSample(NamedTuple):
    """Tracks in order of camera, and some frames of those that have several.

    Attributes:
        vectors: The mean of each track's unit vectors, less `mean`.
        cameras: Numbers from 0, with none left out.
        times: NaN where unknown.
        mean: The mean of all of the site's tracks, whether or not they were taken.
        offsets: For each camera, the mean of all of its tracks, less `mean`.
        counts: How many tracks each of those means is of.
        frame_offsets: How a frame differs from its track's mean.
        frame_tracks: A number for each of those frames' tracks.
        answers: What is known of the tracks.
    """

    vectors: Vectors
    cameras: Rows
    times: Seconds
    mean: Vectors
    offsets: Vectors
    counts: Rows
    frame_offsets: Vectors
    frame_tracks: Rows
    answers: Answers


def sample_site(units: Vectors, sightings: Sightings, answers: Answers) -> SiteSample:
    """Takes rows that all have a camera."""
    names, times = cameras_and_times(sightings)
    cameras = np.unique(names.astype(str), return_inverse=True)[1]
    checksums = units.view(np.int32).sum(axis=1)
    order = np.lexsort((times, checksums, units[:, 0], cameras))
    units, cameras, times = units[order], cameras[order], times[order]

    codes = _joined_by_looks(units, track_codes(units, sightings[order]), cameras, times)
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    # Numbered by their first rows, so that the numbers owe nothing to the user's track ids.
    first, tracks = np.sort(first), np.argsort(np.argsort(first))[codes]
    vectors, starts = _means(units, tracks), np.full(len(first), np.nan)
    np.fmin.at(starts, tracks, times)
    frames = np.flatnonzero(np.bincount(tracks)[tracks] > 1)
    frames = frames[:: len(frames) // _MOST_FRAMES + 1]
    cameras, mean = cameras[first], vectors.mean(axis=0)
    means = _means(vectors, cameras)
    # A track takes the answers of its row in the largest group.
    answers = answers[order]
    answers = answers[np.lexsort((np.bincount(answers.groups)[answers.groups], tracks))]
    answers = answers[np.cumsum(np.bincount(tracks)) - 1]
    taken = _neighbourhoods(vectors, cameras, answers.groups)
    present, numbers = np.unique(cameras[taken], return_inverse=True)
    return SiteSample(
        vectors[taken] - mean,
        numbers,
        starts[taken],
        mean,
        means[present] - mean,
        np.bincount(cameras)[present],
        units[frames] - vectors[tracks[frames]],
        tracks[frames],
        answers[taken],
    )


def _means(units: Vectors, groups: Rows) -> Vectors:
    order, counts = np.argsort(groups, kind="stable"), np.bincount(groups)
    if len(counts) == len(units):
        return units[order]
    sums = np.add.reduceat(units[order], np.cumsum(counts) - counts)
    return np.divide(sums, counts[:, None], dtype=np.float32)


def _joined_by_looks(units: Vectors, codes: Rows, cameras: Rows, times: Seconds) -> Rows:
    """Gives one code to a camera's near duplicates, which must not be taken for look-alikes."""
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    vectors, joined, runs = _means(units, codes), np.arange(len(first)), []
    for camera in range(cameras[-1] + 1):
        own = np.flatnonzero(cameras[first] == camera)
        # A busy camera is taken in runs that are close in time or, without times, in looks.
        looks = vectors[own] @ (units[first[own].min()] - units[first[own].max()])
        own = own[np.lexsort((first[own], looks, times[first[own]]))]
        runs += np.array_split(own, -(-len(own) // _COMPARED_AT_ONCE))
    groups = in_order(lambda run: run[near_duplicates(vectors[run])], runs)
    joined[np.concatenate(runs)] = np.concatenate(list(groups))
    return joined[codes]


def _neighbourhoods(vectors: Vectors, cameras: Rows, groups: Rows) -> Rows:
    """Picks tracks along with those most like them, as a plain sample would hold few matches."""
    if len(vectors) <= MOST_TRACKS:
        return np.arange(len(vectors))
    units = unit_vectors(vectors - camera_means(vectors, cameras)[cameras])
    # Twice as many as would be needed if no neighbourhoods overlapped.
    centres = np.random.default_rng(0).permutation(len(units))[: 2 * MOST_TRACKS // _NEIGHBOURHOOD]
    is_taken = np.zeros(len(units), bool)
    # Known matches teach the most, and get up to half of the places.
    is_taken[consecutive(groups)[:, : MOST_TRACKS // 4]] = True
    for cosines in units[centres] @ units.T:
        is_taken[np.argpartition(cosines, -_NEIGHBOURHOOD)[-_NEIGHBOURHOOD:]] = True
        if is_taken.sum() >= MOST_TRACKS:
            break
    return np.flatnonzero(is_taken)

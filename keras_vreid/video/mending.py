"""Finds the tracks that are parts of one pass, by position and appearance.

A track splits when its vehicle is hidden or missed for a while, and where one clip ends and the
next begins.
"""

import numpy as np

from keras_vreid.data.sightings import TRACK_GAP_SECONDS
from keras_vreid.video.boxes import Numbers, areas, middles, overlaps
from keras_vreid.video.passes import Pass

# A moving vehicle's place can be foreseen for a few seconds. One at rest can wait out a red light.
_MOVING_GAP_SECONDS, _RESTING_GAP_SECONDS = 3.0, 120.0
_VELOCITY_SECONDS, _RESTING_SIZES_A_SECOND = 0.7, 0.15
_LEAST_OVERLAP, _LEAST_LIKENESS = 0.4, 0.6


def parts_of_passes(tracks: list[Pass], across_clips: bool = False) -> list[list[int]]:
    """Groups one camera's tracks, by their places in the list. Groups are in order of time.

    With `across_clips`, each clip has been mended already, and only their ends are joined.
    """
    order = sorted(range(len(tracks)), key=lambda number: tracks[number].first)
    ends = [_Ends(tracks[number]) for number in order]
    firsts = np.array([each.track.first for each in ends])
    first_boxes = np.reshape([each.track.path[0, 1:] for each in ends], (-1, 4))
    links = [] if across_clips else _links_by_id([each.track for each in ends])
    for place, earlier in enumerate(ends):
        # Only a track that starts on this one's course can continue it.
        reach = firsts.searchsorted(earlier.track.last + earlier.longest_gap, "right")
        expected = earlier.boxes_at(firsts[place + 1 : reach])
        (on_course,) = np.nonzero(overlaps(expected, first_boxes[place + 1 : reach]))
        for later in (place + 1 + on_course).tolist():
            is_settled = across_clips and earlier.track.clip == ends[later].track.clip
            if not is_settled and (fit := _fit(earlier, ends[later])) >= _LEAST_OVERLAP:
                links.append((-fit, place, later))

    following: dict[int, int] = {}
    continuations: set[int] = set()
    for _, place, later in sorted(links):
        if place not in following and later not in continuations:
            following[place] = later
            continuations.add(later)
    groups = [[place] for place in range(len(ends)) if place not in continuations]
    for group in groups:
        while group[-1] in following:
            group.append(following[group[-1]])
    return [[order[place] for place in group] for group in groups]


def _links_by_id(tracks: list[Pass]) -> list[tuple[float, int, int]]:
    """Joins tracks with the same id from the user's tracker, ahead of any other link."""
    links: list[tuple[float, int, int]] = []
    latest: dict[int, int] = {}
    for place, track in enumerate(tracks):
        for number in track.given_ids:
            if number in latest and track.first - tracks[latest[number]].last <= TRACK_GAP_SECONDS:
                links.append((-np.inf, latest[number], place))
            latest[number] = place
    return links


class _Ends:
    """A track, continued at a steady velocity before its start and after its end."""

    def __init__(self, track: Pass) -> None:
        self.track = track
        span = min(_VELOCITY_SECONDS, track.last - track.first)
        times = np.array([track.first, track.first + span, track.last - span, track.last])
        boxes = track.boxes_at(times)
        self._entry, self._exit = np.tile(middles(boxes[1::2] - boxes[::2]), 2) / (span or 1)
        is_resting = np.hypot(*self._exit[:2]) < _RESTING_SIZES_A_SECOND * np.sqrt(areas(boxes[-1]))
        self.longest_gap = _RESTING_GAP_SECONDS if is_resting else _MOVING_GAP_SECONDS
        self._exit *= not is_resting

    def boxes_at(self, seconds: Numbers) -> Numbers:
        before = (seconds - self.track.first).clip(-_MOVING_GAP_SECONDS / 2, 0)[:, None]
        after = (seconds - self.track.last).clip(0)[:, None]
        return self.track.boxes_at(seconds) + before * self._entry + after * self._exit


def _fit(earlier: _Ends, later: _Ends) -> float:
    """Returns how well two tracks coincide where they meet, or 0 if they cannot be one vehicle."""
    one, other = earlier.track, later.track
    if one.clip == other.clip and one.given_ids and other.given_ids and other.first < one.last - 1:
        return 0.0  # The user's tracker saw both at once.
    likeness = np.sqrt(one.colours * other.colours).sum()
    if one.colours.any() and other.colours.any() and likeness < _LEAST_LIKENESS:
        return 0.0
    times = np.linspace(other.first, min(one.last, other.last), 9)
    return float(overlaps(earlier.boxes_at(times), later.boxes_at(times)).mean())

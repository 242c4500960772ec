"""Joins tracks into vehicles, surest link first."""

from bisect import bisect
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from keras_vreid.matching.answers import Answers
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.pairing import ScoredPairs
from keras_vreid.traffic.rules import Rules

# A track is checked against this many of another vehicle's, before it and after it.
_NEIGHBOURS_IN_TIME = 3
# On simulated sites, errors are about this many times as common as the probabilities imply.
DOUBT_FACTOR = 1.5


class Links(NamedTuple):
    """Places among the candidate pairs. Each joins two groups that were apart until then.

    Attributes:
        likely: Those that are likelier than not, surest first.
        made: The first of those, which keep the precision that was asked for.
    """

    likely: Rows
    made: Rows


def choose_links(
    pairs: ScoredPairs, cameras: Rows, answers: Answers, rules: Rules | None, precision: float
) -> Links:
    """Starts from the groups that `answers` gives, and never goes against them.

    Args:
        pairs: The candidates.
        cameras: Each track's camera.
        answers: What is known of the tracks.
        rules: None without times. A link between two cameras then may not put two tracks of one
            camera together.
        precision: The share of the pairs that the links put together that should be right.
    """
    vehicles, chosen = _Vehicles(cameras, answers, rules), []
    order = np.flatnonzero(pairs.probability > 0.5)
    order = order[np.argsort(-pairs.probability[order], kind="stable")]
    expected, added = [0.0], [0.0]
    for place, *link in zip(order.tolist(), *(c[order].tolist() for c in pairs[:3]), strict=True):
        if joined := vehicles.join(*link):
            chosen.append(place)
            expected.append(expected[-1] + joined[0])
            added.append(added[-1] + joined[1])
    is_precise = np.array(expected[1:]) >= precision * np.array(added[1:])
    likely = np.array(chosen, int)
    return Links(likely, likely[np.logical_and.accumulate(is_precise)])


class _Vehicles:
    """Groups of tracks that grow by joining."""

    def __init__(self, cameras: Rows, answers: Answers, rules: Rules | None) -> None:
        self._cameras, self._rules, self._group = cameras.tolist(), rules, answers.groups.tolist()
        self._members: dict[int, list[int]] = defaultdict(list)
        for track, group in enumerate(self._group):
            self._members[group].append(track)
        # How many of a group's ordered pairs, each track with itself included, should be right.
        self._right = {group: len(tracks) ** 2.0 for group, tracks in self._members.items()}
        self._named = set(answers.groups[answers.is_named].tolist())
        self._apart: dict[int, set[int]] = defaultdict(set)
        for one, other in answers.apart.T.tolist():
            self._apart[one].add(other)
            self._apart[other].add(one)

    def join(self, one: int, other: int, probability: float) -> tuple[float, int] | None:
        """Returns how many new pairs should be right and how many there are, or None if barred."""
        large, small = self._group[one], self._group[other]
        if len(self._members[large]) < len(self._members[small]):
            large, small = small, large
        if large == small or small in self._apart[large] or {large, small} <= self._named:
            return None
        kept, moved = self._members[large], self._members[small]
        if self._clash(kept, moved, self._cameras[one] == self._cameras[other]):
            return None
        added = len(kept) * len(moved)
        right = (
            (1 - DOUBT_FACTOR * (1 - probability)) * self._right[large] * self._right[small] / added
        )
        self._right[large] += self._right[small] + 2 * right
        for track in moved:
            self._group[track] = large
        self._members[large] = sorted(kept + self._members.pop(small))
        if small in self._named:
            self._named.add(large)
        for group in self._apart.pop(small, ()):
            self._apart[large].add(group)
            self._apart[group].add(large)
        return right, added

    def _clash(self, kept: list[int], moved: list[int], is_within_camera: bool) -> bool:
        if self._rules is None:
            cameras = {self._cameras[track] for track in moved}
            return not is_within_camera and any(self._cameras[track] in cameras for track in kept)
        for track in moved:
            place = bisect(kept, track)
            for near in kept[max(0, place - _NEIGHBOURS_IN_TIME) : place + _NEIGHBOURS_IN_TIME]:
                if self._rules.forbid(min(track, near), max(track, near)):
                    return True
        return False

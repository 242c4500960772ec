"""Removes false tracks that ride on real vehicles.

A detector also draws doubtful boxes around part of a vehicle, its shadow, or two vehicles. Such a
box moves only while a surer one is upon it, whereas a real vehicle also moves in the clear.
"""

import numpy as np

from keras_vreid.video.boxes import areas, middles, shared_areas
from keras_vreid.video.passes import Pass

# Of the smaller box's area, of a track's movement, and as a ratio of two tracks' doubts.
_COVERED, _MOST_BORROWED, _SURER = 0.15, 0.5, 2
_SAMPLES = 24


def without_ghosts(passes: list[Pass]) -> list[Pass]:
    """Returns one video's passes, less those whose movement is mostly that of surer ones."""
    firsts, lasts, doubts = np.reshape([(p.first, p.last, 1 - p.score) for p in passes], (-1, 3)).T
    is_real = np.array([each.moves for each in passes], bool)
    is_ghost = np.zeros(len(passes), bool)
    for number in np.argsort(doubts, kind="stable"):
        if not is_real[number] or (suspect := passes[number]).given_ids:
            continue
        is_surer = is_real & (_SURER * doubts < doubts[number])
        rivals = np.flatnonzero(is_surer & (firsts < suspect.last) & (lasts > suspect.first))
        if _borrowed_movement(suspect, [passes[rival] for rival in rivals]) > _MOST_BORROWED:
            is_real[number], is_ghost[number] = False, True
    return [each for each, is_dropped in zip(passes, is_ghost, strict=True) if not is_dropped]


def _borrowed_movement(suspect: Pass, others: list[Pass]) -> float:
    """Returns the share of its way along which one of the others covers it."""
    steps = np.hypot(*np.diff(middles(suspect.path[:, 1:]), axis=0).T)
    marks = (np.arange(_SAMPLES) + 0.5) / _SAMPLES * steps.sum()
    times = np.interp(marks, np.append(0, steps.cumsum()), suspect.path[:, 0])
    own, is_covered = suspect.boxes_at(times), np.zeros(_SAMPLES, bool)
    for other in others:
        boxes = other.boxes_at(times)
        is_upon = shared_areas(own, boxes) > _COVERED * np.minimum(areas(own), areas(boxes))
        is_covered |= is_upon & (times >= other.first) & (times <= other.last)
    return float(is_covered.mean())

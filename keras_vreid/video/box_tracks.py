"""Joins a video's boxes into tracks."""

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import TRACK_GAP_SECONDS
from keras_vreid.video.boxes import Boxes, Numbers

_LEAST_OVERLAP, _LOST_SECONDS = 0.3, 1.5


def areas(corners: Numbers) -> Numbers:
    return np.prod((corners[..., 2:] - corners[..., :2]).clip(0), axis=-1)


def intersections(first: Numbers, second: Numbers) -> Numbers:
    """Returns the area that each box of one list shares with each of the other."""
    low, high = (
        np.maximum(first[:, None, :2], second[:, :2]),
        np.minimum(first[:, None, 2:], second[:, 2:]),
    )
    return areas(np.concatenate([low, high], axis=-1))


def rows_by_frame(frames: NDArray[np.int64]) -> dict[int, NDArray[np.int64]]:
    order = np.argsort(frames, kind="stable")
    numbers, starts = np.unique(frames[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts[1:]), strict=False))


def track_numbers(boxes: Boxes, rate: float) -> NDArray[np.int64]:
    """Numbers the tracks from 0. A box without an id continues the track that it overlaps most."""
    from scipy.optimize import linear_sum_assignment

    by_frame = rows_by_frame(boxes.frames)
    step = np.diff(list(by_frame)).min() if len(by_frame) > 1 else 1
    patience = max(_LOST_SECONDS * rate, 2 * step)
    numbers = np.full(len(boxes.frames), -1)
    # For each live track: its last row, and how its box moves in a frame.
    live: dict[int, tuple[int, Numbers]] = {}
    of_id: dict[int, tuple[int, int]] = {}
    count = 0
    for frame, rows in by_frame.items():
        live = {n: state for n, state in live.items() if frame - boxes.frames[state[0]] <= patience}
        for row in rows[boxes.tracks[rows] >= 0]:
            number, seen = of_id.get(boxes.tracks[row], (-1, frame))
            numbers[row] = number if frame - seen <= TRACK_GAP_SECONDS * rate else -1
        loose = rows[boxes.tracks[rows] < 0]
        if len(loose) and (free := [n for n in live if n not in numbers[rows]]):
            ahead = np.array(
                [
                    boxes.corners[r] + move * (frame - boxes.frames[r])
                    for r, move in map(live.__getitem__, free)
                ]
            )
            shared = intersections(boxes.corners[loose], ahead)
            # Over the sizes' geometric mean, which forgives a box that grows on entering.
            overlap = shared / np.sqrt(areas(boxes.corners[loose])[:, None] * areas(ahead) + 1e-12)
            for box, track in zip(
                *linear_sum_assignment(-overlap * (overlap >= _LEAST_OVERLAP)), strict=True
            ):
                if overlap[box, track] >= _LEAST_OVERLAP:
                    numbers[loose[box]] = free[track]
        for row in rows:
            if numbers[row] < 0:
                numbers[row], count = count, count + 1
            last, move = live.get(numbers[row], (row, np.zeros(4)))
            if elapsed := frame - boxes.frames[last]:
                move = (move + (boxes.corners[row] - boxes.corners[last]) / elapsed) / 2
            live[numbers[row]], of_id[boxes.tracks[row]] = (row, move), (numbers[row], frame)
    return numbers

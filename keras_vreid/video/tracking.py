"""Joins detections into tracks, with optical flow between the frames that were detected."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from keras_vreid.video.boxes import (
    Detections,
    Numbers,
    areas,
    clipped,
    middles,
    overlaps,
    shared_areas,
    sides_at_edge,
)
from keras_vreid.video.motion import Motion, carry

_LEAST_OVERLAP, _SAME_VEHICLE_OVERLAP = 0.2, 0.5
_LOST_SECONDS, _LEAST_SHARE_IN_VIEW = 2.0, 0.2
_VELOCITY_SECONDS = 0.3
# A box at rest leaves less than this share of itself in a second.
_RESTING_SHARE = 0.1


@dataclass
class Span:
    """The frames from one detected frame to the next: their times, and the motion between them."""

    times: list[float]
    motions: list[Motion] = field(default_factory=list)


@dataclass(eq=False)
class Track:
    """One vehicle, as far as it has been followed.

    Attributes:
        path: Blocks of rows, each of seconds and a box, up to its last detection.
        given_id: Its id in the user's boxes, or -1.
        unconfirmed: The blocks since its last detection, from optical flow alone.
        votes: The sum of its detections' scores, for each class.
        score: Its best detection's.
        velocity: How far its box moves in a second.
        is_resting: Whether its last two detections were in one place. Flow then only shows
            what passes in front of it.
    """

    path: list[Numbers]
    given_id: int
    unconfirmed: list[Numbers] = field(default_factory=list)
    votes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    score: float = 0.0
    velocity: Numbers = field(default_factory=lambda: np.zeros(4))
    is_resting: bool = False
    missed_seconds: float = 0.0

    @property
    def box(self) -> Numbers:
        return (self.unconfirmed or self.path)[-1][-1, 1:]

    def rows(self, frame_size: tuple[int, int]) -> Numbers:
        """Returns its seconds and boxes in view. Flow is trusted up to the first missed frame."""
        rows = np.concatenate(self.path + self.unconfirmed[:1])
        rows = rows[np.diff(rows[:, 0], append=np.inf) > 0]
        is_in_view = _is_in_view(rows[:, 1:], frame_size)
        return rows[is_in_view] if is_in_view.any() else rows

    def confirm(self, times: Numbers, boxes: Numbers) -> None:
        """Adds a span that ends in a detection."""
        elapsed, ends = times[-1] - times[0], boxes[[0, -1]]
        self.is_resting = shared_areas(*ends) > (1 - _RESTING_SHARE * elapsed) * areas(ends).min()
        block = np.column_stack([times, boxes])
        if self.is_resting:
            if len(self.path) == 1 and not self.unconfirmed:
                # Before its first detection, flow may have followed what was hiding it.
                self.path[0][:, 1:] = boxes[0]
            block, self.velocity = block[[0, -1]], np.zeros(4)
        elif elapsed:
            measured = _shift(boxes[0], boxes[-1]) / elapsed
            weight = 1 if len(self.path) == 1 else min(1, elapsed / _VELOCITY_SECONDS)
            self.velocity = self.velocity + weight * (measured - self.velocity)
        self.path += [*self.unconfirmed, block]
        self.unconfirmed, self.missed_seconds = [], 0.0

    def miss(self, times: Numbers, boxes: Numbers) -> None:
        """Adds a span at whose end it was not detected."""
        followed = np.broadcast_to(self.box, boxes.shape) if self.is_resting else boxes
        self.unconfirmed.append(np.column_stack([times, followed]))
        self.missed_seconds += times[-1] - times[0]


class Tracker:
    """Carries tracks forwards and detections backwards, and joins those that coincide.

    Args:
        frame_size: Width and height.
        min_score: A detection that scores lower can continue a track, but starts none.
    """

    def __init__(self, frame_size: tuple[int, int], min_score: float) -> None:
        self.live: list[Track] = []
        self._frame_size, self._min_score = frame_size, min_score

    def update(self, span: Span, found: Detections) -> dict[int, Track]:
        """Takes the detections of the span's last frame, and returns each used row's track."""
        if not (self.live or len(found.boxes)):
            return {}
        times, steps = np.array(span.times), np.diff(span.times)
        velocities = np.reshape([track.velocity for track in self.live], (-1, 4))
        last_boxes = np.reshape([track.box for track in self.live], (-1, 4))
        forwards = _follow(last_boxes, span.motions, steps, velocities)
        returning = [motion.reversed() for motion in reversed(span.motions)]
        backwards = _follow(found.boxes, returning, steps[::-1], 0 * found.boxes)[:, ::-1]
        pairs = self._match(forwards, backwards, last_boxes + velocities * steps.sum(), found)

        tracks = {row: self.live[number] for row, number in pairs.items()}
        progress = ((times - times[0]) / (steps.sum() or 1))[:, None]
        for row, number in pairs.items():
            tracks[row].confirm(times, self._blend(forwards[number], backwards[row], progress))
        for number in set(range(len(self.live))) - set(pairs.values()):
            self.live[number].miss(times, forwards[number])
        starts = (found.scores >= self._min_score) | (found.ids >= 0)
        for row in np.flatnonzero(starts).tolist():
            if row not in tracks:
                tracks[row] = Track([np.column_stack([times, backwards[row]])], int(found.ids[row]))
                self.live.append(tracks[row])
        for row, track in tracks.items():
            track.votes[str(found.classes[row])] += float(found.scores[row])
            track.score = max(track.score, float(found.scores[row]))
            track.given_id = max(track.given_id, int(found.ids[row]))
        return tracks

    def pop_ended(self) -> list[Track]:
        """Removes and returns the tracks that have left the frame or been lost."""
        seen = np.reshape([track.box for track in self.live if not track.unconfirmed], (-1, 4))
        ended = [track for track in self.live if track.unconfirmed and self._is_over(track, seen)]
        self.live = [track for track in self.live if track not in ended]
        return ended

    def _blend(self, forwards: Numbers, backwards: Numbers, progress: Numbers) -> Numbers:
        """Returns a box's course between two detections."""
        # Flow drifts, so the error that the detection reveals is spread over the span.
        boxes = forwards + progress * (backwards[-1] - forwards[-1])
        # A side on the frame's edge is not the vehicle's own, and tells nothing of where that is.
        was_cut, is_cut = (sides_at_edge(b, self._frame_size) for b in (forwards[0], backwards[-1]))
        boxes = np.where(was_cut & ~is_cut, backwards, boxes)
        boxes[:-1] = np.where(is_cut & ~was_cut, forwards, boxes)[:-1]
        return boxes

    def _is_over(self, track: Track, seen: Numbers) -> bool:
        return bool(
            (track.missed_seconds > _LOST_SECONDS and len(track.unconfirmed) > 1)
            or not _is_in_view(track.box, self._frame_size)
            or (overlaps(track.box, seen) > _SAME_VEHICLE_OVERLAP).any()
        )

    def _match(
        self, forwards: Numbers, backwards: Numbers, coasted: Numbers, found: Detections
    ) -> dict[int, int]:
        """Returns, for each detection that continues a track, the track's place in `live`."""
        ids = np.array([track.given_id for track in self.live], np.int64)
        pairs = dict(zip(*np.nonzero((found.ids[:, None] == ids) & (ids >= 0)), strict=True))
        forwards, backwards, coasted = (
            clipped(boxes, self._frame_size) for boxes in (forwards, backwards, coasted)
        )
        by_flow = overlaps(backwards[:, None], forwards).mean(axis=2)
        by_velocity = overlaps(backwards[:, -1:], coasted)
        is_strong = (found.scores >= self._min_score)[:, None]
        may_pair = (found.ids[:, None] < 0) | (ids < 0)
        # Flow can fail, as in the dark or at a low frame rate. Steady motion is tried last.
        for overlap in (by_flow * is_strong, by_flow, by_velocity * is_strong):
            if len(pairs) == len(found.boxes):
                break
            allowed = overlap * may_pair * (overlap >= _LEAST_OVERLAP)
            allowed[list(pairs)] = allowed[:, list(pairs.values())] = 0
            best = zip(*linear_sum_assignment(allowed, maximize=True), strict=True)
            pairs |= {row: number for row, number in best if allowed[row, number]}
        return {int(row): int(number) for row, number in pairs.items()}


def _is_in_view(boxes: Numbers, frame_size: tuple[int, int]) -> np.ndarray:
    return areas(clipped(boxes, frame_size)) > _LEAST_SHARE_IN_VIEW * areas(boxes)


def _shift(before: Numbers, after: Numbers) -> Numbers:
    """Returns how far each box's middle moved, as x, y, x, y, to add to its four sides."""
    return middles(after - before)[..., [0, 1, 0, 1]]


def _follow(boxes: Numbers, motions: list[Motion], steps: Numbers, velocities: Numbers) -> Numbers:
    """Returns the boxes in each frame, as (boxes, frames, 4)."""
    path = [boxes]
    for motion, seconds in zip(motions, steps, strict=True):
        path.append(carry(path[-1], motion, velocities * seconds))
        velocities = _shift(path[-2], path[-1]) / seconds
    return np.stack(path, axis=1)

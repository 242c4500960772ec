"""A vehicle's pass by a camera: where it went, what it is, and its best crops."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from keras_vreid.video.boxes import Numbers, areas, middles, sides

# As a share of a box's size. A detector's boxes wander by less around a parked car.
_LEAST_MOVEMENT = 0.5


class Crop(NamedTuple):
    """A picture of a vehicle, `seconds` after its video's start.

    `grade` is 3 if it is whole and in clear view, 2 if partly hidden, and 1 if the frame's edge
    cuts it. Among crops of one grade, a higher `quality` is sharper or larger.
    """

    frame: int
    seconds: float
    grade: int
    quality: float
    file: str = ""


@dataclass(eq=False)
class Pass:
    """One vehicle in front of one camera.

    Attributes:
        path: Rows of seconds and a box, in order of time.
        votes: The sum of its detections' scores, for each class.
        score: Its best detection's.
        colours: A histogram of its colours, which sums to 1, or to 0 if it has no crop.
        given_ids: Its ids in the user's own boxes.
        clip: The number of the video that it is from, among those that are mended together.
    """

    path: Numbers
    votes: dict[str, float]
    score: float
    colours: Numbers
    crops: list[Crop] = field(default_factory=list)
    given_ids: list[int] = field(default_factory=list)
    clip: int = 0

    @property
    def first(self) -> float:
        return float(self.path[0, 0])

    @property
    def last(self) -> float:
        return float(self.path[-1, 0])

    @property
    def vehicle_class(self) -> str:
        return max(sorted(self.votes), key=self.votes.__getitem__)

    @property
    def moves(self) -> bool:
        """Whether it ever leaves its place. A parked car and a manhole cover do not."""
        boxes = self.path[:, 1:]
        # A box that shrinks, as its car is hidden, shifts its middle but covers no new ground.
        covered = boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)
        new_ground = covered - np.median(sides(boxes), axis=0)
        reach = np.hypot(*np.minimum(np.ptp(middles(boxes), axis=0), new_ground))
        return bool(reach > _LEAST_MOVEMENT * np.sqrt(np.median(areas(boxes))))

    @property
    def direction(self) -> str:
        return direction_of(middles(self.path[-1, 1:] - self.path[0, 1:]))

    def boxes_at(self, seconds: Numbers) -> Numbers:
        """Returns its box at each time. Outside its own times, that is its first or last box."""
        return np.stack([np.interp(seconds, self.path[:, 0], x) for x in self.path[:, 1:].T], -1)


def direction_of(movement: Numbers) -> str:
    """Names a movement in the picture: "up", "down", "left" or "right"."""
    x, y = movement
    if abs(x) > abs(y):
        return "right" if x > 0 else "left"
    return "down" if y > 0 else "up"


def joined(parts: list[Pass]) -> Pass:
    """Returns one pass from the parts of a split one. Where two overlap, the earlier is used."""
    parts = sorted(parts, key=lambda part: part.first)
    path, until = [], -np.inf
    for part in parts:
        path.append(part.path[part.path[:, 0] > until])
        until = max(until, part.last)
    classes = {name for part in parts for name in part.votes}
    colours = np.sum([part.colours for part in parts], axis=0)
    return Pass(
        np.concatenate(path),
        {name: sum(part.votes.get(name, 0) for part in parts) for name in sorted(classes)},
        max(part.score for part in parts),
        colours / (colours.sum() or 1),
        [crop for part in parts for crop in part.crops],
        list(dict.fromkeys(number for part in parts for number in part.given_ids)),
        parts[0].clip,
    )

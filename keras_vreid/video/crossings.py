"""Where and when a pass crosses a count line."""

from typing import NamedTuple

import numpy as np

from keras_vreid.video.boxes import Numbers, areas, lower_middles
from keras_vreid.video.passes import Pass, direction_of

# As a share of a box's size. The box of a car that waits on the line wanders across it by less.
_MARGIN = 0.2


class Line(NamedTuple):
    """A count line between two points, in pixels."""

    name: str
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def normal(self) -> Numbers:
        """A unit vector across the line."""
        across = np.array([self.y1 - self.y2, self.x2 - self.x1])
        return across / np.hypot(*across)

    @property
    def directions(self) -> tuple[str, str]:
        """The two ways to cross: along `normal`, and against it."""
        return direction_of(self.normal), direction_of(-self.normal)

    def is_in_view(self, frame_size: tuple[int, int]) -> bool:
        """Says whether some pixels of it lie in the frame. A line given in fractions has none."""
        start, end = np.array([self.x1, self.y1]), np.array([self.x2, self.y2])
        points = np.linspace(start, end, 1000)
        inside = points[((points >= 0) & (points <= frame_size)).all(axis=1)]
        return len(inside) > 0 and np.ptp(inside, axis=0).max() > 2


class Crossing(NamedTuple):
    seconds: float
    line: str
    direction: str
    x: float
    y: float


def crossings_of(vehicle: Pass, line: Line) -> list[Crossing]:
    """Returns when the box's lower middle first passes the line, in each direction that it does."""
    boxes, start = vehicle.path[:, 1:], np.array([line.x1, line.y1])
    points, along = lower_middles(boxes), np.array([line.x2, line.y2]) - start
    distances = (points - start) @ line.normal
    is_beyond, is_clear = distances > 0, abs(distances) > _MARGIN * np.sqrt(areas(boxes))
    is_clear[[0, -1]] = True
    (clear,) = np.nonzero(is_clear)
    found: dict[str, Crossing] = {}
    for change in np.flatnonzero(np.diff(is_beyond[clear])):
        since, until = clear[change : change + 2]
        row = since + np.flatnonzero(np.diff(is_beyond[since : until + 1]))[-1]
        share = distances[row] / (distances[row] - distances[row + 1])
        seconds, *box = vehicle.path[row] + share * (vehicle.path[row + 1] - vehicle.path[row])
        point = lower_middles(np.array(box))
        if 0 <= (point - start) @ along <= along @ along:
            direction = line.directions[0 if is_beyond[until] else 1]
            found.setdefault(direction, Crossing(float(seconds), line.name, direction, *point))
    return list(found.values())

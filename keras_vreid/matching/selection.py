"""Which sightings a search applies to."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.clocks import Clock, require_comparable
from keras_vreid.data.labels import as_labels, tidy_label
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.times import Moment, read_time

Names = str | os.PathLike[str] | Iterable[Any] | None


@dataclass(frozen=True)
class Selection:
    """A sighting is selected if it meets every part that is given. `until` is not included."""

    cameras: tuple[str, ...] | None = None
    since: float | None = None
    until: float | None = None

    def __bool__(self) -> bool:
        return any(part is not None for part in vars(self).values())

    def in_time(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        inside = np.ones(len(times), dtype=bool) if self.since is None else times >= self.since
        return inside if self.until is None else inside & (times < self.until)

    def of(self, sightings: Sightings) -> NDArray[np.bool_]:
        """Applies the cameras and the times to a table."""
        chosen = self.in_time(sightings.times.seconds)
        if self.cameras is not None:
            chosen &= sightings.camera is not None and np.isin(sightings.camera, self.cameras)
        return chosen


def as_names(names: Names) -> tuple[str, ...] | None:
    """Returns one name or several as a tuple of text."""
    if names is None:
        return None
    is_several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(as_labels(names if is_several else [names]))  # type: ignore[arg-type]


def spelled_as(name: str, known: Iterable[str], *, any_case: bool = False) -> list[str]:
    """Returns the known labels that a user means by `name`."""

    def comparable(text: str) -> str:
        return tidy_label(text).casefold() if any_case else tidy_label(text)

    wanted = comparable(name)
    return [label for label in known if comparable(label) == wanted]


def as_seconds(moment: Moment, name: str, clock: Clock | None) -> float | None:
    """Reads a bound, which must be written in the way that the sightings' times are."""
    if moment is None:
        return None
    seconds, own, _ = read_time(moment, name)
    require_comparable((own, f"`{name}`"), (clock or own, "the data"))
    return seconds

"""Which of a gallery's sightings a search or a removal applies to."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.sightings import Clock, Sightings, require_comparable
from keras_vreid.data.times import Moment, read_time

Names = str | os.PathLike[str] | Iterable[Any] | None


@dataclass(frozen=True)
class Selection:
    """A sighting is selected if it meets every part that is given. `until` is not included."""

    cameras: tuple[str, ...] | None = None
    vehicles: tuple[str, ...] | None = None
    paths: tuple[str, ...] | None = None
    since: float | None = None
    until: float | None = None
    older_than: float | None = None

    @classmethod
    def between(
        cls, camera: Names, since: Moment, until: Moment, clock: Clock | None
    ) -> "Selection":
        """Reads a search's filters, for sightings whose times are by `clock`."""
        bounds = as_seconds(since, "since", clock), as_seconds(until, "until", clock)
        return cls(as_names(camera), since=bounds[0], until=bounds[1])

    def __bool__(self) -> bool:
        return any(part is not None for part in vars(self).values())

    def in_time(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        inside = np.ones(len(times), dtype=bool) if self.since is None else times >= self.since
        return inside if self.until is None else inside & (times < self.until)

    def of(self, sightings: Sightings) -> NDArray[np.bool_]:
        """Applies the cameras and the times to a table."""
        unknown = np.full(len(sightings), np.nan)
        chosen = self.in_time(unknown if sightings.time is None else sightings.time)
        if self.cameras is not None:
            chosen &= sightings.camera is not None and np.isin(sightings.camera, self.cameras)
        return chosen


def as_names(names: Names, *, files: bool = False) -> tuple[str, ...] | None:
    """Returns one name or several as a tuple. Files are also given as absolute paths."""
    if names is None:
        return None
    texts = list(map(str, [names] if isinstance(names, str | os.PathLike | int) else names))
    if files:
        return (*texts, *(str(Path(text).resolve()) for text in texts))
    return (*texts, *(unicodedata.normalize("NFC", text) for text in texts))


def as_seconds(moment: Moment, name: str, clock: Clock | None) -> float | None:
    """Reads a bound, which must be written in the way that the sightings' times are."""
    if moment is None:
        return None
    seconds, own = read_time(moment, name)
    require_comparable((own, f"`{name}`"), (clock or own, "the data"))
    return seconds

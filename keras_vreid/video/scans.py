"""What is stored of one video: its passes, their crops and one frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keras_vreid.formats import JsonFormat
from keras_vreid.video.passes import Crop, Pass

SCAN_FILE = "scan.json"
# Hidden, so that it is not taken for a crop.
VIEW_FILE = ".view.jpg"


@dataclass(frozen=True)
class _StoredPass:
    """The arrays are little-endian float32, as lists of numbers would take far more memory."""

    path: bytes
    votes: dict[str, float]
    score: float
    colours: bytes
    crops: list[Crop]
    given_ids: list[int]


@dataclass(frozen=True)
class Scan:
    """A video's width and height, how many seconds it lasts, and its passes."""

    size: tuple[int, int]
    seconds: float
    stored_passes: list[_StoredPass]

    @classmethod
    def of(cls, size: tuple[int, int], seconds: float, passes: list[Pass]) -> "Scan":
        stored = [
            _StoredPass(_packed(p.path), p.votes, p.score, _packed(p.colours), p.crops, p.given_ids)
            for p in passes
        ]
        return cls(size, round(seconds, 3), stored)

    @classmethod
    def read(cls, folder: Path) -> "Scan":
        return _FORMAT.read(folder / SCAN_FILE)

    def write(self, folder: Path) -> None:
        (folder / SCAN_FILE).write_bytes(_FORMAT.encode(self))

    def passes(self, start: float = 0.0, clip: int = 0) -> list[Pass]:
        """Returns the passes, with `start` added to the times of their paths and crops."""
        return [
            Pass(
                np.frombuffer(each.path, "<f4").reshape(-1, 5) + np.array([start, 0, 0, 0, 0.0]),
                each.votes,
                each.score,
                np.frombuffer(each.colours, "<f4").astype(np.float64),
                [crop._replace(seconds=start + crop.seconds) for crop in each.crops],
                each.given_ids,
                clip,
            )
            for each in self.stored_passes
        ]


def _packed(values: np.ndarray) -> bytes:
    return values.astype("<f4").tobytes()


_FORMAT = JsonFormat(Scan, "a scan of a video")

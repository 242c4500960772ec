"""Keeps a track's best few crops, in bounded memory however long it lasts."""

import cv2
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Pixels
from keras_vreid.video.boxes import Numbers, areas, clipped, shared_areas, sides, sides_at_edge
from keras_vreid.video.passes import Crop

_SMALLEST_SIDE, _MOST_HIDDEN = 16, 0.15
_SAMPLE_SIDE, _COLOUR_LEVELS = 64, 3
# For each value from 0 to 255, its share in each level.
_SHARES = (1 - abs(np.linspace(0, _COLOUR_LEVELS - 1, 256)[:, None] - range(_COLOUR_LEVELS))).clip(
    0
)
_CANDIDATES_A_CROP = 4


def grades_of(boxes: Numbers, frame_size: tuple[int, int]) -> NDArray[np.int64]:
    """Grades one frame's boxes as `Crop` describes, with 0 for one that is too small to use."""
    inside = clipped(boxes, frame_size)
    shared = shared_areas(inside[:, None], inside) * (1 - np.eye(len(boxes)))
    is_hidden = shared.max(axis=1, initial=0) > _MOST_HIDDEN * areas(inside)
    grades = np.where(sides_at_edge(boxes, frame_size).any(axis=1), 1, 3 - is_hidden)
    return np.where(sides(inside).min(axis=1) >= _SMALLEST_SIDE, grades, 0)


def best_crops(crops: list[Crop], count: int) -> list[Crop]:
    """Splits the crops of the best grade into `count` periods, and returns each one's sharpest."""
    top = max((crop.grade for crop in crops), default=0)
    crops = sorted(crop for crop in crops if crop.grade == top)
    periods = np.array_split(np.arange(len(crops)), count)
    return [max((crops[i] for i in p), key=lambda crop: crop.quality) for p in periods if len(p)]


class CropChoice:
    """Holds the sharpest crop of each run of offers, and doubles the runs when they get many.

    Attributes:
        colours: The sum of the colour histograms of all that was offered.
    """

    def __init__(self, count: int) -> None:
        self.colours = np.zeros(_COLOUR_LEVELS**3)
        self._count, self._grade = count, 0
        self._runs: dict[int, tuple[Crop, Pixels]] = {}
        self._offers, self._run_length = 0, 1

    def offer(self, pixels: Pixels, frame: int, seconds: float, grade: int) -> None:
        if grade < self._grade:
            return
        if grade > self._grade:
            self._grade, self._runs, self._offers, self._run_length = grade, {}, 0, 1
        # Averaging by exactly two is several times quicker than by any other factor.
        doubled = cv2.resize(pixels, (2 * _SAMPLE_SIDE,) * 2)
        sample = cv2.resize(doubled, (_SAMPLE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        self.colours += _colours(sample)
        # The detail left at one size falls with blur and with distance.
        edges = cv2.Laplacian(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
        detail = cv2.meanStdDev(edges)[1].item()
        crop = Crop(frame, seconds, grade, float(detail * pixels.size**0.25))
        self._keep(self._offers // self._run_length, crop, pixels)
        self._offers += 1
        if len(self._runs) > 2 * _CANDIDATES_A_CROP * self._count:
            runs, self._runs, self._run_length = self._runs, {}, 2 * self._run_length
            for run, kept in runs.items():
                self._keep(run // 2, *kept)

    def chosen(self) -> list[tuple[Crop, Pixels]]:
        pictures = dict(self._runs.values())
        return [(crop, pictures[crop]) for crop in best_crops(list(pictures), self._count)]

    def _keep(self, run: int, crop: Crop, pixels: Pixels) -> None:
        if run not in self._runs or crop.quality > self._runs[run][0].quality:
            # A copy, as a view would keep its whole frame in memory.
            self._runs[run] = crop, pixels.copy()


def _colours(sample: Pixels) -> Numbers:
    """Returns a histogram of a crop's middle. Bins are soft, so shade changes it only a little."""
    red, green, blue = _SHARES.take(sample[8:-8:4, 8:-8:4].reshape(-1, 3).T, axis=0)
    return ((red.T[:, None] * green.T) @ blue).ravel() / len(red)

"""Counts of pairs by camera pair and time gap, on bins that widen with the gap."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.clocks import Seconds
from keras_vreid.matching.neighbours import Rows

Counts = NDArray[np.float32]

# Bins are 0.8 s wide near zero and 8% wide further out, so a year takes under 400 of them.
_KNEE_SECONDS, _STEP, _LONGEST_GAP = 10.0, 0.08, 366 * 86_400
_ANCHORS, _FEWEST_ANCHORS = 4096, 16


@dataclass(frozen=True)
class GapBins:
    """Bins of signed gaps: `side` below zero, one around it, and `side` above."""

    side: int

    @classmethod
    def covering(cls, seconds: float) -> "GapBins":
        return cls(int(np.arcsinh(min(seconds, _LONGEST_GAP) / _KNEE_SECONDS) / _STEP) + 2)

    def __len__(self) -> int:
        return 2 * self.side + 1

    @property
    def edges(self) -> Seconds:
        return _KNEE_SECONDS * np.sinh((np.arange(len(self) + 1) - self.side - 0.5) * _STEP)

    def of(self, gaps: Seconds) -> NDArray[np.int32]:
        """Returns each gap's bin. The outermost ones take all that lies beyond."""
        steps = np.arcsinh((gaps / _KNEE_SECONDS).astype(np.float32)) / np.float32(_STEP)
        return np.rint(steps).clip(-self.side, self.side).astype(np.int32) + self.side

    def smoothing(self, width: float) -> Counts:
        """Returns the matrix that sums each bin's neighbours under a Gaussian of `width` bins."""
        distances = np.abs(np.arange(len(self))[:, None] - np.arange(len(self))) / width
        return (np.exp(-0.5 * distances**2) * (distances < 4)).astype(np.float32)


def count_all_pairs(cameras: Rows, times: Seconds, pairs: Rows, bins: GapBins) -> Counts:
    """Counts, for each listed pair of cameras, all pairs of their sightings by gap.

    A busy first camera is represented by an even sample, so the work is not quadratic.
    """
    order = np.lexsort((times, cameras))
    of_camera = np.split(times[order], np.cumsum(np.bincount(cameras))[:-1])
    # More cameras make more routes, so each gets a smaller sample.
    most = max(_FEWEST_ANCHORS, _ANCHORS // len(of_camera))
    edges = np.concatenate([[-np.inf], bins.edges[1:-1], [np.inf]])
    counts = np.zeros((len(pairs), len(bins)), dtype=np.float32)
    for row, (first, second) in enumerate(pairs):
        total = len(of_camera[first])
        taken = min(total, most)
        anchors = of_camera[first][((np.arange(taken) + 0.5) * total / taken).astype(int)]
        below = of_camera[second].searchsorted(anchors[:, None] + edges).sum(axis=0)
        counts[row] = np.diff(below) * total / taken
    return counts

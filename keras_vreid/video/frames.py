"""Cuts the best few crops of each track from a video, in one pass."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Pixels
from keras_vreid.errors import InputError
from keras_vreid.progress import progress_bar
from keras_vreid.video.box_tracks import areas, intersections, rows_by_frame, track_numbers
from keras_vreid.video.boxes import Boxes, Numbers

_SMALLEST_SIDE, _EDGE, _MOST_HIDDEN = 16, 0.004, 0.15
_SHARPNESS_SIZE = (64, 64)

logger = logging.getLogger(__name__)


class Cut(NamedTuple):
    """An RGB crop, `seconds` after the video's first frame. Frames count from 0."""

    track: int
    frame: int
    seconds: float
    pixels: Pixels


class Video:
    """A video file, which is read once from its start."""

    def __init__(self, file: Path) -> None:
        # OpenCV would also open a stream's address, or a pattern of image names.
        if not file.is_file():
            raise InputError(f"{file} does not exist.")
        self.file, self._capture = file, cv2.VideoCapture(str(file.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise InputError(f"{file} is not a video that can be read, or is damaged.")
        # As the file states them. They are often wrong, so no time is taken from them.
        self.frames = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.rate = self._capture.get(cv2.CAP_PROP_FPS) or 25.0
        sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        self._size = np.tile([self._capture.get(side) for side in sides], 2)

    def cuts(self, boxes: Boxes, per_track: int) -> Iterator[Cut]:
        """Splits each track's best boxes into `per_track` stretches, and yields their sharpest."""
        corners = boxes.corners * (self._size if boxes.fractions else 1)
        tracks = track_numbers(boxes, self.rate)
        stretches = _stretches(boxes.frames, tracks, self._grades(boxes.frames, corners), per_track)
        if not (stretches >= 0).any():
            width, height = self._size[:2].astype(int)
            raise InputError(
                f"No box covers {_SMALLEST_SIDE} pixels a side of {self.file}, "
                f"which is {width} x {height}."
            )
        wanted = np.flatnonzero(stretches >= 0)
        by_frame, left = rows_by_frame(boxes.frames[wanted]), np.bincount(stretches[wanted])
        pixels = corners.clip(0, self._size).round().astype(int)
        best: dict[int, tuple[float, Cut]] = {}
        for frame, seconds, image in self._frames(set(by_frame)):
            for row in wanted[by_frame[frame]]:
                (x0, y0, x1, y1), stretch = pixels[row], stretches[row]
                crop = image[y0:y1, x0:x1]
                if (quality := _quality(crop)) > best.get(stretch, (-1,))[0]:
                    rgb = cv2.cvtColor(crop, cv2.COLOR_BGR2RGB)
                    best[stretch] = quality, Cut(int(tracks[row]), frame, seconds, rgb)
                left[stretch] -= 1
                if not left[stretch]:
                    yield best.pop(stretch)[1]

    def _grades(self, frames: NDArray[np.int64], corners: Numbers) -> NDArray[np.int64]:
        """3 is whole and in clear view, 2 partly hidden, 1 cut by the frame's edge, 0 of no use."""
        inside = corners.clip(0, self._size)
        hidden = np.zeros(len(frames))
        for rows in rows_by_frame(frames).values():
            shared = intersections(inside[rows], inside[rows])
            np.fill_diagonal(shared, 0)
            hidden[rows] = shared.max(axis=1) / np.maximum(areas(inside[rows]), 1)
        margins = np.minimum(corners, self._size - corners) / self._size
        grades = np.where(margins.min(axis=1) > _EDGE, 3 - (hidden > _MOST_HIDDEN), 1)
        return np.where((inside[:, 2:] - inside[:, :2]).min(axis=1) >= _SMALLEST_SIDE, grades, 0)

    def _frames(self, wanted: set[int]) -> Iterator[tuple[int, float, Pixels]]:
        last, first_stamp, previous = max(wanted), 0.0, -1.0
        with progress_bar(last + 1, "Decoding", "frame") as bar:
            for frame in range(last + 1):
                if not self._capture.grab():
                    raise InputError(
                        f"{self.file} ends after {frame} frames, but the boxes go on to frame "
                        f"{last + 1}. They are of another video or stride, "
                        "or the file is cut short."
                    )
                stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                first_stamp = first_stamp if frame else stamp
                # A raw stream has no timestamps, and a damaged one may run backwards.
                seconds = previous = (
                    stamp - first_stamp
                    if stamp - first_stamp > previous
                    else previous + 1 / self.rate
                )
                if frame in wanted:
                    yield frame, seconds, self._capture.retrieve()[1]
                bar.update()
        self._capture.release()


def _stretches(
    frames: NDArray[np.int64], tracks: NDArray[np.int64], grades: NDArray[np.int64], count: int
) -> NDArray[np.int64]:
    """Numbers the stretches of each track's best grade of boxes. Every other box gets -1."""
    top = np.zeros(tracks.max() + 1, np.int64)
    np.maximum.at(top, tracks, grades)
    rows = np.flatnonzero((grades == top[tracks]) & (grades > 0))
    rows = rows[np.lexsort((frames[rows], tracks[rows]))]
    # A tracker may give one id twice in a frame.
    rows = rows[(np.diff(frames[rows], prepend=-1) != 0) | (np.diff(tracks[rows], prepend=-1) != 0)]
    own, stretches = tracks[rows], np.full(len(frames), -1)
    places = np.arange(len(rows)) - own.searchsorted(own)
    stretches[rows] = own * count + places * count // np.bincount(own, minlength=1)[own]
    return stretches


def _quality(crop: Pixels) -> float:
    """Returns the detail left at one size, which blur and distance both lower, times the size."""
    small = cv2.cvtColor(
        cv2.resize(crop, _SHARPNESS_SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY
    )
    return float(cv2.Laplacian(small, cv2.CV_32F).std() * crop.size**0.25)

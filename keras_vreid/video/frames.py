"""Decodes a video file, with each frame's own time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from keras_vreid.data.images import Pixels
from keras_vreid.errors import InputError

# No recording pauses this long between two frames, so its clock must have been reset.
_LONGEST_PAUSE_SECONDS = 3600

logger = logging.getLogger(__name__)


class VideoError(InputError):
    """A video that is missing, or in which no frame can be decoded."""


@contextmanager
def video_stream(file: Path) -> Iterator[Any]:
    """Yields PyAV's stream for the file's picture."""
    if not file.is_file():
        raise VideoError(f"{file} does not exist.")
    try:
        # A playlist could otherwise name addresses on the network.
        options = {"protocol_whitelist": "file"}
        container = av.open(str(file.absolute()), options=options)
    except av.FFmpegError as error:
        raise VideoError(f"{file} is not a video that can be read, or is damaged.") from error
    with container:
        if (stream := container.streams.best("video")) is None or stream.codec_context is None:
            raise VideoError(f"{file} holds no picture that can be decoded.")
        yield stream


def packets_of(stream: Any) -> Iterator[Any]:
    """Yields the stream's packets, as far as the file is whole."""
    try:
        yield from (packet for packet in stream.container.demux(stream) if packet.size)
    except av.FFmpegError:
        logger.warning(f"{stream.container.name} is cut short. It is used up to there.")


@dataclass(frozen=True)
class Frame:
    """A decoded frame, `seconds` after the first. `number` counts from 0."""

    number: int
    seconds: float
    _decoded: Any
    _video: "Video"

    def rgb(self) -> Pixels:
        return self._video.pixels(self._decoded, self._video.size, "rgb24")

    def grey(self, size: tuple[int, int]) -> Pixels:
        """Returns the frame's brightness at (width, height)."""
        return self._video.pixels(self._decoded, size, "gray")


class Video:
    """A video file. Its frames are turned upright, and all have the first one's size.

    Attributes:
        size: Width and height.
        first: The first frame.
        rate: Frames a second, as the file states it. It only times frames that have no timestamp.
        stated_frames: How many frames the file says that it has, or 0.
        seconds: How long the frames that `frames` has yielded last.
    """

    def __init__(self, file: Path) -> None:
        self.file, self.seconds = file, 0.0
        self._scalers: dict[str, Any] = {}
        with video_stream(file) as stream:
            self.rate, self.stated_frames = float(stream.guessed_rate or 25), stream.frames
            if (first := next(self._decode(stream), None)) is None:
                raise VideoError(f"{file} is not a video that can be read, or is damaged.")
        self.first = Frame(0, 0.0, first, self)
        self._turns = round(first.rotation / 90) % 4
        self.size = (first.height, first.width) if self._turns % 2 else (first.width, first.height)

    def frames(self) -> Iterator[Frame]:
        """Decodes each frame once, in order."""
        seconds, step, last_stamp = 0.0, 1 / self.rate, None
        with video_stream(self.file) as stream:
            stream.codec_context.thread_type = "AUTO"
            for number, decoded in enumerate(self._decode(stream)):
                stamp = decoded.time
                # A raw stream has no timestamps, and joined recordings restart theirs.
                elapsed = 0.0 if stamp is None or last_stamp is None else stamp - last_stamp
                if number:
                    seconds += elapsed if 0 < elapsed < _LONGEST_PAUSE_SECONDS else step
                    step = min(elapsed, seconds / number) if elapsed > 0 else step
                last_stamp, self.seconds = stamp, seconds + step
                yield Frame(number, round(seconds, 6), decoded, self)

    def pixels(self, decoded: Any, size: tuple[int, int], layout: str) -> Pixels:
        width, height = size[::-1] if self._turns % 2 else size
        # A scaler takes longer to set up than to run.
        scaler = self._scalers.setdefault(layout, av.video.reformatter.VideoReformatter())
        scaled = scaler.reformat(decoded, width, height, layout, interpolation="AREA")
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), self._turns))

    def _decode(self, stream: Any) -> Iterator[Any]:
        for packet in packets_of(stream):
            yield from _decoded(stream, packet)
        yield from _decoded(stream, None)


def _decoded(stream: Any, packet: Any) -> list[Any]:
    """Returns the frames that a packet completes, and none for a damaged packet."""
    try:
        frames = stream.decode(packet)
    except av.FFmpegError:
        return []
    for frame in frames:
        frame.time_base = stream.time_base
    return frames

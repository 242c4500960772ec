"""Recognises the same footage in a copy, in another container, or in a file that has grown."""

import hashlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from keras_vreid.video.frames import VideoError, packets_of, video_stream


@dataclass(frozen=True)
class Footage:
    """Hashes of a video's compressed frames.

    Attributes:
        opening: Of the first frame.
        body: Of all but the last, which a file that is still being written may hold only in part.
        whole: Of all.
    """

    frames: int
    opening: str
    body: str
    whole: str

    @classmethod
    def of(cls, file: Path, most_frames: int | None = None) -> "Footage":
        digest, frames, opening, body = hashlib.sha256(), 0, "", ""
        with video_stream(file) as stream:
            for packet in islice(packets_of(stream), most_frames):
                body = digest.hexdigest()
                digest.update(packet)
                frames, opening = frames + 1, opening or digest.hexdigest()
        if not frames:
            raise VideoError(f"{file} holds no frames.")
        return cls(frames, opening[:16], body[:16], digest.hexdigest()[:16])

    def is_start_of(self, other: "Footage", other_file: Path) -> bool:
        """Says whether the other video begins with all of this one, or is the same."""
        if self.frames >= other.frames or self.opening != other.opening:
            return self == other
        return other_file.is_file() and Footage.of(other_file, self.frames).body == self.body

"""Writes a video again with its boxes, ids, count lines and running counts."""

import hashlib
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from keras_vreid.atomic import staging_folder
from keras_vreid.data.images import Pixels
from keras_vreid.progress import progress_bar
from keras_vreid.reports.camera_view import COLOURS
from keras_vreid.video.counting import CameraCount, Counted
from keras_vreid.video.frames import Video, VideoError, video_stream

# Smaller videos are enlarged to this width, so that the text can be read.
_LEAST_WIDTH = 704
_YELLOW, _GREY = (255, 255, 0), (170, 170, 170)
_MILLISECONDS = Fraction(1, 1000)


def annotate_video(count: CameraCount, clip: int, file: Path) -> None:
    """Writes one of a camera's videos as MP4, unless `file` already shows the same."""
    entry, start, end = count.entries[clip], count.starts[clip], count.ends[clip]
    passes = [
        each
        for each in count.passes
        if each.vehicle.clip == clip
        or (entry.clip.start is not None and each.vehicle.first < end and each.vehicle.last > start)
    ]
    drawn = [
        (p.track, p.vehicle.first - start, p.vehicle.last - start, p.crossings) for p in passes
    ]
    signature = hashlib.sha256(repr((entry.folder, count.lines, drawn)).encode()).hexdigest()
    with suppress(VideoError), video_stream(file) as earlier:
        if earlier.container.metadata.get("comment") == signature:
            return

    video = Video(Path(entry.clip.file))
    scale = max(1, _LEAST_WIDTH / video.size[0])
    # The usual colour format needs even sides.
    size = tuple(2 * round(side * scale / 2) for side in video.size)
    firsts, lasts = np.reshape([(p.vehicle.first, p.vehicle.last) for p in passes], (-1, 2)).T
    tallies = _tallies(count, passes, start)
    with (
        staging_folder(file) as staging,
        progress_bar(entry.footage.frames, f"Drawing {file.name}", "frame") as bar,
    ):
        with av.open(staging / file.name, "w") as output:
            output.metadata["comment"] = signature
            rate = Fraction(video.rate).limit_denominator(1001)
            stream = output.add_stream("libx264", rate, {"preset": "veryfast"})
            stream.codec_context.width, stream.codec_context.height = size
            stream.codec_context.time_base, stamp = _MILLISECONDS, -1
            for frame in video.frames():
                now, pixels = start + frame.seconds, cv2.resize(frame.rgb(), size)
                for number in np.flatnonzero((firsts <= now) & (now <= lasts)):
                    _draw_pass(pixels, passes[number], now, scale)
                for line in count.lines:
                    ends = np.multiply(line[1:], scale).clip(-1e6, 1e6).astype(int).tolist()
                    cv2.line(pixels, ends[:2], ends[2:], _YELLOW, 2, cv2.LINE_AA)
                for row, (name, times) in enumerate(tallies.items(), start=1):
                    text = f"{name}: {times.searchsorted(now, 'right')}"
                    _write(pixels, text, (4, row * max(22, size[1] // 30)), _YELLOW, 0.6)
                picture = av.VideoFrame.from_ndarray(np.asarray(pixels, np.uint8), "rgb24")
                picture.pts = stamp = max(stamp + 1, round(1000 * frame.seconds))
                picture.time_base = _MILLISECONDS
                output.mux(stream.encode(picture))
                bar.update()
            output.mux(stream.encode(None))
        (staging / file.name).replace(file)


def _tallies(count: CameraCount, passes: list[Counted], start: float) -> dict[str, np.ndarray]:
    """Returns the times at which each running count goes up."""
    times: dict[str, list[float]] = {
        f"{line.name} {way}": [] for line in count.lines for way in line.directions
    }
    for each in passes:
        for event in count.events_of(each):
            if event.seconds >= start:
                times.setdefault(f"{event.line} {event.direction}".strip(), []).append(
                    event.seconds
                )
    return {name: np.sort(seconds) for name, seconds in times.items()}


def _draw_pass(pixels: Pixels, each: Counted, now: float, scale: float) -> None:
    vehicle = each.vehicle
    left, top, right, bottom = (vehicle.boxes_at(np.array(now)) * scale).astype(int).tolist()
    colour = tuple(bytes.fromhex(COLOURS[vehicle.direction][1:])) if each.moves else _GREY
    has_crossed = any(crossing.seconds <= now for crossing in each.crossings)
    cv2.rectangle(pixels, (left, top), (right, bottom), colour, 3 if has_crossed else 1)
    if each.moves:
        label = f"{each.track.rpartition('-')[2]} {vehicle.vehicle_class}"
        _write(pixels, label, (left, top - 3), colour, 0.4)


def _write(
    pixels: Pixels, text: str, at: tuple[int, int], colour: tuple[int, ...], size: float
) -> None:
    size *= max(1, pixels.shape[0] / 720)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    cv2.rectangle(pixels, (at[0], at[1] - height), (at[0] + width, at[1] + below), (0, 0, 0), -1)
    cv2.putText(pixels, text, at, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)

"""A drawn road with known traffic, and a detector that finds its vehicles by their colours."""

from fractions import Fraction

import av
import cv2
import numpy as np

SIZE = (320, 180)
COLOURS = {"car": (230, 30, 30), "bus": (30, 30, 230), "truck": (30, 220, 30)}

_ROAD = cv2.resize(np.random.RandomState(0).randint(80, 120, (30, 53), np.uint8), SIZE)
_PAINT = cv2.resize(np.random.RandomState(1).uniform(0.6, 1, (8, 10)), (40, 30))


def drawn(vehicles):
    """Returns a frame with a 40 x 30 vehicle at each (class, left, top)."""
    frame = np.pad(np.dstack([_ROAD] * 3), ((30, 30), (40, 40), (0, 0)))
    for kind, left, top in vehicles:
        x, y = round(left) + 40, round(top) + 30
        if 0 <= x <= SIZE[0] + 40 and 0 <= y <= SIZE[1] + 30:
            frame[y : y + 30, x : x + 40] = _PAINT[..., None] * COLOURS[kind]
    return np.ascontiguousarray(frame[30:-30, 40:-40])


def write_video(file, frames, rate=10, stamps=None, **metadata):
    """`stamps` are each frame's milliseconds, for a video whose rate varies."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(file, "w") as output:
        output.metadata.update(metadata)
        stream = output.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "18"})
        if stamps:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width, _ = pixels.shape
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = stamps[number] if stamps else number
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file


def film(file, traffic, until, since=0, **options):
    """Records `traffic`, which gives the vehicles at a time, at 10 frames a second."""
    ticks = range(round(10 * since), round(10 * until))
    return write_video(file, (drawn(traffic(tick / 10)) for tick in ticks), **options)


def detect_colours(frame):
    boxes, classes = [], []
    for kind, colour in COLOURS.items():
        is_painted = frame[..., np.argmax(colour)].astype(int) - np.median(frame, axis=2) > 50
        parts = cv2.connectedComponentsWithStats(is_painted.astype(np.uint8))[2][1:]
        for left, top, width, height, area in parts.tolist():
            if area > 200:
                boxes.append((left, top, left + width, top + height))
                classes.append(kind)
    return boxes, [0.9] * len(boxes), classes

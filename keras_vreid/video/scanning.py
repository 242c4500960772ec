"""The one pass over a video: decode, detect, track, and keep each track's best crops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from keras_vreid.data.images import Pixels, encode_image
from keras_vreid.progress import progress_bar
from keras_vreid.video.box_files import GivenBoxes
from keras_vreid.video.boxes import Detections, clipped, detections
from keras_vreid.video.crop_choice import CropChoice, best_crops, grades_of
from keras_vreid.video.frames import Frame, Video
from keras_vreid.video.ghosts import without_ghosts
from keras_vreid.video.mending import parts_of_passes
from keras_vreid.video.motion import NO_POINTS, flow_size, has_changed, measure_motion, speed_of
from keras_vreid.video.passes import Pass, joined
from keras_vreid.video.tracking import Span, Track, Tracker

Detect = Callable[[Pixels], Detections]

# Flow is measured up to 15 times a second.
_FLOW_SECONDS = 1 / 15.5
# As a share of the frame. No vehicle crosses the view between two detections.
_MOST_TRAVEL = 0.5


class Keyframe(NamedTuple):
    """A frame, the motion since the last such frame, and the vehicles in it."""

    frame: Frame
    span: Span
    found: Detections


def detected(
    video: Video, detect: Detect, rate: float, map_in_order: Callable[..., Iterable[Any]] = map
) -> Iterable[Keyframe]:
    """Detects `rate` frames a second: more where traffic is fast, and none while all is still."""

    def keyframe(job: tuple[Frame, Span, Pixels | None]) -> Keyframe:
        frame, span, pixels = job
        return Keyframe(frame, span, detections([]) if pixels is None else detect(pixels))

    return map_in_order(keyframe, _frames_to_detect(video, 1 / rate))


def _frames_to_detect(video: Video, interval: float) -> Iterator[tuple[Frame, Span, Pixels | None]]:
    flow, due, travel = _Flow(video), interval / 2, 0.0
    last_detected: Pixels | None = None
    is_moving = True
    for frame in video.frames():
        if not flow.is_due(frame):
            continue
        grey = flow.grey(frame)
        is_moving = is_moving or has_changed(last_detected, grey)
        if not is_moving:
            flow.restart(frame, grey)
            due = max(due, frame.seconds + interval / 2)
            continue
        travel += flow.extend(frame, grey)
        if frame.seconds >= due or travel >= _MOST_TRAVEL:
            yield frame, flow.cut(), frame.rgb()
            due, travel = min(due, frame.seconds) + interval, 0.0
            due, last_detected, is_moving = max(due, frame.seconds + interval / 2), grey, False
    # Flow alone covers up to half an interval at each end of the video.
    needs_detection = last_detected is None or (is_moving and due - frame.seconds < interval / 2)
    if frame.seconds > flow.span.times[-1]:
        flow.extend(frame, flow.grey(frame))
    yield frame, flow.cut(), frame.rgb() if needs_detection else None


def given(video: Video, boxes: GivenBoxes) -> Iterator[Keyframe]:
    """Takes another tool's boxes. Flow bridges the frames that it skipped, if they are many."""
    flow, is_sparse = _Flow(video), boxes.step > 2 * _FLOW_SECONDS * video.rate
    for frame in video.frames():
        found = boxes.in_frame(frame.number)
        if found is not None or (is_sparse and flow.is_due(frame)):
            is_needed = is_sparse and boxes.are_near(frame.number)
            flow.extend(frame, flow.grey(frame) if is_needed else None)
        if found is not None:
            yield Keyframe(frame, flow.cut(), found)
    if flow.span.motions:
        yield Keyframe(frame, flow.cut(), detections([]))


class _Flow:
    """Collects the motion since the last detected frame."""

    def __init__(self, video: Video) -> None:
        self.span, self._frame_size = Span([]), video.size
        self._last: Pixels | None = None

    def grey(self, frame: Frame) -> Pixels:
        return frame.grey(flow_size(self._frame_size))

    def is_due(self, frame: Frame) -> bool:
        return not self.span.times or frame.seconds - self.span.times[-1] >= _FLOW_SECONDS

    def restart(self, frame: Frame, grey: Pixels) -> None:
        self.span, self._last = Span([frame.seconds]), grey

    def extend(self, frame: Frame, grey: Pixels | None) -> float:
        """Returns how far the fastest vehicle moved, as a share of the frame."""
        motion = NO_POINTS
        if grey is not None and self._last is not None:
            motion = measure_motion(self._last, grey, self._frame_size)
        if self.span.times:
            self.span.motions.append(motion)
        self.span.times.append(frame.seconds)
        self._last = grey
        return speed_of(motion, self._frame_size)

    def cut(self) -> Span:
        finished, self.span = self.span, Span(self.span.times[-1:])
        return finished


def scan(
    video: Video, keyframes: Iterable[Keyframe], folder: Path, min_score: float, per_track: int
) -> list[Pass]:
    """Returns the video's passes in order of time, and writes their crops into `folder`."""
    tracker = Tracker(video.size, min_score)
    tracks: list[Pass] = []
    choices: dict[Track, CropChoice] = {}

    def finish(track: Track) -> None:
        choice, crops = choices.pop(track), []
        for crop, pixels in choice.chosen():
            crops.append(crop._replace(file=f"{len(tracks)}-{crop.frame}.jpg"))
            (folder / crops[-1].file).write_bytes(encode_image(pixels, ".jpg"))
        ids = [track.given_id] * (track.given_id >= 0)
        colours = choice.colours / (choice.colours.sum() or 1)
        path = track.rows(video.size)
        tracks.append(Pass(path, dict(track.votes), track.score, colours, crops, ids))

    with progress_bar(video.stated_frames or None, video.file.name, "frame") as bar:
        for frame, span, found in keyframes:
            continued = tracker.update(span, found)
            boxes = found.boxes[list(continued)]
            pixels = frame.rgb() if continued else None
            corners = clipped(boxes, video.size).round().astype(int)
            for track, (left, top, right, bottom), grade in zip(
                continued.values(), corners, grades_of(boxes, video.size).tolist(), strict=True
            ):
                choice = choices.setdefault(track, CropChoice(per_track))
                if grade and pixels is not None:
                    choice.offer(pixels[top:bottom, left:right], frame.number, frame.seconds, grade)
            for track in tracker.pop_ended():
                finish(track)
            bar.update(frame.number - bar.n)
    for track in tracker.live:
        finish(track)
    passes = without_ghosts([joined([tracks[n] for n in part]) for part in parts_of_passes(tracks)])
    return _with_best_crops(passes, tracks, folder, per_track)


def _with_best_crops(
    passes: list[Pass], tracks: list[Pass], folder: Path, count: int
) -> list[Pass]:
    """Names the crops that each mended pass keeps, and deletes the others."""
    named = []
    for number, each in enumerate(passes, start=1):
        crops = []
        for crop in {crop.frame: crop for crop in best_crops(each.crops, count)}.values():
            crops.append(crop._replace(file=f"t{number:05d}_f{crop.frame + 1:07d}.jpg"))
            (folder / crop.file).rename(folder / crops[-1].file)
        named.append(replace(each, crops=crops))
    for track in tracks:
        for crop in track.crops:
            (folder / crop.file).unlink(missing_ok=True)
    return named

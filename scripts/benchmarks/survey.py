"""Times `survey` beside the same detectors with ByteTrack, after start-up.

The junction's folder lies beside the two-camera one. VREID_YOLOX may name YOLOX-nano's ONNX file.
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import cv2

import keras_vreid as vreid
from keras_vreid.video.boxes import detections
from keras_vreid.video.frames import Video
from keras_vreid.video.scanning import detected
from scripts.benchmarks import Bench, Row
from scripts.harness import run_peer
from scripts.junction import LINE, Junction, downward_counts

FULL_HD = (1920, 1080)


def measure(bench: Bench) -> Iterator[Row]:
    folder, detr = bench.data.parent / "junction", vreid.Detector()
    junction = Junction(folder, every=4)
    yield _compare(bench, junction, detr, "detr", None)
    # ByteTrack loses most vehicles on the few frames that we detect, so it gets more too.
    yield _compare(bench, Junction(folder, every=8), detr, "detr", 5)
    if yolox := os.environ.get("VREID_YOLOX"):
        yield _compare(bench, junction, vreid.Detector(yolox), yolox, 1)

    large = _enlarged(junction.videos[0], bench.scratch / "large.mp4")
    detr(Video(large).first.rgb())
    began = time.perf_counter()
    (video,) = vreid.survey(large, bench.scratch / "large", detector=detr).videos
    speed = video["seconds"] / (time.perf_counter() - began)
    yield Row("`vreid survey`", "a junction clip, enlarged to full HD", f"{speed:.1f}x real time")


def _compare(bench: Bench, junction: Junction, detector: Any, model: str, step: int | None) -> Row:
    """The peer detects each `step`th frame or, with None, the frames that we do."""
    detector(Video(junction.videos[0]).first.rgb())
    began = time.perf_counter()
    survey = junction.survey(bench.scratch / str(time.time_ns()), detector=detector)
    elapsed, seconds = time.perf_counter() - began, sum(row["seconds"] for row in survey.videos)

    frames = {str(file): _frames(Video(file), detector.rate, step) for file in junction.videos}
    job = bench.scratch / "job.json"
    job.write_text(json.dumps({"detector": model, "line": LINE, "frames": frames}))
    peer = run_peer(bench.peer_python, "bytetrack_counting.py", job)
    name, runtime = ("DETR", "PyTorch") if model == "detr" else ("YOLOX-nano", "ONNX Runtime")
    which = {None: "the same frames", 1: "every frame"}.get(step, f"every {step}th frame")
    return Row(
        f"`vreid survey` with {name}",
        f"{len(junction.videos)} junction clips, {junction.vehicles} vehicles",
        f"{seconds / elapsed:.1f}x real time, "
        f"{junction.miscounted(downward_counts(survey))} miscounted",
        f"{runtime} and ByteTrack on {which}: {seconds / peer['seconds']:.1f}x, "
        f"{junction.miscounted(peer['counts'])} miscounted",
        peer["seconds"] / elapsed,
    )


def _frames(video: Video, rate: float, step: int | None) -> list[int]:
    if step:
        return list(range(0, video.stated_frames, step))
    looks = detected(video, lambda _: detections([[0, 0, 1, 1]]), rate)
    return [look.frame.number for look in looks if len(look.found.boxes)]


def _enlarged(source: Path, target: Path) -> Path:
    with av.open(target, "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "superfast"})
        stream.width, stream.height = FULL_HD
        for frame in Video(source).frames():
            pixels = cv2.resize(frame.rgb(), FULL_HD)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode(None))
    return target

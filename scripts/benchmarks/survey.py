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
import numpy as np

import keras_vreid as vreid
from keras_vreid.video.boxes import detections
from keras_vreid.video.frames import Video
from keras_vreid.video.scanning import detected
from scripts.benchmarks import Bench, Row
from scripts.harness import run_peer
from scripts.junction import LINE, Junction, downward_counts

FULL_HD = (1920, 1080)


def measure(bench: Bench) -> Iterator[Row]:
    junction = Junction(bench.data.parent / "junction", every=3)
    detr = vreid.Detector()
    elapsed, survey = _time_survey(bench, junction, detr)
    seconds = sum(row["seconds"] for row in survey.videos)
    clips, speed = f"{len(junction.videos)} junction clips", seconds / elapsed
    frames = {
        str(video): [
            look.frame.number
            for look in detected(Video(video), lambda _: detections([[0, 0, 1, 1]]), detr.rate)
            if len(look.found.boxes)
        ]
        for video in junction.videos
    }
    peer = _run_peer(bench, "detr", frames)
    yield Row(
        "`vreid survey`",
        f"{clips}, 352 x 288",
        f"{speed:.1f}x real time",
        f"PyTorch and ByteTrack on the same frames: {seconds / peer['seconds']:.1f}x, "
        f"{_errors(junction, peer['counts'], survey)}",
        peer["seconds"] / elapsed,
    )

    if yolox := os.environ.get("VREID_YOLOX"):
        elapsed, survey = _time_survey(bench, junction, vreid.Detector(yolox))
        frames = {str(video): list(range(Video(video).stated_frames)) for video in junction.videos}
        peer = _run_peer(bench, yolox, frames)
        yield Row(
            "`vreid survey` with YOLOX-nano",
            clips,
            f"{seconds / elapsed:.1f}x real time",
            f"ONNX Runtime and ByteTrack on every frame: {seconds / peer['seconds']:.1f}x, "
            f"{_errors(junction, peer['counts'], survey)}",
            peer["seconds"] / elapsed,
        )

    large = _enlarged(junction.videos[0], bench.scratch / "large.mp4")
    detr(Video(large).first.rgb())
    began = time.perf_counter()
    (video,) = vreid.survey(large, bench.scratch / "large", detector=detr).videos
    speed = video["seconds"] / (time.perf_counter() - began)
    yield Row("`vreid survey`", "a junction clip, enlarged to full HD", f"{speed:.1f}x real time")


def _time_survey(bench: Bench, junction: Junction, detector: Any) -> tuple[float, Any]:
    detector(np.zeros((288, 352, 3), np.uint8))
    began = time.perf_counter()
    survey = junction.survey(bench.scratch / str(time.time_ns()), detector=detector)
    return time.perf_counter() - began, survey


def _run_peer(bench: Bench, detector: str, frames: dict[str, list[int]]) -> Any:
    job = bench.scratch / "job.json"
    job.write_text(json.dumps({"detector": detector, "line": LINE, "frames": frames}))
    return run_peer(bench.peer_python, "bytetrack_counting.py", job)


def _errors(junction: Junction, counts: dict[str, int], survey: Any) -> str:
    theirs, ours = junction.miscounted(counts), junction.miscounted(downward_counts(survey))
    return f"miscounting {theirs} of {junction.vehicles} to our {ours}"


def _enlarged(source: Path, target: Path) -> Path:
    with av.open(target, "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "superfast"})
        stream.width, stream.height = FULL_HD
        for frame in Video(source).frames():
            pixels = cv2.resize(frame.rgb(), FULL_HD)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode(None))
    return target

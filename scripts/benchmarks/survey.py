"""Times `survey` beside the same detectors with ByteTrack, after start-up.

The junction's folder lies beside the two-camera one. VREID_YOLOX may name YOLOX-nano's ONNX file.
"""

import json
import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2

import keras_vreid as vreid
from keras_vreid.video.frames import Video
from scripts.benchmarks import Bench, Row
from scripts.harness import run_peer
from scripts.junction import LINE, Junction, downward_counts

FULL_HD = (1920, 1080)


def prepare(bench: Bench) -> Path:
    """Fetches and converts the detector, and returns a clip that is enlarged to full HD."""
    (clip, *_), frames = Junction(bench.data.parent / "junction").videos, bench.size(250, 5)
    vreid.Detector()(Video(clip).first.rgb())
    return bench.prepared(f"full-hd-{frames}", partial(_enlarge, clip, frames)) / "large.mp4"


def measure(bench: Bench) -> Iterator[Row]:
    folder, detr = bench.data.parent / "junction", vreid.Detector()
    # ByteTrack loses most vehicles on the few frames that we detect, so it gets more.
    yield _compare(bench, Junction(folder, bench.size(8, 16)), detr, "detr", bench.size(5, 125))
    if yolox := os.environ.get("VREID_YOLOX"):
        junction = Junction(folder, bench.size(4, 16))
        yield _compare(bench, junction, vreid.Detector(yolox), yolox, bench.size(1, 25))

    large = prepare(bench)
    detr(Video(large).first.rgb())
    began = time.perf_counter()
    (video,) = vreid.survey(large, bench.scratch / "large", detector=detr).videos
    speed = video["seconds"] / (time.perf_counter() - began)
    yield Row("`vreid survey`", "a junction clip, enlarged to full HD", f"{speed:.1f}x real time")


def _compare(bench: Bench, junction: Junction, detector: Any, model: str, step: int) -> Row:
    """The peer detects each `step`th frame."""
    detector(Video(junction.videos[0]).first.rgb())
    began = time.perf_counter()
    survey = junction.survey(bench.scratch / str(time.time_ns()), detector=detector)
    elapsed, seconds = time.perf_counter() - began, sum(row["seconds"] for row in survey.videos)

    frames = {str(file): [*range(0, Video(file).stated_frames, step)] for file in junction.videos}
    job = bench.scratch / "job.json"
    job.write_text(json.dumps({"detector": model, "line": LINE, "frames": frames}))
    peer = run_peer(bench.peer_python, "bytetrack_counting.py", job)
    name, runtime = ("DETR", "PyTorch") if model == "detr" else ("YOLOX-nano", "ONNX Runtime")
    which = "every frame" if step == 1 else f"every {step}th frame"
    return Row(
        f"`vreid survey` with {name}",
        f"{len(junction.videos)} junction clips, {junction.vehicles} vehicles",
        f"{seconds / elapsed:.1f}x real time, "
        f"{junction.miscounted(downward_counts(survey))} miscounted",
        f"{runtime} and ByteTrack on {which}: {seconds / peer['seconds']:.1f}x, "
        f"{junction.miscounted(peer['counts'])} miscounted",
        peer["seconds"] / elapsed,
    )


def _enlarge(source: Path, frames: int, folder: Path) -> None:
    with av.open(folder / "large.mp4", "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "superfast"})
        stream.codec_context.width, stream.codec_context.height = FULL_HD
        for frame in islice(Video(source).frames(), frames):
            pixels = cv2.resize(frame.rgb(), FULL_HD)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode(None))

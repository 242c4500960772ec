"""Times `embed_boxes` on a full-HD frame, beside boxmot's default appearance model."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_peer

COUNTS = (1, 5, 20)
ROUNDS = {"fast": 15, "default": 3}


def frame_with_boxes(files: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Pastes crops into a BGR frame, from 60 to 400 pixels wide. The first is of middle size."""
    rng, frame = np.random.default_rng(0), np.full((1080, 1920, 3), 110, np.uint8)
    boxes = []
    for file, width in zip(files, [230, *rng.integers(60, 400, max(COUNTS) - 1)], strict=False):
        height = round(0.8 * width)
        left, top = rng.integers((1920 - width, 1080 - height))
        frame[top : top + height, left : left + width] = cv2.resize(
            cv2.imread(file), (width, height)
        )
        boxes.append((left, top, left + width, top + height))
    return frame, np.float32(boxes)


def measure(bench: Bench) -> Iterator[Row]:
    frame, boxes = frame_with_boxes(bench.files("val"))
    np.save(bench.scratch / "frame.npy", frame)
    np.save(bench.scratch / "boxes.npy", boxes)
    theirs = run_peer(bench.peer_python, "boxmot_appearance.py", bench.scratch, *COUNTS)
    for name, rounds in ROUNDS.items():
        embedder = vreid.Embedder(name)
        jobs = {n: partial(embedder.embed_boxes, frame, boxes[:n], bgr=True) for n in COUNTS}
        for (count, ours), peer in zip(
            median_seconds(jobs, bench.size(rounds, 1)).items(), theirs, strict=True
        ):
            yield Row(
                f"`embed_boxes`, `{name}` in {embedder.precision}",
                f"{count} of a full-HD frame's boxes",
                f"{1000 * ours:.1f} ms",
                f"boxmot's OSNet x0.25: {1000 * peer:.1f} ms",
                peer / ours,
            )

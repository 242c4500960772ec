"""In the peers' environment: counts a line's crossings with a detector and ByteTrack.

Takes a JSON file of `detector` ("detr" or an ONNX file of YOLOX), `line`, and `frames`, which lists
the frames to detect in each video. Prints the seconds taken after start-up, and the counts.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

Detect = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def detr() -> tuple[Detect, float]:
    import torch
    from transformers import DetrForObjectDetection

    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()

    @torch.inference_mode()
    def detect(bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = (bgr[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        outputs = model(pixel_values=torch.from_numpy(np.float32(pixels[None])).permute(0, 3, 1, 2))
        scores = outputs.logits[0].softmax(-1)[:, [3, 4, 6, 8]].sum(-1)
        return outputs.pred_boxes[0].numpy() * (bgr.shape[1::-1] * 2), scores.numpy()

    return detect, 0.8


def yolox(file: str) -> tuple[Detect, float]:
    import onnxruntime

    session = onnxruntime.InferenceSession(file)
    (given,) = session.get_inputs()
    side = given.shape[-1]
    cells = np.array(
        [(x, y, s) for s in (8, 16, 32) for y in range(side // s) for x in range(side // s)]
    )

    def detect(bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = side / max(bgr.shape)
        resized = cv2.resize(bgr, None, fx=scale, fy=scale)
        padded = np.full((side, side, 3), 114, np.uint8)
        padded[: resized.shape[0], : resized.shape[1]] = resized
        rows = session.run(None, {given.name: cv2.dnn.blobFromImage(padded)})[0][0]
        boxes = np.hstack([rows[:, :2] + cells[:, :2], np.exp(rows[:, 2:4])]) * cells[:, 2:] / scale
        return boxes, rows[:, 4] * rows[:, 5:][:, [2, 3, 5, 7]].max(axis=1)

    return detect, 0.35


def count(video: str, frames: list[int], detect: Detect, threshold: float, line: list[int]) -> int:
    capture, wanted = cv2.VideoCapture(video), set(frames)
    tracker = ByteTrackTracker(
        frame_rate=capture.get(cv2.CAP_PROP_FPS) * len(frames) / (max(frames) + 1),
        track_activation_threshold=threshold,
        high_conf_det_threshold=threshold,
    )
    left, level, right, _ = line
    above, crossed = set(), set()
    for number in range(max(frames) + 1):
        capture.grab()
        if number not in wanted:
            continue
        boxes, scores = detect(capture.retrieve()[1])
        kept = scores > threshold / 2
        found = sv.Detections(sv.xcycwh_to_xyxy(boxes[kept]), confidence=scores[kept])
        tracked = tracker.update(found.with_nms(0.45, class_agnostic=True))
        for (x1, _, x2, bottom), track in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            if bottom < level and track >= 0:
                above.add(track)
            elif track in above and left <= (x1 + x2) / 2 <= right:
                crossed.add(track)
    return len(crossed)


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    detect, threshold = detr() if job["detector"] == "detr" else yolox(job["detector"])
    detect(np.zeros((288, 352, 3), np.uint8))
    began = time.perf_counter()
    counts = {
        Path(video).name: count(video, frames, detect, threshold, job["line"])
        for video, frames in job["frames"].items()
    }
    print(json.dumps({"seconds": time.perf_counter() - began, "counts": counts}))


if __name__ == "__main__":
    main()

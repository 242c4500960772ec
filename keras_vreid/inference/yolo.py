"""Runs an ONNX export of YOLOX, YOLOv5 or Ultralytics on OpenVINO."""

import ast
import queue
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from keras_vreid.data.images import Pixels
from keras_vreid.errors import InputError
from keras_vreid.hub import sha256_of
from keras_vreid.startup import import_openvino
from keras_vreid.video.boxes import Numbers, around
from keras_vreid.video.classes import COCO

_PADDING, _COCO_CLASSES, _USUAL_SIDE = 114, 80, 640
_YOLOX_STRIDES = (8, 16, 32)


class Yolo:
    """Its kind is read from the file's metadata and from the shape of its output."""

    scores_add_up, min_score, rate = False, 0.35, 3.0

    def __init__(self, file: Path, longer_side: int | None) -> None:
        core = import_openvino().Core()
        self._file, self.identity = file, f"onnx {sha256_of(file)} {longer_side}"
        try:
            model = core.read_model(file)
            if model.input().partial_shape[2].is_dynamic:
                side = -(-(longer_side or _USUAL_SIDE) // 32) * 32
                model.reshape([1, 3, side, side])
            else:
                model.reshape(
                    [1, 3, *(d.get_length() for d in list(model.input().partial_shape)[2:])]
                )
            settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "f32"}
            self._compiled = core.compile_model(model, "CPU", settings)
            _, _, self._height, self._width = model.input().shape
            _, rows, columns = model.output(0).partial_shape
        except (RuntimeError, ValueError) as error:
            raise self._unknown(str(error).strip().splitlines()[-1]) from error
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

        facts = {
            name: model.get_rt_info(["framework", name]).astype(str)
            for name in ("names", "task")
            if model.has_rt_info(["framework", name])
        }
        if facts.get("task", "detect") not in ("detect", "segment"):
            raise self._unknown(f"its task is {facts['task']}")
        listed = ast.literal_eval(facts.get("names", "[]"))
        self.names: dict[int, str] = dict(listed if isinstance(listed, dict) else enumerate(listed))
        self._cells = np.concatenate([self._cells_at(stride) for stride in _YOLOX_STRIDES])
        rows, columns = (d.get_length() if d.is_static else 0 for d in (rows, columns))
        if rows == len(self._cells) and columns > 5:
            self._kind, classes = "yolox", columns - 5
        elif rows == 3 * len(self._cells) and columns > 5:
            self._kind, classes = "yolov5", columns - 5
        elif columns > rows > 4:
            self._kind, classes = "ultralytics", rows - 4
        elif columns >= 6 and (self.names or columns == 6):
            self._kind, classes = "suppressed", _COCO_CLASSES
        else:
            raise self._unknown(f"its output is {model.output(0).partial_shape}")
        # A segmenter's mask coefficients follow its classes.
        self._classes = len(self.names) or classes
        self.names = self.names or (COCO if classes == _COCO_CLASSES else {})

    def candidates(self, frame: Pixels) -> tuple[Numbers, Numbers]:
        """Returns boxes in the frame's pixels, and each one's score for every class."""
        height, width, _ = frame.shape
        scale = min(self._height / height, self._width / width)
        height, width = round(height * scale), round(width * scale)
        is_yolox = self._kind == "yolox"
        # YOLOX pads below and to the right, and takes BGR in 0-255.
        top, left = (
            (0, 0) if is_yolox else ((self._height - height) // 2, (self._width - width) // 2)
        )
        padded = np.full((self._height, self._width, 3), _PADDING, np.uint8)
        padded[top : top + height, left : left + width] = cv2.resize(frame, (width, height))
        images = cv2.dnn.blobFromImage(padded, 1 if is_yolox else 1 / 255, swapRB=is_yolox)
        boxes, scores = self._decode(self._run(images)[0])
        return (boxes - (left, top, left, top)) / scale, scores

    def _run(self, images: Any) -> Any:
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._compiled.create_infer_request()
        request.start_async(images)
        request.wait()
        output = request.get_output_tensor(0).data.astype(np.float32)
        self._idle.put(request)
        return output

    def _decode(self, rows: Any) -> tuple[Numbers, Numbers]:
        if self._kind == "suppressed":
            return rows[:, :4], rows[:, 4:5] * (rows[:, 5:6] == np.arange(self._classes))
        if self._kind == "ultralytics":
            return around(rows[:2].T, rows[2:4].T), rows[4 : 4 + self._classes].T
        middles, sizes = rows[:, :2], rows[:, 2:4]
        # Unless YOLOX was exported with its decoding, it gives offsets from each cell.
        if self._kind == "yolox" and np.median(middles[:, 0]) < self._width / 4:
            strides = self._cells[:, 2:]
            middles, sizes = (middles + self._cells[:, :2]) * strides, np.exp(sizes) * strides
        return around(middles, sizes), rows[:, 4:5] * rows[:, 5 : 5 + self._classes]

    def _cells_at(self, stride: int) -> Any:
        rows, columns = np.indices((self._height // stride, self._width // stride)).reshape(2, -1)
        return np.column_stack([columns, rows, np.full(len(rows), stride)])

    def _unknown(self, reason: str) -> InputError:
        return InputError(f"{self._file} is not a detector from YOLOX or Ultralytics: {reason}")

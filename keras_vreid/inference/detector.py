"""`Detector`: finds the vehicles in a frame."""

import os
from pathlib import Path

import numpy as np

from keras_vreid.data.images import Pixels, as_rgb
from keras_vreid.errors import InputError
from keras_vreid.inference.detr import Detr
from keras_vreid.inference.loading import EngineName, Precision
from keras_vreid.inference.yolo import Yolo
from keras_vreid.video.boxes import Detections, detections, without_repeats
from keras_vreid.video.classes import Classes, wanted_classes

# As a share of `min_score`. Such a box may continue a track.
_WEAKEST = 0.6


class Detector:
    """Finds vehicles in RGB frames. It is safe across threads.

    Args:
        model: "detr" is facebook/detr-resnet-50, which is downloaded on first use. Or a folder
            that holds its `model.safetensors`, or an ONNX export of YOLOX or Ultralytics.
        classes: The numbers or names of the classes to find. The default is the motor vehicles.
        min_score: The score from which a box starts a track. The default suits the model.
        size: The longer side to which frames are resized. More finds smaller vehicles, slowly.
        engine: As for `Embedder`, for DETR. An ONNX file runs on OpenVINO.
        precision: As for `Embedder`, for DETR. An ONNX file runs in float32.

    Attributes:
        identity: Text that changes whenever the boxes would.
        rate: How many frames a second are worth detecting, given what one costs.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "detr",
        *,
        classes: Classes | None = None,
        min_score: float | None = None,
        size: int | None = None,
        engine: EngineName = "auto",
        precision: Precision = "auto",
    ) -> None:
        if size is not None and not 64 <= size <= 2048:
            raise InputError(f"The detector's size must be from 64 to 2048. Received {size}.")
        path, classes = Path(model).absolute(), None if classes is None else list(classes)
        self._network: Detr | Yolo
        if model == "detr" or path.is_dir():
            self._network = Detr(None if model == "detr" else path, size, engine, precision)
        elif path.suffix.lower() == ".onnx" and path.is_file():
            self._network = Yolo(path, size)
        else:
            raise InputError(
                f'The detector must be "detr", a folder of its weights or an .onnx file that '
                f'exists. Received "{model}".'
            )
        self._classes = wanted_classes(self._network.names, classes)
        if not self._classes:
            known = ", ".join(self._network.names.values()) or "not named"
            raise InputError(
                f"No class of {model} was chosen. Its classes are {known}. "
                "Give the vehicles' with --classes, like 0=car,1=truck."
            )
        self.min_score = self._network.min_score if min_score is None else min_score
        self.rate = self._network.rate
        self.identity = f"{self._network.identity} {self._classes} {self.min_score}"
        self._model = model if model == "detr" else path
        self._options: dict[str, object] = {
            "classes": classes,
            "min_score": min_score,
            "size": size,
        }
        self._options |= {"engine": engine, "precision": precision}

    def __call__(self, frame: Pixels) -> Detections:
        """Returns a row for each vehicle, best first, with some that score under `min_score`."""
        boxes, scores = self._network.candidates(as_rgb(frame))
        if max(self._classes) >= scores.shape[1]:
            raise InputError(f"{self._model} has no class {max(self._classes)}.")
        scores = scores[:, list(self._classes)]
        totals = scores.sum(axis=1) if self._network.scores_add_up else scores.max(axis=1)
        kept = totals >= _WEAKEST * self.min_score
        names = np.array(list(self._classes.values()))[scores[kept].argmax(axis=1)]
        return without_repeats(detections(boxes[kept], totals[kept], names))

    def __getstate__(self) -> tuple[object, ...]:
        return self._model, self._options

    def __setstate__(self, state: tuple[str, dict]) -> None:
        self.__init__(state[0], **state[1])  # type: ignore[misc]

"""Runs DETR on our engines."""

import threading
from functools import partial
from pathlib import Path
from typing import Any

from keras_vreid.data.images import Pixels, Size
from keras_vreid.errors import InputError
from keras_vreid.hub import PinnedWeights, sha256_of
from keras_vreid.inference.engine import Engine
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.inference.loading import EngineName, Precision, load_engine
from keras_vreid.video.boxes import Numbers, around

WEIGHTS = PinnedWeights(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)

# The trunk's stride, and the bounds on how many pixels it is given unless the user says.
_CELL, _FEWEST_PIXELS, _MOST_PIXELS = 32, 288 * 352, 384 * 672
# COCO has few cars from above, so DETR calls them phones, suitcases and boats. What does not belong
# in a street is taken for a car: all but traffic, street furniture, animals, bags and plants.
_CAR, _IN_A_STREET = 3, {1, 2, 3, 4, 6, 7, 8, *range(10, 29), 31, 64}
_OUT_OF_PLACE, _MOST_OF_FRAME = sorted(set(range(91)) - _IN_A_STREET), 0.5


class Detr:
    """DETR with the published weights, or those in a folder. Each frame shape has an engine."""

    # COCO's category ids. A candidate's classes exclude each other, so their probabilities add up.
    names = {2: "bicycle", 3: "car", 4: "motorcycle", 6: "bus", 8: "truck"}  # noqa: RUF012
    scores_add_up, min_score, rate = True, 0.8, 1.0

    def __init__(
        self, folder: Path | None, longer_side: int | None, engine: EngineName, precision: Precision
    ) -> None:
        self._file = folder and folder / "model.safetensors"
        if self._file and not self._file.is_file():
            raise InputError(f"{folder} must hold the model.safetensors of {WEIGHTS.repository}.")
        self._checksum = sha256_of(self._file) if self._file else WEIGHTS.sha256
        self.identity = f"detr {self._checksum} {longer_side}"
        self._longer_side, self._load = longer_side, partial(load_engine, engine=engine)
        self._precision, self._lock = precision, threading.Lock()
        self._engines: dict[Size, Engine] = {}

    def input_size(self, frame: Size) -> Size:
        """Returns the height and width at which a frame of this height and width is detected."""
        pixels = frame[0] * frame[1]
        scale = (min(max(pixels, _FEWEST_PIXELS), _MOST_PIXELS) / pixels) ** 0.5
        if self._longer_side:
            scale = self._longer_side / max(frame)
        height, width = (max(1, round(side * scale / _CELL)) * _CELL for side in frame)
        return height, width

    def candidates(self, frame: Pixels) -> tuple[Numbers, Numbers]:
        """Returns boxes in the frame's pixels, and each one's score for every class."""
        height, width, _ = frame.shape
        engine = self._engine(self.input_size((height, width)))
        rows = engine.run([engine.prepare(frame)]).reshape(-1, 96).astype(float)
        scores = rows[:, 4:]
        # An empty road may be called an aeroplane, with a box around the whole frame.
        is_part = rows[:, 2] * rows[:, 3] < _MOST_OF_FRAME
        scores[:, _CAR] += is_part * scores[:, _OUT_OF_PLACE].sum(axis=1)
        return around(rows[:, :2], rows[:, 2:4]) * (width, height, width, height), scores

    def _engine(self, size: Size) -> Engine:
        with self._lock:
            if size not in self._engines:
                identity = f"detr {self._checksum} {size}"
                source = ModelSource(partial(self._build, size), "detection", identity)
                self._engines[size] = self._load(source, precision=self._precision)
            return self._engines[size]

    def _build(self, size: Size) -> Any:
        from keras_vreid.models.detr import DETR

        advice = "Offline, put its model.safetensors in a folder, and pass that as --detector."
        return DETR(size, weights=self._file or WEIGHTS.download(advice))

"""A model converted to OpenVINO."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Resampling
from keras_vreid.inference.cache import read_cached, write_cached
from keras_vreid.inference.engine import Batch
from keras_vreid.startup import import_openvino


@dataclass(frozen=True)
class Conversion:
    """OpenVINO's float32 graph of a model, and what Keras gave for the probe images."""

    fingerprint: str
    resampling: Resampling
    graph: NDArray[np.uint8]
    weights: NDArray[np.uint8]
    expected: Batch

    @classmethod
    def load(cls, file: Path) -> "Conversion | None":
        arrays = read_cached(file)
        if arrays is None or arrays.keys() != cls.__dataclass_fields__.keys():
            return None
        return cls(arrays.pop("fingerprint").item(), arrays.pop("resampling").item(), **arrays)

    def read(self) -> Any:
        """Returns OpenVINO's model, which reads `weights` in place: they must outlive it."""
        openvino = import_openvino()
        weights = openvino.Tensor(self.weights, shared_memory=True)
        return openvino.Core().read_model(self.graph.tobytes(), weights)

    def save(self, file: Path) -> None:
        write_cached(file, **vars(self))

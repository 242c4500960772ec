"""What runs a model for `Embedder`."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.images import Resampling, Size

Batch = NDArray[np.float32]


class Engine(Protocol):
    """Turns batches of stretched images into raw embeddings. `run` is safe across threads."""

    name: str
    precision: str
    input_size: Size
    resampling: Resampling
    features: int
    batch_size: int

    def run(self, images: Batch) -> Batch: ...

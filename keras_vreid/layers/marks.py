"""Layers that change nothing, and record in a model how it is to be run.

Being layers, they stay with the weights through saving, copying and nesting.
"""

from typing import Any

import keras

from keras_vreid.layers.base import serializable


@serializable
class Tolerance(keras.layers.Identity):
    """Says how far `precision="auto"` may let a model's output differ from float32's.

    Put it anywhere in the model. Of several, the strictest holds. It applies to bfloat16: int8
    is held to the error that was measured with its ranges.

    Args:
        lowest_cosine: The lowest cosine with float32 that is accepted on the probe images.
    """

    def __init__(self, lowest_cosine: float = 0.997, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 < lowest_cosine < 1:
            raise ValueError(
                f"`lowest_cosine` must be between 0 and 1. Received: {lowest_cosine!r}"
            )
        self.lowest_cosine = lowest_cosine

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "lowest_cosine": self.lowest_cosine}


@serializable
class BicubicInput(Tolerance):
    """A model that holds this gets its images resized as by Pillow's bicubic filter.

    It is for weights that were trained elsewhere, whose embeddings may be compared with those
    made there. Shapes: (n, h, w, 3) in and out.

    Args:
        lowest_cosine: As for `Tolerance`. Real crops can have five times the probe images'
            error, so the default keeps them at a cosine of about 0.999.
    """

    def __init__(self, lowest_cosine: float = 0.9998, **kwargs: Any) -> None:
        super().__init__(lowest_cosine, **kwargs)

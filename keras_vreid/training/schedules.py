"""The learning rate schedule of the recipes."""

import math
from typing import Any

import keras
from keras import ops

from keras_vreid.layers.base import Tensor, serializable


@serializable
class HeldCosineDecay(keras.optimizers.schedules.LearningRateSchedule):
    """Rises linearly to `rate`, holds it, and falls to zero along half a cosine.

    Args:
        rate: The highest learning rate.
        warmup: The step at which it is reached.
        decay_from: The step at which it starts to fall.
        steps: The step at which it reaches zero.
        offset: The steps that an earlier optimizer has already taken.
    """

    def __init__(self, rate: float, warmup: int, decay_from: int, steps: int, offset: int) -> None:
        self.rate, self.warmup, self.decay_from = rate, warmup, decay_from
        self.steps, self.offset = steps, offset

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32") + self.offset
        risen, first = ops.minimum(step / self.warmup, 1), 1 / self.warmup
        fallen = ops.clip((step - self.decay_from) / max(1, self.steps - self.decay_from), 0, 1)
        return self.rate * (first + (1 - first) * risen) * (1 + ops.cos(math.pi * fallen)) / 2

    def get_config(self) -> dict[str, Any]:
        names = "rate", "warmup", "decay_from", "steps", "offset"
        return {name: getattr(self, name) for name in names}

"""int8 for a transformer's dense layers.

A few channels of their inputs are many times larger than the rest, so one step for all would
round most channels away. Each channel gets its own step and offset, and the kernel undoes them.
Kernels are rounded so that no processor overflows, which gives the same results on all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.int8_kernels import largest_per_output
from keras_vreid.startup import import_openvino

_FEWEST_CHANNELS = 256
# Room for images that are unlike the measured ones.
_MARGIN = 1.1


@dataclass(frozen=True)
class DenseRange:
    """How each input channel is rounded: its mean sits at `level`, of 0 to 255."""

    mean: list[float]
    step: list[float]
    level: list[int]


def find(graph: Any) -> list[Any]:
    """Returns the wide dense layers that work on many tokens. Others gain little from int8."""
    return [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "MatMul"
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and not node.get_attributes()["transpose_a"]
        and len(kernel := list(node.get_input_shape(1))) == 2
        and min(kernel) >= _FEWEST_CHANNELS
        and np.prod(list(node.get_input_shape(0))[:-1]) > 1
    ]


class ChannelStatistics:
    """Gathers what a dense layer's input is like, an image at a time."""

    def __init__(self) -> None:
        self._images: list[Batch] = []

    def add(self, tensor: Batch) -> None:
        rows = tensor.reshape(-1, tensor.shape[-1])
        moments = rows.min(axis=0), rows.max(axis=0), rows.mean(axis=0), (rows**2).mean(axis=0)
        self._images.append(np.stack(moments))

    def best(self, node: Any) -> DenseRange:
        """Returns the steps that add least error to the layer's output.

        Steps in proportion to the channels' ranges suit the input best, but make the kernel's
        columns uneven. Equal steps do the reverse. This tries powers of the ranges in between.
        """
        lows, highs, means, squares = np.stack(self._images, axis=1).astype(np.float64)
        low, mean, kernel = lows.min(axis=0), means.mean(axis=0), _kernel(node)
        spans, variance = highs.max(axis=0) - low + 1e-6, squares.mean(axis=0) - mean**2

        def error(step: Any) -> float:
            kernel_step = largest_per_output(kernel * step, overflows=True) / 127
            from_input = np.square(kernel).sum(axis=0) @ step**2
            return from_input + np.square(kernel_step).sum() * (variance / step**2).sum()

        widest = spans.max()
        candidates = (widest * (spans / widest) ** power for power in np.linspace(0, 1, 11))
        step = min((_MARGIN * each / 255 for each in candidates), key=error)
        level = np.rint(255 * (mean - low) / spans).astype(int)
        return DenseRange(_shortened(mean), _shortened(step), level.tolist())


def quantize(node: Any, measured: DenseRange) -> None:
    """Replaces a dense layer by one on rounded inputs and weights, in place."""
    ops = import_openvino().opset13
    mean, step, level = (np.array(each, np.float32) for each in vars(measured).values())
    kernel = _kernel(node)
    scaled = kernel * step
    kernel_step = largest_per_output(scaled, overflows=True)[:, None] / 127
    levels = np.rint(scaled / kernel_step)
    # The mean passes through the exact kernel, so that rounding that kernel adds no bias.
    bias = kernel @ mean - (levels @ level) * kernel_step[:, 0]

    inputs = ops.add(ops.multiply(node.input_value(0), 1 / step), level - mean / step)
    limits = [ops.constant(np.float32(limit)) for limit in (0, 255, 0, 255)]
    weights = ops.multiply(ops.convert(ops.constant(levels.astype(np.int8)), "f32"), kernel_step)
    product = ops.matmul(ops.fake_quantize(inputs, *limits, 256), weights, False, True)
    node.output(0).replace(ops.add(product, bias).output(0))


def _kernel(node: Any) -> Batch:
    """Returns (outputs, inputs)."""
    values = node.input_value(1).get_node().data
    return values if node.get_attributes()["transpose_b"] else values.T


def _shortened(values: Any) -> list[float]:
    return [float(f"{value:.3g}") for value in values]

"""The step by which a kernel is rounded to 8 bits."""

import numpy as np

from keras_vreid.inference.engine import Batch


def largest_per_output(kernel: Batch, overflows: bool) -> Batch:
    """Returns the value that level 127 stands for, for each output of (outputs, inputs, ...).

    Without VNNI, a processor adds the products of two neighbouring inputs in 16 bits. With inputs
    of up to 255, that `overflows` unless those two weights' levels add up to 128 at most.
    """
    largest = np.abs(kernel).reshape(len(kernel), -1).max(axis=1)
    if overflows and kernel.shape[1] > 1:
        pairs = np.abs(kernel[:, :-1:2] + kernel[:, 1::2]).reshape(len(kernel), -1)
        largest = np.maximum(largest, pairs.max(axis=1))
    return largest + 1e-12

"""Logistic regression with soft labels, and the logistic distribution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating]


def sigmoid(x: Values) -> Values:
    return 0.5 + 0.5 * np.tanh(x / 2)


def log_sigmoid(x: Values) -> Values:
    return -np.logaddexp(0, -x)


def logistic_log_density(x: Values, scale: Values | float) -> Values:
    """Like a Gaussian's, but with exponential tails, which allow for odd crops."""
    return 2 * log_sigmoid(x / scale) - x / scale - np.log(scale)


def logistic_step(
    line: Values,
    features: Values,
    truth: NDArray[Any],
    prior: Values,
    spread: Values,
) -> Values:
    """Takes a bounded Newton step of logistic regression, under a Gaussian prior on `line`."""
    fitted = sigmoid(line @ features)
    gradient = features @ (truth - fitted) - (line - prior) / spread**2
    curvature = (features * (fitted * (1 - fitted))) @ features.T + np.diag(spread**-2.0)
    step = np.linalg.solve(curvature, gradient)
    return line + step / max(1, np.abs(step).max())

"""Seeded weights and images, which fast-reid's model and ours both get."""

import zlib

import numpy as np


def images():
    coarse = np.random.default_rng(0).uniform(0, 255, (2, 8, 6, 3)) * [[[[1]]], [[[0.4]]]]
    return coarse.repeat(8, axis=1).repeat(8, axis=2).astype(np.float32)


def crops():
    """Sharp-edged, to be enlarged and to be shrunk."""
    rng = np.random.default_rng(1)
    return [rng.integers(0, 256, (*size, 3), np.uint8) for size in ((23, 31), (100, 160))]


def tensors(shapes):
    state = {}
    for name, shape in shapes.items():
        values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32) - 0.5
        if len(shape) > 1:
            values *= (1.5 if "NL_" in name else 3.3) / np.sqrt(np.prod(shape[1:]))
        elif name.endswith(("weight", "var")):
            values = (1 + values) * (0.3 if ".bn3.w" in name or ".W.1.w" in name else 1)
        state[name] = np.asarray(values + 2.5 * name.endswith(".p"), np.float32)
    return state

"""The image and weights that both PyTorch and our Vision Transformers are given."""

import numpy as np

# Neither square nor a multiple of the patch. RandomState's streams never change.
IMAGES = np.random.RandomState(0).uniform(0, 255, (1, 60, 75, 3)).astype(np.float32)
RANDOM_BLOCKS, PUBLISHED_BLOCKS = (1, 2), (6, 12)


def weights_for(shapes):
    rng, weights = np.random.RandomState(1), {}
    for name, sizes in shapes.items():
        shape = tuple(map(int, sizes.split("x")))
        is_kernel = name.endswith(".weight") and len(shape) > 1
        scale = 2 / np.sqrt(np.prod(shape[1:])) if is_kernel else 1
        weights[name] = (scale * rng.uniform(-1, 1, shape)).astype(np.float32)
    return weights


def summary(token_map):
    """Every cell of the first image, in a few channels from each block."""
    return np.asarray(token_map)[0, :, :, ::192].ravel()

"""The image and weights that both PyTorch and our ResNets are given."""

import numpy as np

# RandomState's streams never change between NumPy versions.
IMAGES = np.random.RandomState(0).uniform(0, 255, (1, 64, 80, 3)).astype(np.float32)


def weights_for(depth, shapes):
    rng = np.random.RandomState(depth)
    weights = {}
    for layer, sizes in shapes.items():
        shape = tuple(map(int, sizes.split("x")))
        if len(shape) == 4:
            weights[f"{layer}.weight"] = rng.uniform(-2, 2, shape) / np.sqrt(np.prod(shape[1:]))
        else:
            for name in ("weight", "running_var"):
                weights[f"{layer}.{name}"] = rng.uniform(0.5, 1.5, shape)
            for name in ("bias", "running_mean"):
                weights[f"{layer}.{name}"] = rng.uniform(-0.3, 0.3, shape)
    return {name: value.astype(np.float32) for name, value in weights.items()}

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]


def small_model(seed=0, side=32):
    import keras

    keras.utils.set_random_seed(seed)
    images = keras.Input((side, side, 3))
    x = keras.layers.Conv2D(8, 3, strides=2)(keras.layers.Rescaling(1 / 64, -2)(images))
    x = keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.5)(x))
    x = keras.layers.Flatten()(keras.layers.AveragePooling2D(5)(x))
    return keras.Model(images, keras.layers.Dense(16)(x), name="small")


def run_python(*arguments, cwd=None, check=True, **environment):
    inherited = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=inherited | {"PYTHONUTF8": "1"} | {k: str(v) for k, v in environment.items()},
        capture_output=True,
        encoding="utf-8",
    )
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


def run_vreid(*arguments, **options):
    return run_python("-m", "keras_vreid", *arguments, **options)


def cosines(first, second):
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def files_of(sightings):
    return [sightings.file(row) for row in range(len(sightings))]

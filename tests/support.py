import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]


def presets_to_test():
    """One preset of each architecture or, with VREID_EVERY_PRESET set, all. No alias is listed."""
    from keras_vreid.zoo.catalog import list_presets, preset_aliases

    aliases = preset_aliases()
    if os.environ.get("VREID_EVERY_PRESET"):
        return [name for name in list_presets() if name not in aliases]
    others = "hdfln.two_camera", "qd_dlf.two_camera", "siamese_resnet50.two_camera"
    return [*(aliases[name] for name in ("default", "fast", "segmenter")), *others]


def presets_to_export():
    """As above, less the joined presets, which are slow to export. Small models stand for them."""
    from keras_vreid.zoo import read_card

    every = os.environ.get("VREID_EVERY_PRESET")
    return [name for name in presets_to_test() if every or not read_card(name).parts]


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


def traffic(vehicles=300, cameras=5, seed=0, frames=1, size=128, noise=1.7, **options):
    """Returns stand-in embeddings for the simulator's traffic, and its sightings, untracked."""
    from keras_vreid import Sightings
    from keras_vreid.simulation import plan_traffic

    rng = np.random.default_rng(seed)
    plan = plan_traffic(vehicles=vehicles, cameras=cameras, seed=seed, **options)
    looks = {each.name: 0.7 * rng.normal(size=size) for each in (*plan.vehicles, *plan.cameras)}
    rows, vectors = [], []
    for passage in plan.passages:
        view = looks[passage.vehicle] + looks[passage.camera] + noise * 0.8 * rng.normal(size=size)
        for frame in range(frames):
            rows.append((passage.vehicle, passage.camera, passage.time + 0.2 * frame))
            vectors.append(view + 0.4 * rng.normal(size=size))
    vehicle, camera, time = zip(*rows, strict=True)
    names = (f"{row}.jpg" for row in range(len(rows)))
    return np.float32(vectors), Sightings(names, vehicle=vehicle, camera=camera, time=time)

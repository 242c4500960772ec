"""Sets a process up to train on several devices or machines. Call these before using Keras."""

import importlib.util
import os
import re
import sys
from typing import Any

from keras_vreid.errors import InputError
from keras_vreid.startup import import_keras


def mirror_devices(count: int) -> Any:
    """Returns a `MirroredStrategy` over the first GPUs or, with none, over parts of the CPU."""
    if import_keras().backend.backend() != "tensorflow":
        raise InputError("Mirroring needs the TensorFlow backend. Unset KERAS_BACKEND.")
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        if len(gpus) < count:
            raise InputError(f"{count} devices were asked for, and there are {len(gpus)} GPU(s).")
    else:
        (cpu,) = tf.config.list_physical_devices("CPU")
        try:
            tf.config.set_logical_device_configuration(
                cpu, [tf.config.LogicalDeviceConfiguration()] * count
            )
        except RuntimeError as error:
            raise InputError(
                "Call `mirror_devices` before building or loading any model."
            ) from error
    return tf.distribute.MirroredStrategy([f"{'GPU' if gpus else 'CPU'}:{n}" for n in range(count)])


def join_cluster(coordinator: str, workers: int, rank: int) -> Any:
    """Waits for the other workers, and returns a `DataParallel` over all of their devices.

    This switches Keras to JAX, as its `fit` fails under TensorFlow's multi-worker strategy.

    Args:
        coordinator: Worker 0's "host:port". It listens on that address alone.
        workers: How many processes take part.
        rank: This one's number, from 0.
    """
    if not re.fullmatch(r".+:\d{1,5}", coordinator) or not 0 <= rank < workers:
        raise InputError(
            "Give `coordinator` as HOST:PORT, `workers`, and a `rank` from 0 to below that."
        )
    if importlib.util.find_spec("jax") is None:
        raise InputError('Training on several machines needs: pip install ".[cluster]"')
    if "keras" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "jax"
    if (keras := import_keras()).backend.backend() != "jax":
        raise InputError("Call `join_cluster` before importing Keras, or set KERAS_BACKEND=jax.")
    import jax

    jax.distributed.initialize(
        coordinator,
        workers,
        rank,
        coordinator_bind_address=coordinator,
        cluster_detection_method="deactivate",
    )
    return keras.distribution.DataParallel(auto_shard_dataset=False)

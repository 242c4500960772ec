"""Which device trains, and in what precision."""

import os

import keras

from keras_vreid.inference.hardware import cpu_has_bfloat16, keras_gpus
from keras_vreid.internals import all_layers
from keras_vreid.models.convolutions import avoid_xla
from keras_vreid.models.copying import with_precision
from keras_vreid.threads import usable_cores
from keras_vreid.training.fused_norm import fuse


def device_name() -> str:
    """Names the device that `model.fit` will use."""
    gpus = keras_gpus()
    return f"GPU ({gpus[0]})" if gpus else f"CPU ({usable_cores()} cores)"


def fastest_precision() -> str:
    """Returns the Keras dtype policy: mixed only where the hardware gains from it."""
    if keras.backend.backend() != "tensorflow":
        return "mixed_float16" if keras_gpus() else "float32"
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        generation = tf.config.experimental.get_device_details(gpus[0]).get("compute_capability")
        if generation is None or generation < (7, 0):
            return "float32"
        return "mixed_bfloat16" if generation >= (8, 0) else "mixed_float16"
    has_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return "mixed_bfloat16" if has_onednn and cpu_has_bfloat16() else "float32"


def training_copy(
    model: keras.Model, precision: str | None = None, *, synchronized: bool = False
) -> keras.Model:
    """Copies a model into the form that trains fastest on this machine.

    The copy saves and checkpoints like any Keras model, and its weights fit the original.

    Args:
        model: Any functional model. Frozen layers stay frozen.
        precision: A Keras dtype policy. The default is the fastest one.
        synchronized: Makes batch normalization span the replicas of a TensorFlow strategy.

    Returns:
        The copy. Bring its weights back with `model.set_weights(copy.get_weights())`.
    """
    on_cpu = keras.backend.backend() == "tensorflow" and not keras_gpus()
    copy = with_precision(model, precision or fastest_precision())
    for layer in all_layers(copy):
        if synchronized and isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = True
        if on_cpu and type(layer) is keras.layers.BatchNormalization:
            fuse(layer)
    if on_cpu:
        avoid_xla(copy)
    return copy

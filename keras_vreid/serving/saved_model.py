"""Writes one version of a SavedModel: its signatures, warm-up requests and card."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_vreid.data.images import encode_image
from keras_vreid.inference.address import MOST_IMAGES_IN_A_REQUEST
from keras_vreid.inference.engines.probes import probe_images
from keras_vreid.layers.base import Tensor
from keras_vreid.serving.decoding import decode_batch, resize, within_limit
from keras_vreid.serving.network import Network

EXTRAS = "assets.extra"
# The runtime prepares its kernels anew for each batch size.
BATCH_SIZES = (1, 2, 4, 8, 16, MOST_IMAGES_IN_A_REQUEST)

Outputs = dict[str, Tensor]
Signature = tuple[Callable[..., Outputs], list[Any]]


def write_saved_model(network: Network, folder: Path) -> None:
    network.converted("A SavedModel", lambda function: function)
    archive = keras.export.ExportArchive()
    signatures = _signatures(network)
    for name, (function, inputs) in signatures.items():
        archive.add_endpoint(name, tf.function(function, inputs, autograph=False))
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    archive.write_out(str(folder), options, verbose=False)
    (folder / EXTRAS).mkdir()
    network.card.write(folder / EXTRAS)
    _write_warm_up(signatures, network, folder / EXTRAS / "tf_serving_warmup_requests")


def _signatures(network: Network) -> dict[str, Signature]:
    raw, verify = network.raw, network.verify
    preprocessing = network.card.preprocessing

    def stamped(name: str, result: Tensor) -> Outputs:
        # The server's batching splits every output along its first axis.
        fingerprints = tf.fill(tf.shape(result)[:1], network.card.fingerprint)
        return {name: result, "fingerprint": fingerprints}

    def from_files(image_bytes: Tensor) -> Outputs:
        return stamped(
            network.output, network.finish(raw(decode_batch(image_bytes, preprocessing)))
        )

    def from_pixels(images: Tensor) -> Outputs:
        allowed = within_limit(images, tf.shape(images)[1], tf.shape(images)[2])
        return stamped(network.output, network.finish(raw(resize(allowed, preprocessing))))

    def compare(image_bytes_a: Tensor, image_bytes_b: Tensor) -> Outputs:
        message = "image_bytes_a and image_bytes_b must hold one image for each pair."
        tf.debugging.assert_equal(tf.size(image_bytes_a), tf.size(image_bytes_b), message)
        files = tf.concat([image_bytes_a, image_bytes_b], axis=0)
        sides = tf.split(raw(decode_batch(files, preprocessing)), 2)
        cosines = tf.reduce_sum(network.finish(sides[0]) * network.finish(sides[1]), axis=1)
        verdict = {} if verify is None else {"probability": verify(*sides)[:, 1]}
        return stamped("similarity", cosines) | verdict

    def files(name: str) -> Any:
        return tf.TensorSpec((None,), tf.string, name)

    signatures: dict[str, Signature] = {
        "serving_default": (from_files, [files("image_bytes")]),
        "pixels": (from_pixels, [tf.TensorSpec((None, None, None, 3), tf.uint8, "images")]),
    }
    if network.output == "embedding":
        signatures["compare"] = compare, [files("image_bytes_a"), files("image_bytes_b")]
    return signatures


def _write_warm_up(signatures: dict[str, Signature], network: Network, file: Path) -> None:
    pixels = probe_images(network.card.preprocessing.size)[0].astype(np.uint8)
    examples = {tf.uint8: pixels, tf.string: encode_image(pixels, ".jpg")}
    with tf.io.TFRecordWriter(str(file)) as writer:
        for name, (_, inputs) in signatures.items():
            for size in BATCH_SIZES if name == "serving_default" else (1,):
                log = prediction_log_pb2.PredictionLog()
                request = log.predict_log.request
                request.model_spec.signature_name = name
                for spec in inputs:
                    batch = tf.constant([examples[spec.dtype]] * size, spec.dtype)
                    request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(batch))
                writer.write(log.SerializeToString())

"""Model folders: a card, Keras's description of the graph, and weights in safetensors."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from keras_vreid.atomic import atomic_folder
from keras_vreid.errors import InputError
from keras_vreid.models import QDDLF, verification_head
from keras_vreid.models.contract import (
    embedding_shapes,
    in_float32,
    is_segmenter,
    resampling_of,
    with_precision,
)
from keras_vreid.models.siamese import embedding_network, is_siamese
from keras_vreid.zoo.card import Card, Task, sha256_of
from keras_vreid.zoo.fingerprint import fingerprint
from keras_vreid.zoo.presets import from_preset

_VERIFICATION = "verification"
VERIFICATION_FILE = f"{_VERIFICATION}.json"

# Lets a process load what it saved, even if the user never registered a layer with Keras.
_classes_saved: dict[str, type] = {}


def save_model(
    model: keras.Model,
    folder: str | Path,
    *,
    name: str | None = None,
    about: dict[str, Any] | None = None,
    half: bool = False,
) -> Card:
    """Writes a new model folder, which `from_preset` and `Embedder` load.

    Args:
        model: An embedding model, a segmenter, or a `Siamese`, whose verification head is kept.
        folder: Where to write. It must be absent or empty.
        name: The card's name.
        about: What else the card should say.
        half: Stores kernels in half precision, as presets do. This changes the fingerprint.
    """
    network = embedding_network(model)
    card = describe(network, name, about)
    with atomic_folder(folder) as staging:
        card.fingerprint = fingerprint(_write(network, staging, card.task, half))
        if is_siamese(model):
            _write(verification_head(model), staging, _VERIFICATION, half)
        card.files = {file.name: sha256_of(file) for file in sorted(staging.iterdir())}
        card.write(staging)
    return card


def describe(model: keras.Model, name: str | None, about: dict[str, Any] | None) -> Card:
    """Returns a card for a model, without files."""
    task: Task = "segmentation" if is_segmenter(model) else "embedding"
    size, features = embedding_shapes(model) if task == "embedding" else (model.input_shape[1:3], 0)
    identity, parameters = (name or model.name, fingerprint(model)), model.count_params()
    return Card(
        *identity,
        list(size),
        features,
        parameters,
        task,
        about=about or {},
        resampling=resampling_of(model),
    )


def load_model(path: Path, custom_objects: dict[str, Any] | None = None) -> keras.Model:
    """Loads a model folder or a .keras file."""
    if path.is_file():
        with _explaining_failure(path):
            if not zipfile.is_zipfile(path):
                raise ValueError("it is not a whole .keras archive")
            return keras.saving.load_model(
                path.absolute(), custom_objects, compile=False, safe_mode=True
            )
    card = Card.read(path)
    card.verify(path)
    if card.parts:
        return QDDLF([from_preset(part) for part in card.parts])
    return _read(path, card.task, custom_objects)


def load_verification_head(path: Path) -> keras.Model:
    """Loads the verification head that was saved with a Siamese model."""
    if path.is_file():
        return verification_head(load_model(path))
    card = Card.read(path)
    card.verify(path)
    if VERIFICATION_FILE not in card.files:
        raise InputError(f"{card.name} has no verification head. Only Siamese models have one.")
    return _read(path, _VERIFICATION, None)


def _write(network: keras.Model, folder: Path, stem: str, half: bool) -> keras.Model:
    """Writes a network's two files, and returns the network as they hold it."""
    network = with_precision(network, "float32") if half else in_float32(network)
    tensors = {}
    for key, weight in _named_weights(network):
        tensors[key] = np.array(keras.ops.convert_to_numpy(weight), order="C")
        # Vectors are few, and their variances can be beyond half precision's range.
        if half and tensors[key].ndim > 1:
            tensors[key] = tensors[key].astype(np.float16)
            weight.assign(tensors[key].astype(weight.dtype))
    for layer in network._flatten_layers():
        if not type(layer).__module__.startswith(("keras.", "keras_vreid.")):
            _classes_saved[keras.saving.get_registered_name(type(layer))] = type(layer)
    graph = keras.saving.serialize_keras_object(network)
    graph.pop("compile_config", None)
    (folder / f"{stem}.json").write_bytes(json.dumps(graph).encode())
    (folder / f"{stem}.safetensors").write_bytes(save(tensors))
    return network


def _read(folder: Path, stem: str, custom_objects: dict[str, Any] | None) -> keras.Model:
    with _explaining_failure(folder):
        graph = json.loads((folder / f"{stem}.json").read_bytes())
        with keras.saving.custom_object_scope(_classes_saved | (custom_objects or {})):
            network = keras.saving.deserialize_keras_object(graph, safe_mode=True)
        tensors = load_file(folder / f"{stem}.safetensors")
        for key, weight in _named_weights(network):
            weight.assign(tensors[key].astype(weight.dtype))
    return network


def _named_weights(layer: keras.layers.Layer, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Names weights by what the saved graph fixes: layer names, then order within a layer."""
    if isinstance(layer, keras.Function | keras.Sequential):
        for inner in layer.layers:
            yield from _named_weights(inner, f"{prefix}{inner.name}/")
    else:
        for number, weight in enumerate(layer.weights):
            yield f"{prefix}{number}", weight


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile, SafetensorError) as error:
        cause: BaseException = error
        while cause.__context__ is not None:
            cause = cause.__context__
        reason = str(cause).split("Full object config")[0].strip()[:400]
        if "safe_mode" in str(cause) or "unsafe" in str(cause):
            reason = (
                "it holds Python code, such as a Lambda layer, which is never run. "
                "Use `keras.ops` directly, or a layer class"
            )
        elif "Could not locate" in reason:
            reason = f"{reason.split('. ')[0]}. In Python, import or pass it in `custom_objects`"
        raise InputError(f"{path} cannot be loaded: {reason.rstrip('.')}.") from error

"""Model folders: a card, Keras's description of the graph, and weights in safetensors."""

import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError

from keras_vreid.atomic import atomic_folder
from keras_vreid.errors import InputError
from keras_vreid.hub import sha256_of
from keras_vreid.internals import all_layers
from keras_vreid.models import QDDLF, verification_head
from keras_vreid.models.contract import embedding_shapes, is_segmenter, preprocessing_of
from keras_vreid.models.copying import (
    in_float32,
    is_subclassed,
    refresh_statistics,
    with_precision,
)
from keras_vreid.models.siamese import embedding_network, is_siamese
from keras_vreid.zoo.card import Card, Task
from keras_vreid.zoo.catalog import preset_folder
from keras_vreid.zoo.fingerprint import fingerprint
from keras_vreid.zoo.weights import read_weights, write_weights

_VERIFICATION = "verification"
VERIFICATION_FILE = f"{_VERIFICATION}.json"
_SMALLEST_AS_INTEGERS = 4096

# Lets a process load what it saved, even if the user never registered a layer with Keras.
_classes_saved: dict[str, type] = {}


def save_model(
    model: keras.Model,
    folder: str | Path,
    *,
    name: str | None = None,
    about: dict[str, Any] | None = None,
    half: bool = False,
    bits: int | None = None,
    parts: Sequence[str] = (),
) -> Card:
    """Writes a new model folder, which `from_preset` and `Embedder` load.

    Args:
        model: An embedding model, a segmenter, or a `Siamese`, whose verification head is kept.
        folder: Where to write. It must be absent or empty.
        name: The card's name.
        about: What else the card should say.
        half: Stores kernels in half precision, which changes the fingerprint.
        bits: Stores large kernels as integers of 4 to 8 bits, and the rest as `half` does. Each
            takes a byte until it is compressed. The fingerprint is of the weights as they load.
        parts: Presets that the model was built from. Weights that they hold are not stored again.

    Returns:
        The model's card.
    """
    if bits not in (None, 4, 5, 6, 7, 8):
        raise InputError(f"`bits` must be from 4 to 8, or None. Received: bits={bits!r}")
    network = embedding_network(model)
    card = describe(network, name, about)
    # An alias may move to other weights.
    card.parts = [preset_folder(part).name for part in parts]
    bits = bits or (16 if half else 32)
    with atomic_folder(folder) as staging:
        card.fingerprint = fingerprint(_write(network, staging, card.task, bits, card.parts))
        if is_siamese(model):
            _write(verification_head(model), staging, _VERIFICATION, bits)
        card.files = {file.name: sha256_of(file) for file in sorted(staging.iterdir())}
        card.write(staging)
    return card


def describe(model: keras.Model, name: str | None, about: dict[str, Any] | None) -> Card:
    """Returns a card for a model, without files."""
    task: Task = "segmentation" if is_segmenter(model) else "embedding"
    features = embedding_shapes(model)[1] if task == "embedding" else 0
    preprocessing = preprocessing_of(model)
    return Card(
        name=name or model.name,
        fingerprint=fingerprint(model),
        input_size=list(preprocessing.size),
        features=features,
        parameters=model.count_params(),
        task=task,
        about=about or {},
        resampling=preprocessing.resampling,
    )


def load_model(path: Path, custom_objects: dict[str, Any] | None = None) -> keras.Model:
    """Loads a model folder or a .keras file."""
    if path.is_file():
        with _explaining_failure(path):
            if not zipfile.is_zipfile(path):
                raise ValueError("it is not a whole .keras archive")
            return _upgraded(
                keras.saving.load_model(
                    path.absolute(), custom_objects, compile=False, safe_mode=True
                )
            )
    card = Card.read(path)
    card.verify(path)
    parts = [preset_folder(part) for part in card.parts]
    if parts and f"{card.task}.json" not in card.files:
        return QDDLF([load_model(part) for part in parts])
    for part in parts:
        Card.read(part).verify(part)
    return _upgraded(_read(path, card.task, custom_objects))


def _upgraded(model: keras.Model) -> keras.Model:
    """Up to 0.3.0, `QDDLF` marked its join by a name. It has a layer class of its own now."""
    layers = getattr(model, "layers", [])
    if layers and layers[-1].name == "separate_networks":
        with suppress(InputError):
            joined = QDDLF([layer for layer in layers if isinstance(layer, keras.Model)])
            if fingerprint(joined) == fingerprint(model):
                return joined
    return model


def load_verification_head(path: Path) -> keras.Model:
    """Loads the verification head that was saved with a Siamese model."""
    if path.is_file():
        return verification_head(load_model(path))
    card = Card.read(path)
    card.verify(path)
    if VERIFICATION_FILE not in card.files:
        raise InputError(f"{card.name} has no verification head. Only Siamese models have one.")
    return _read(path, _VERIFICATION, None)


def _write(
    network: keras.Model, folder: Path, stem: str, bits: int, parts: Sequence[str] = ()
) -> keras.Model:
    """Writes a network's two files, and returns the network as they hold it."""
    # Rounding works on a copy, so that the caller's model keeps its weights. A copy also spells
    # out a backbone's layers, so that loading does not need the backbone's class.
    needs_copy = bits != 32 or any(map(is_subclassed, all_layers(network)))
    network = with_precision(network, "float32") if needs_copy else in_float32(network)
    weights, file = dict(_named_weights(network)), folder / f"{stem}.safetensors"
    values = {k: np.array(keras.ops.convert_to_numpy(w), order="C") for k, w in weights.items()}
    write_weights(file, values, {k: _bits_for(w, bits) for k, w in weights.items()}, parts)
    if bits != 32:
        _assign(network, file)
    for layer in all_layers(network):
        if not type(layer).__module__.startswith(("keras.", "keras_vreid.")):
            _classes_saved[keras.saving.get_registered_name(type(layer))] = type(layer)
    graph = keras.saving.serialize_keras_object(network)
    graph.pop("compile_config", None)
    (folder / f"{stem}.json").write_bytes(json.dumps(graph).encode())
    return network


def _read(folder: Path, stem: str, custom_objects: dict[str, Any] | None) -> keras.Model:
    with _explaining_failure(folder):
        graph = json.loads((folder / f"{stem}.json").read_bytes())
        with keras.saving.custom_object_scope(_classes_saved | (custom_objects or {})):
            network = keras.saving.deserialize_keras_object(graph, safe_mode=True)
        _assign(network, folder / f"{stem}.safetensors")
    return network


def _assign(network: keras.Model, file: Path) -> None:
    tensors = read_weights(file)
    for key, weight in _named_weights(network):
        weight.assign(tensors[key].astype(weight.dtype))
    refresh_statistics(network)


def _bits_for(weight: Any, bits: int) -> int:
    # Vectors are few, and their variances can be beyond half precision's range.
    if len(weight.shape) < 2 or not weight.dtype.startswith("float"):
        return 32
    return bits if math.prod(weight.shape) >= _SMALLEST_AS_INTEGERS else max(bits, 16)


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

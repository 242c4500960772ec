"""A model's weights in a safetensors file, as plain arrays. This needs no Keras.

A weight is stored under its name in one of three ways:

- as it is, in its own type or in half precision;
- as integers of 8 bits or fewer, with each output channel's scale under "<name>:scale";
- not at all, if a preset has the same values. The file's metadata then gives "<preset>:<name>".
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from keras_vreid.zoo.card import CARD_FILE, Card
from keras_vreid.zoo.catalog import preset_folder

Tensors = dict[str, NDArray[Any]]

_SCALE = ":scale"
_EMBEDDING_WEIGHTS = "embedding.safetensors"


def write_weights(
    file: Path, weights: Tensors, bits: Mapping[str, int], parts: Sequence[str] = ()
) -> None:
    """Stores each weight in its number of bits, or refers to the same values in one of `parts`."""
    elsewhere = {
        _digest(value): f"{part}:{name}"
        for part in parts
        for name, value in read_weights(preset_folder(part) / _EMBEDDING_WEIGHTS).items()
    }
    stored: Tensors = {}
    references = {}
    for name, value in weights.items():
        rounded = _encoded(name, value, bits[name])
        candidates = (value, _decoded(name, rounded)) if elsewhere else ()
        if found := [elsewhere[key] for key in map(_digest, candidates) if key in elsewhere]:
            references[name] = found[0]
        else:
            stored |= rounded
    file.write_bytes(save(stored, references or None))


def read_weights(file: Path) -> Tensors:
    """Returns every weight by name, wherever and however it is stored."""
    stored = _gathered(file)
    return {name: _decoded(name, stored) for name in stored if not name.endswith(_SCALE)}


def standalone_files(folder: Path) -> dict[str, bytes] | None:
    """Returns the files of a copy of a model folder that needs no preset.

    It is None for a folder that only names its parts, and has no graph of its own.
    """
    card = Card.read(folder)
    card.verify(folder)
    files = {Path(name).name: (folder / Path(name).name).read_bytes() for name in card.files}
    if not card.parts:
        return files | {CARD_FILE: (folder / CARD_FILE).read_bytes()}
    if _EMBEDDING_WEIGHTS not in files:
        return None
    files[_EMBEDDING_WEIGHTS] = save(_gathered(folder / _EMBEDDING_WEIGHTS))
    card.parts = []
    card.files = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return files | {CARD_FILE: card.encode()}


def _gathered(file: Path) -> Tensors:
    """Returns a file's tensors, with those that it refers to, all still as they are stored."""
    with safe_open(file, "numpy") as opened:
        stored = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        references = opened.metadata() or {}
    parts: dict[str, Tensors] = {}
    for name, reference in references.items():
        part, _, original = reference.partition(":")
        if part not in parts:
            parts[part] = _gathered(preset_folder(part) / _EMBEDDING_WEIGHTS)
        stored[name] = parts[part][original]
        if original + _SCALE in parts[part]:
            stored[name + _SCALE] = parts[part][original + _SCALE]
    return stored


def _encoded(name: str, value: NDArray[Any], bits: int) -> Tensors:
    if bits == 32:
        return {name: value}
    if bits == 16:
        return {name: value.astype(np.float16)}
    largest = np.abs(value).max(axis=tuple(range(value.ndim - 1)))
    scale = np.where(largest > 0, largest / (2 ** (bits - 1) - 1), 1).astype(np.float32)
    return {name: np.rint(value / scale).astype(np.int8), name + _SCALE: scale}


def _decoded(name: str, stored: Tensors) -> NDArray[Any]:
    if name + _SCALE in stored:
        return stored[name] * stored[name + _SCALE]
    return stored[name]


def _digest(value: NDArray[Any]) -> tuple[tuple[int, ...], bytes]:
    return value.shape, hashlib.sha256(value.astype(np.float32).tobytes()).digest()

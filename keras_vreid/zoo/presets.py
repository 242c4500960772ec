"""Finds a model by preset name or by path."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_vreid.errors import InputError, suggest
from keras_vreid.hub import HUB_PREFIX, download_model, sha256_of
from keras_vreid.startup import import_keras
from keras_vreid.zoo.card import CARD_FILE, Card
from keras_vreid.zoo.catalog import list_presets, preset_folder

if TYPE_CHECKING:
    import keras

ModelName = str | os.PathLike[str]

RUN_FILE = "run.json"
RUN_MODEL_FOLDER = "model"


def locate(model: ModelName) -> Path:
    """Finds where a model is stored.

    Args:
        model: Anything that `from_preset` takes. An `hf://` name is downloaded.

    Returns:
        The model folder or .keras file.
    """
    if isinstance(model, str) and model in list_presets():
        return preset_folder(model)
    if str(model).startswith(HUB_PREFIX):
        path = download_model(str(model))
    elif "://" in str(model):
        raise InputError("This needs the model's weights, so a server's address will not do.")
    else:
        path = Path(model).expanduser()
    if path.is_file():
        if path.suffix.lower() == ".keras":
            return path
        raise InputError(f"{path} is not a .keras file. Give a preset, a run or a .keras file.")
    for folder in (path, path / RUN_MODEL_FOLDER):
        if (folder / CARD_FILE).is_file():
            return folder
    if (path / RUN_FILE).is_file():
        raise InputError(f"{path} is an unfinished run. Repeat its training command to resume it.")
    if path.is_dir():
        raise InputError(f"{path} holds no model: it has no {CARD_FILE}.")
    raise InputError(f'"{model}" is not a preset or a path. {suggest(str(model), list_presets())}')


def read_card(model: ModelName = "default") -> Card:
    """Reads a model's input size, fingerprint, data, licence and scores, without loading it.

    Args:
        model: A preset's name, a model folder or a run.

    Returns:
        Its `Card`.

    Example:
        >>> read_card("fast").input_size
        [128, 128]
    """
    if (path := locate(model)).is_file():
        raise InputError(f"{path} is a .keras file, which has no card.")
    return Card.read(path)


def preset_with(fingerprint: str | None) -> str | None:
    """Returns the name of the preset that has this fingerprint, if one has."""
    return next((n for n in list_presets() if read_card(n).fingerprint == fingerprint), None)


def stored_identity(model: ModelName) -> str:
    """Returns text that changes whenever a stored model's bytes do. It needs no Keras."""
    if (path := locate(model)).is_file():
        return sha256_of(path)
    card = Card.read(path)
    card.verify(path)
    parts = (stored_identity(preset_folder(part)) for part in card.parts)
    return " ".join([card.fingerprint, *card.files.values(), *parts])


def from_preset(
    model: ModelName = "default",
    *,
    input_size: int | tuple[int, int] | None = None,
    custom_objects: dict[str, Any] | None = None,
) -> keras.Model:
    """Loads a Keras model from a preset's name, a model folder, a run, a .keras file or `hf://`.

    Loading never runs code from the files, so a model with a Python `Lambda` layer is refused.

    Args:
        model: The name or path.
        input_size: Rebuilds the model for this side, or (height, width). More pixels cost time,
            and help a transformer. The fingerprint changes.
        custom_objects: Your own layer classes by name, unless they are registered with Keras.

    Returns:
        A plain functional model from RGB images in 0-255 to embeddings, ready for `model.fit`.

    Example:
        >>> from_preset("fast", input_size=96).input_shape
        (None, 96, 96, 3)
    """
    path = locate(model)
    import_keras()
    from keras_vreid.models.input_size import with_input_size
    from keras_vreid.zoo.storage import load_model

    loaded = load_model(path, custom_objects)
    size = (input_size, input_size) if isinstance(input_size, int) else input_size
    if size is None or tuple(size) == tuple(loaded.inputs[0].shape[1:3]):
        return loaded
    return with_input_size(loaded, size)

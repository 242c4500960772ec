"""A model as bytes, for a gallery to keep or a cluster's workers to run."""

import os
import tempfile
from pathlib import Path
from typing import Any

from keras_vreid.errors import InputError
from keras_vreid.inference.address import is_address
from keras_vreid.inference.embedder import Embedder
from keras_vreid.model_choice import StoredModel
from keras_vreid.startup import import_keras
from keras_vreid.zoo.card import Card
from keras_vreid.zoo.catalog import list_presets
from keras_vreid.zoo.presets import from_preset, locate, read_card
from keras_vreid.zoo.weights import standalone_files


def pack(embedder: Embedder, snapshot: Any = None) -> StoredModel:
    """Copies an embedder's model, or `snapshot` in its place. Of a server, it keeps the address."""
    model = embedder.model if snapshot is None else snapshot
    identity = embedder.fingerprint, embedder.features
    if isinstance(model, StoredModel):
        return model
    if is_address(model):
        return StoredModel(*identity, name=str(model), address=str(model))
    with tempfile.TemporaryDirectory() as scratch:
        folder = locate(model) if isinstance(model, str | os.PathLike) else None
        if folder is None or folder.is_file() or (files := standalone_files(folder)) is None:
            import_keras()
            from keras_vreid.zoo.storage import save_model

            save_model(model if folder is None else from_preset(folder), scratch)
            files = standalone_files(folder := Path(scratch))
        card = Card.read(folder)
    if card.fingerprint != embedder.fingerprint:
        raise InputError("The model has changed since its `Embedder` was made. Make a new one.")
    return StoredModel(*identity, card.name, files=files or {})


def pack_to_send(embedder: Embedder, snapshot: Any) -> StoredModel:
    """As `pack`, but a preset goes by its name alone: every installation has it."""
    if isinstance(embedder.model, str) and embedder.model in list_presets():
        return StoredModel(embedder.fingerprint, embedder.features, read_card(embedder.model).name)
    return pack(embedder, snapshot)


def unpack_sent(model: StoredModel, engine: str, precision: Any) -> Embedder:
    """Loads what `pack_to_send` gave, and checks that it is the same model."""
    if model.files:
        embedder = unpack(model, engine, precision)
    else:
        embedder = Embedder(model.address or model.name, engine=engine, precision=precision)
    if embedder.fingerprint != model.fingerprint:
        raise InputError(
            f"The pickled model is {model.fingerprint}, but {model.name} is "
            f"{embedder.fingerprint} here."
        )
    return embedder


def unpack(model: StoredModel, engine: str, precision: str) -> Embedder:
    options: dict = {"engine": engine, "precision": precision}
    if not (model.files or model.address):
        raise InputError(
            "The gallery was filled with embeddings, and has no model to embed images with. "
            "Give it embeddings, or a model."
        )
    with tempfile.TemporaryDirectory() as folder:
        embedder = Embedder(write_out(model, Path(folder)), **options)
    embedder.model = model
    return embedder


def write_out(model: StoredModel, folder: Path) -> str:
    """Returns what `Embedder` loads the model from."""
    for name, content in model.files.items():
        (folder / Path(name).name).write_bytes(content)
    return model.address or str(folder)

"""A model as bytes, for a gallery to keep or a cluster's workers to run."""

import os
import tempfile
from pathlib import Path

from keras_vreid.errors import InputError
from keras_vreid.inference.address import is_address
from keras_vreid.inference.embedder import Embedder
from keras_vreid.model_choice import StoredModel
from keras_vreid.startup import import_keras
from keras_vreid.zoo.card import Card
from keras_vreid.zoo.presets import from_preset, locate
from keras_vreid.zoo.weights import standalone_files


def pack(embedder: Embedder) -> StoredModel:
    """A served model has no weights to copy, so its address is kept."""
    model, identity = embedder.model, (embedder.fingerprint, embedder.features)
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

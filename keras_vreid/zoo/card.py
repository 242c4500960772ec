"""A model's card, which ties its files to its input size, data, licence and scores."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from keras_vreid.data.images import Resampling
from keras_vreid.errors import InputError

CARD_FILE = "card.json"
MODEL_FORMAT = 2

Task = Literal["embedding", "segmentation"]


@dataclass
class Card:
    """The contents of `card.json`.

    Attributes:
        name: For presets, `architecture.training_data`.
        fingerprint: Identifies the embeddings that the model gives.
        input_size: Height and width.
        features: Values in an embedding, or 0 for a segmenter.
        parameters: Weights in the model.
        task: What the model gives: embeddings, or masks.
        files: The SHA-256 of each of the model's files.
        parts: For a model that joins presets, their names.
        about: Description, data, licence, recipe, scores and limits, where known.
        resampling: How images are resized for the model. Format 1 has only "area".
    """

    name: str
    fingerprint: str
    input_size: list[int]
    features: int
    parameters: int
    task: Task = "embedding"
    files: dict[str, str] = field(default_factory=dict)
    parts: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict)
    resampling: Resampling = "area"

    @classmethod
    def read(cls, folder: Path) -> "Card":
        file = folder / CARD_FILE
        try:
            fields = json.loads(file.read_bytes())
            if (version := fields.pop("format")) in (1, MODEL_FORMAT):
                card = cls(**fields)
                # A part that named a path or a repository would load what the user never asked for.
                if any("/" in part or "\\" in part for part in card.parts):
                    raise ValueError("its parts must be presets")
                return card
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is damaged, or is not a model card ({error}).") from error
        raise InputError(
            f"{file} has model format {version}, and this version reads up to {MODEL_FORMAT}. "
            "Upgrade keras-vreid."
        )

    def write(self, folder: Path) -> None:
        text = json.dumps({"format": MODEL_FORMAT, **asdict(self)}, indent=2)
        (folder / CARD_FILE).write_bytes(f"{text}\n".encode())

    def verify(self, folder: Path) -> None:
        """Checks each file against its checksum."""
        for name, expected in self.files.items():
            file = folder / Path(name).name
            if not file.is_file():
                raise InputError(f"{file} is missing. Copy the model's whole folder.")
            if sha256_of(file) != expected:
                raise InputError(f"{file} is damaged: it differs from the checksum in its card.")


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

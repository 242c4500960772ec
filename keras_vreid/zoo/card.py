"""A model's card, which ties its files to its input size, data, licence and scores."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from keras_vreid.data.images import Preprocessing, Resampling
from keras_vreid.errors import InputError
from keras_vreid.formats import JsonFormat
from keras_vreid.hub import sha256_of

CARD_FILE = "card.json"

Task = Literal["embedding", "segmentation", "detection"]


@dataclass
class Card:
    """What is known about a stored model, from its `card.json`. Get one from `read_card`.

    Attributes:
        name: For presets, `architecture.training_data`.
        fingerprint: Identifies the embeddings that the model gives.
        input_size: Height and width.
        features: The embedding size, or 0 for a segmenter.
        parameters: Weights in the model.
        task: What the model gives: embeddings, or masks.
        files: The SHA-256 of each of the model's files.
        parts: The presets that hold some or all of its weights.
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

    def __post_init__(self) -> None:
        # A part that named a path or a repository would load what the user never asked for.
        if any("/" in part or "\\" in part for part in self.parts):
            raise ValueError("its parts must be presets")

    @property
    def preprocessing(self) -> Preprocessing:
        height, width = self.input_size
        return Preprocessing((height, width), self.resampling)

    @classmethod
    def read(cls, folder: Path) -> "Card":
        return _FORMAT.read(folder / CARD_FILE)

    def encode(self) -> bytes:
        return _FORMAT.encode(self, indent=2)

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_bytes(self.encode())

    def verify(self, folder: Path) -> None:
        """Checks each file against its checksum."""
        for name, expected in self.files.items():
            file = folder / Path(name).name
            if not file.is_file():
                raise InputError(f"{file} is missing. Copy the model's whole folder.")
            if sha256_of(file) != expected:
                raise InputError(f"{file} is damaged: it differs from the checksum in its card.")


# Format 2 added `resampling`. Format 3 added the compact ways of storing in `zoo/weights.py`.
_FORMAT = JsonFormat(Card, "a model card", version=3)

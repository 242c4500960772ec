"""`vreid convert`: imports a fast-reid checkpoint."""

import os
from pathlib import Path
from typing import get_args

from keras_vreid.atomic import require_unused
from keras_vreid.errors import require_choice
from keras_vreid.hub import sha256_of
from keras_vreid.models.contract import InputSize
from keras_vreid.zoo.card import Card
from keras_vreid.zoo.fastreid import Pooling, load_fastreid
from keras_vreid.zoo.storage import save_model


def convert(
    checkpoint: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    input_size: InputSize = 256,
    pooling: Pooling = "gem",
) -> Card:
    """Writes a model folder from one of fast-reid's ResNet-50-IBN checkpoints.

    A checkpoint does not record `input_size` or `pooling`. The defaults are those of fast-reid's
    VeRi, VehicleID and VERI-Wild models: "gem" has a learned power in SBS models, and a power
    of 3 in BoT models. "learned-gem" uses the stored power in any model.

    Args:
        checkpoint: The .pth file. Only its tensors are read, and PyTorch is not needed.
        out: A new folder, which then works as a model.
        input_size: A side, or (height, width), as it was trained.
        pooling: "gem", "learned-gem" or "average", as it was trained.

    Returns:
        The new model's card.
    """
    require_choice("pooling", pooling, get_args(Pooling))
    require_unused(Path(out))
    file = Path(checkpoint)
    model = load_fastreid(file, input_size, pooling)
    about = {"description": f"Converted from {file.name}.", "source_sha256": sha256_of(file)}
    return save_model(model, Path(out), name=file.stem, about=about)

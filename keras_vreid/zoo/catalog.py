"""The presets that are installed with the package."""

import json
from pathlib import Path

from keras_vreid.errors import InputError
from keras_vreid.zoo.card import CARD_FILE

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
PRESETS = next(
    (folder for folder in [_PACKAGE / "saved_models"] if folder.is_dir()),
    _PACKAGE.parent / "saved_models",
)


def preset_aliases() -> dict[str, str]:
    """Returns the names that may move to better weights, and the preset that each means now."""
    return json.loads((PRESETS / "aliases.json").read_bytes())


def list_presets() -> list[str]:
    """Lists the pretrained models that are installed with the package.

    Returns:
        The names that `from_preset` and `Embedder` take, aliases first.

    Example:
        >>> "fast" in list_presets()
        True
    """
    cards = PRESETS.glob(f"[!.]*/{CARD_FILE}")
    return [*preset_aliases(), *sorted(card.parent.name for card in cards)]


def preset_folder(name: str) -> Path:
    """Returns a preset's folder. A path is refused, so that a card's parts can name no other."""
    if name not in list_presets():
        raise InputError(f'The preset "{name}" is not installed. Upgrade keras-vreid.')
    return PRESETS / preset_aliases().get(name, name)

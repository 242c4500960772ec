"""Finds recipe files. This needs no Keras, so that listing them is quick."""

import os
from pathlib import Path

from keras_vreid.errors import InputError, suggest

RECIPES = Path(__file__).parent / "recipes"


def list_recipes() -> list[str]:
    """Lists the recipes that ship with the package.

    Returns:
        The names that `load_recipe`, `train` and `--recipe` take.
    """
    return sorted(file.stem for file in RECIPES.glob("*.toml"))


def recipe_file(name: str | os.PathLike[str]) -> Path:
    """Returns the file that a recipe's name or path stands for."""
    if isinstance(name, str) and name in list_recipes():
        return RECIPES / f"{name}.toml"
    if not Path(name).is_file():
        raise InputError(
            f'"{name}" is not a recipe or a file. {suggest(str(name), list_recipes())}'
        )
    return Path(name)

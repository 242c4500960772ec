"""The errors that a user can fix. The command line prints these without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or model that cannot be used. The message names it and the fix."""


class ImageError(InputError):
    """An image that is missing, damaged or too large."""


class ServerError(InputError):
    """A server that is out of reach, or that does not hold what was asked for."""


class TrainingError(RuntimeError):
    """A run that diverged. The message gives the likely cause."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """Returns a sentence that offers the choice closest to a mistyped name, or all of them."""
    choices = list(choices)
    if closest := difflib.get_close_matches(name, choices, n=1):
        return f'Did you mean "{closest[0]}"?'
    return f"Choose from: {', '.join(choices)}."


def require_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuses an argument that is none of the choices."""
    if value not in (choices := list(choices)):
        raise InputError(f'`{name}` cannot be "{value}". {suggest(str(value), choices)}')

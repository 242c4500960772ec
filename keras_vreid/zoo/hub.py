"""Fetches a model folder from the Hugging Face Hub."""

from functools import cache
from pathlib import Path

from keras_vreid.errors import InputError

HUB_PREFIX = "hf://"


@cache
def download_model(name: str) -> Path:
    """Returns the local copy of `hf://owner/repository[@revision]`. A process asks only once."""
    from huggingface_hub import snapshot_download

    repository, _, revision = name.removeprefix(HUB_PREFIX).partition("@")
    try:
        wanted = ["*.json", "*.safetensors"]
        card_first = snapshot_download(
            repository, revision=revision or None, allow_patterns="*card.json"
        )
        # Some other kind of repository may hold gigabytes of weights that we could not use.
        if not any(Path(card_first).rglob("card.json")):
            raise InputError(f"{name} has no card.json, so it is not a keras-vreid model.")
        return Path(snapshot_download(repository, revision=revision or None, allow_patterns=wanted))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be downloaded: {str(error).splitlines()[0]}") from error

"""The numbered folders that TF Serving watches, and its configuration files."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from keras_vreid.atomic import staging_folder
from keras_vreid.errors import InputError
from keras_vreid.serving.saved_model import BATCH_SIZES, EXTRAS
from keras_vreid.zoo.card import CARD_FILE, Card

BATCHING_CONFIG = "".join(
    [
        f"max_batch_size {{ value: {BATCH_SIZES[-1]} }}\n",
        "batch_timeout_micros { value: 2000 }\n",
        "max_enqueued_batches { value: 256 }\n",
        "num_batch_threads { value: 2 }\n",
        "enable_large_batch_splitting { value: true }\n",
        f"max_execution_batch_size {{ value: {BATCH_SIZES[-1]} }}\n",
        *(f"allowed_batch_sizes: {size}\n" for size in BATCH_SIZES),
    ]
)


def newest_version(base: Path) -> Path | None:
    numbered = [entry for entry in base.glob("*") if entry.name.isascii() and entry.name.isdigit()]
    return max(numbered, key=lambda entry: int(entry.name), default=None)


def fingerprint_of(version: Path) -> str | None:
    """Returns None for a version that some other tool wrote."""
    has_card = (version / EXTRAS / CARD_FILE).is_file()
    return Card.read(version / EXTRAS).fingerprint if has_card else None


def add_version(
    base: Path, fingerprint: str, write: Callable[[Path], object], allow_new_model: bool
) -> Path:
    """Has `write` fill a hidden folder, and gives that the next number in one rename."""
    if base.is_file():
        raise InputError(f"{base} is a file. Name a folder.")
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is itself a SavedModel. Name the folder that holds the versions.")

    def next_version() -> Path:
        if (newest := newest_version(base)) is None:
            return base / "1"
        if not allow_new_model and (served := fingerprint_of(newest)) != fingerprint:
            raise InputError(
                f"{newest} holds model {served or 'of unknown origin'}, and this one is "
                f"{fingerprint}. Embeddings that clients have stored would stop matching. Export "
                "to another folder, or pass --allow-new-model and embed everything again."
            )
        return base / str(int(newest.name) + 1)

    with staging_folder(next_version()) as staging:
        write(staging)
        while True:
            version = next_version()
            try:
                return staging.rename(version)
            except OSError:
                # Another export may have taken the number.
                if not version.exists():
                    raise


def models_config(names: Iterable[str]) -> str:
    """Serves each name from /models. Two versions stay up, so a pinned job outlives an export."""
    entries = (
        f"  config {{\n    name: {json.dumps(name)}\n"
        f"    base_path: {json.dumps(f'/models/{name}')}\n"
        '    model_platform: "tensorflow"\n'
        "    model_version_policy { latest { num_versions: 2 } }\n  }\n"
        for name in names
    )
    return f"model_config_list {{\n{''.join(entries)}}}\n"

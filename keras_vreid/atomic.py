"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_vreid.errors import InputError


def _staging_path(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Hidden, so that folder readers pass over it. Some writers go by the suffix, so it is kept.
    return target.with_name(f".partial-{os.urandom(6).hex()}{target.suffix}")


@contextmanager
def atomic_file(target: str | Path) -> Iterator[Path]:
    """Yields a path to write, which replaces `target` if the block succeeds."""
    target = Path(target)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file to write.")
    staging = _staging_path(target)
    try:
        # Made now, so that an unwritable place fails before any long work in the block.
        staging.touch()
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}.") from error
    try:
        yield staging
        with staging.open("rb+") as written:
            os.fsync(written.fileno())
        staging.replace(target)
    finally:
        staging.unlink(missing_ok=True)


def require_unused(folder: Path, but: str = "") -> None:
    """Refuses a path that holds anything, except a file called `but`."""
    if folder.exists() and (not folder.is_dir() or any(f.name != but for f in folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another folder, or remove it first.")


@contextmanager
def atomic_folder(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `target` if the block succeeds.

    `target` must be absent or empty: a folder that holds anything is never replaced.
    """
    require_unused(Path(target))
    target = Path(target).resolve()
    with staging_folder(target) as staging:
        yield staging
        if target.exists():
            # Filled in place, because the empty folder may be a shell's working directory.
            for entry in staging.iterdir():
                entry.rename(target / entry.name)
        else:
            staging.rename(target)


@contextmanager
def staging_folder(target: Path) -> Iterator[Path]:
    """Yields a hidden folder beside `target`, which is removed unless the block renames it."""
    staging = _staging_path(target)
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def require_suffix(file: Path, *suffixes: str) -> Path:
    """Returns an output's path if it is of the right kind, so that a slip replaces no input."""
    if file.suffix.lower() not in suffixes:
        raise InputError(f"{file} must be named with {suffixes[0]} at the end.")
    return file

"""Outputs that appear whole or not at all, and never in place of a user's own files."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keras_vreid.errors import InputError

# Hidden, so that folder readers pass over it.
_PARTIAL = ".partial-"
_LOCK = ".lock"


def _staging_path(folder: Path, suffix: str = "") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    # Some writers go by the suffix, so it is kept.
    return folder / f"{_PARTIAL}{os.urandom(6).hex()}{suffix}"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _claimed(folder: Path, suffix: str = "") -> Iterator[Path]:
    """Yields a hidden path in `folder`, after clearing what killed runs left there.

    A run holds a lock beside its path. The system frees the lock when the run dies.
    """
    from filelock import FileLock

    for lock in folder.glob(f"{_PARTIAL}*{_LOCK}"):
        # A live run's lock times out, which is an OSError too.
        with suppress(OSError):
            if (leftover := lock.with_suffix("")).exists():
                with FileLock(lock, timeout=0):
                    _remove(leftover)
                lock.unlink(missing_ok=True)
    try:
        staging = _staging_path(folder, suffix)
        held = FileLock(lock := staging.with_name(staging.name + _LOCK))
        held.acquire()
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error
    try:
        yield staging
    finally:
        _remove(staging)
        held.release()
        lock.unlink(missing_ok=True)


def _commit(staging: Path, target: Path) -> None:
    with staging.open("rb+") as written:
        os.fsync(written.fileno())
    staging.replace(target)


@contextmanager
def atomic_file(target: str | Path) -> Iterator[Path]:
    """Yields a path to write, which replaces `target` if the block succeeds.

    It is for files in folders of our own. A file that the user names needs `output_file`.
    """
    target = Path(target)
    staging = _staging_path(target.parent, target.suffix)
    try:
        yield staging
        _commit(staging, target)
    finally:
        staging.unlink(missing_ok=True)


@contextmanager
def output_file(
    target: str | os.PathLike[str], is_earlier_output: Callable[[Path], bool]
) -> Iterator[Path]:
    """Yields a path to write, which becomes `target` if the block succeeds.

    An existing file is replaced only if it is empty or `is_earlier_output`. That is checked before
    the block, so that no work is wasted, and after it, as the file may have appeared meanwhile.
    """
    target = Path(target)

    def require_replaceable() -> None:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file to write.")
        if target.exists() and target.stat().st_size and not is_earlier_output(target):
            raise InputError(
                f"{target} already exists, and is not an earlier output of this command. "
                "Choose another name, or remove it first."
            )

    require_replaceable()
    with _claimed(target.parent, target.suffix) as staging:
        yield staging
        require_replaceable()
        _commit(staging, target)


def is_marked(mark: str) -> Callable[[Path], bool]:
    """Returns a test for `output_file`, for a kind of output that always holds this text."""
    return lambda file: mark.encode() in file.read_bytes()


def require_unused(folder: Path, but: str = "") -> None:
    """Refuses a path that holds anything, except a file called `but`."""

    def is_content(entry: Path) -> bool:
        # A fresh volume comes with lost+found.
        return entry.name not in (but, "lost+found") and not entry.name.startswith(_PARTIAL)

    if folder.exists() and (not folder.is_dir() or any(map(is_content, folder.iterdir()))):
        raise InputError(f"{folder} already exists. Choose another folder, or remove it first.")


@contextmanager
def atomic_folder(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `target` if the block succeeds.

    `target` must be absent or empty: a folder that holds anything is never replaced. Relative
    paths that the block writes into files must start from `target`, not from the yielded folder.
    """
    require_unused(Path(target))
    folder = Path(target).resolve()
    # An existing folder may be a mount point, and nothing can be renamed into one from outside.
    with staging_folder(folder / "content" if folder.exists() else folder) as staging:
        yield staging
        require_unused(Path(target))
        if folder.exists():
            for entry in list(staging.iterdir()):
                entry.rename(folder / entry.name)
        else:
            staging.rename(folder)


@contextmanager
def staging_folder(target: Path) -> Iterator[Path]:
    """Yields a hidden folder beside `target`, which is removed unless the block renames it."""
    with _claimed(target.parent) as staging:
        staging.mkdir()
        yield staging


def require_suffix(file: str | os.PathLike[str], *suffixes: str) -> Path:
    """Returns an output's path if its name suits what will be written."""
    if Path(file).suffix.lower() not in suffixes:
        raise InputError(f"{file} must be named with {suffixes[0]} at the end.")
    return Path(file)

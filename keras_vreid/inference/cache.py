"""Arrays that are slow to make and safe to lose. A bad cache only ever costs time."""

import contextlib
import hashlib
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from keras_vreid import __version__
from keras_vreid.atomic import atomic_file
from keras_vreid.data.images import PREPROCESSING
from keras_vreid.errors import InputError

MAX_CACHE_BYTES = 2 * 1024**3

logger = logging.getLogger(__name__)


def cache_file(*identity: object) -> Path:
    """Returns the file for what `identity` describes. Another version gets another file."""
    folder = os.environ.get("VREID_CACHE") or platformdirs.user_cache_dir("keras-vreid", False)
    key = " ".join(map(str, (*identity, PREPROCESSING, __version__)))
    return Path(folder) / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.cache"


def read_cached(file: Path) -> dict[str, Any] | None:
    """Returns None for a file that is missing, damaged, or made for something else."""
    try:
        # The archive's CRCs are checked as it is read.
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
            arrays = dict(stored)
        return arrays if str(arrays.pop("name")) == file.name else None
    except Exception:  # Damage surfaces as many kinds of error, and each means "make it again".
        return None


def write_cached(file: Path, **arrays: Any) -> None:
    """Stores the arrays if the cache can be written, and drops the oldest files past its size."""
    try:
        with atomic_file(file) as staging, staging.open("wb") as stream:
            np.savez(stream, name=file.name, **arrays)
    except (OSError, InputError):
        logger.warning(
            f"The cache {file.parent} cannot be written, so this work will be repeated at each "
            "start. Set VREID_CACHE to a folder that can be."
        )
        return
    # Another process may be dropping the same files.
    with contextlib.suppress(OSError):
        others = [other for other in file.parent.glob(f"{'?' * 32}.cache") if other != file]
        total = file.stat().st_size
        for other in sorted(others, key=lambda other: -other.stat().st_mtime):
            total += other.stat().st_size
            if total > MAX_CACHE_BYTES:
                other.unlink()

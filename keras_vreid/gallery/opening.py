"""Chooses the store for a path or a URL."""

import os
from pathlib import Path

from keras_vreid.errors import InputError
from keras_vreid.gallery.postgres import PostgresStore
from keras_vreid.gallery.sqlite import DATABASE_FILE, SqliteStore
from keras_vreid.gallery.store import Store

Location = str | os.PathLike[str]


def is_gallery(location: object) -> bool:
    if not isinstance(location, str | os.PathLike):
        return False
    return "://" in str(location) or (Path(location).expanduser() / DATABASE_FILE).is_file()


def open_store(location: Location, create: bool) -> Store:
    if str(location).startswith(("postgresql://", "postgres://")):
        return PostgresStore(str(location), create)
    # A `Path` makes one slash of a URL's two. Neither is quoted, as it may hold a password.
    if "://" in str(location) or str(location).startswith(("postgresql:", "postgres:")):
        raise InputError("A gallery is a folder, or a URL as text that starts with postgresql://")
    return SqliteStore(Path(location).expanduser(), create)

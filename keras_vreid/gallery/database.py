"""A gallery's tables, their migrations and its settings, the same in SQLite and PostgreSQL."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from typing import Any, ClassVar

from keras_vreid.data.clocks import Clock
from keras_vreid.formats import require_readable
from keras_vreid.model_choice import StoredModel

GALLERY_FORMAT = 2
# What format 2 adds to `sightings`. `extra` is the user's own columns, as JSON. In a gallery that
# has fitted its site, `embedding` is the fitted vector and `unfitted` is the model's own.
_NEW_COLUMNS = {"utc_offset": "DOUBLE PRECISION", "extra": "TEXT", "unfitted": "{vector}"}


class Database(ABC):
    """Apart from its constructor, every method runs inside `transaction`."""

    name: str
    _TYPES: ClassVar[dict[str, str]]

    def __init__(self) -> None:
        self._lock = threading.RLock()
        with self.transaction():
            is_new = not self._has_tables()
        if is_new:
            with self.transaction(write=True):
                if not self._has_tables():
                    self._create_tables()
        with self.transaction():
            require_readable(self.name, int(self.setting("format")), GALLERY_FORMAT)

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _execute(self, statement: str, values: Sequence[Any] = ()) -> Any: ...

    @abstractmethod
    def _execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int: ...

    @abstractmethod
    def _has_tables(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """A reader sees one state throughout. Writers take turns, and commit whole or not."""
        with self._lock, self._transaction(write):
            yield

    def _create_tables(self) -> None:
        for statement in (
            "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
            "CREATE TABLE model_files (name TEXT PRIMARY KEY, content {bytes} NOT NULL)",
            "CREATE TABLE sightings (id {id}, key {bytes} NOT NULL UNIQUE, digest {bytes} NOT NULL,"
            " path {bytes} NOT NULL, file {bytes} NOT NULL, vehicle TEXT NOT NULL,"
            " camera TEXT NOT NULL, track TEXT NOT NULL, time DOUBLE PRECISION,"
            " added DOUBLE PRECISION NOT NULL, embedding {vector} NOT NULL, image {bytes})",
            "CREATE INDEX by_camera ON sightings (camera, time)",
            "CREATE INDEX by_time ON sightings (time)",
        ):
            self._execute(statement.format(**self._TYPES))
        self._set(format=1, count=0)
        self._start_generation()
        self.migrate()

    def migrate(self) -> None:
        """Brings the tables to the present format, within the write that first needs it.

        Both databases change their tables in transactions, so a kill leaves the old format whole.
        """
        if self.setting("format") == "1":
            for name, kind in _NEW_COLUMNS.items():
                self._execute(f"ALTER TABLE sightings ADD {name} {kind.format(**self._TYPES)}")
            self._set(format=2)

    def _readable(self, *columns: str) -> str:
        """Lists columns for a query. A gallery that is only read is never migrated."""
        is_old = self.setting("format") == "1"
        return ", ".join("NULL" if is_old and name in _NEW_COLUMNS else name for name in columns)

    def setting(self, name: str) -> str:
        row = self._execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return row[0] if row else ""

    def _set(self, **settings: object) -> None:
        self._execute_many(
            "INSERT INTO settings VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            [(name, str(value)) for name, value in settings.items()],
        )

    def _start_generation(self) -> str:
        """Within a generation, rows are only added. Whatever was derived before it is void."""
        self._set(generation=(generation := os.urandom(8).hex()))
        return generation

    @property
    def count(self) -> int:
        return int(self.setting("count"))

    @property
    def clock(self) -> Clock | None:
        return self.setting("clock") or None  # type: ignore[return-value]

    def model(self, with_files: bool = False) -> StoredModel | None:
        if not (features := self.setting("features")):
            return None
        stored = self._execute("SELECT name, content FROM model_files") if with_files else []
        files = {name: bytes(content) for name, content in stored}
        fingerprint, name, address = map(self.setting, ("fingerprint", "name", "address"))
        return StoredModel(fingerprint, int(features), name, address, files)

    def set_model(self, model: StoredModel) -> None:
        settings = asdict(model)
        self._execute("DELETE FROM model_files")
        self._execute_many("INSERT INTO model_files VALUES (?, ?)", settings.pop("files").items())
        self._set(**settings, site_fit="")

"""The tables of a gallery, and every statement that SQLite and PostgreSQL share."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from keras_vreid.data.sightings import Clock, Sightings, clocks_of, require_comparable
from keras_vreid.errors import InputError
from keras_vreid.gallery.selection import Selection
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.similarity import Vectors

GALLERY_FORMAT = 1
# Up to this many sightings, a search compares with every one.
EXACT_SIGHTINGS = 50_000

_VALUES_A_STATEMENT = 5000
_FACTS = "id, path, file, vehicle, camera, track, time"


@dataclass(frozen=True)
class StoredModel:
    """What made a gallery's embeddings. It has files, or an address, or is known by neither."""

    fingerprint: str
    features: int
    name: str = ""
    address: str = ""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)

    def require(self, fingerprint: str, features: int) -> None:
        if (fingerprint, features) != (self.fingerprint, self.features):
            own, given = (each or "of unknown origin" for each in (self.fingerprint, fingerprint))
            raise InputError(
                f"The gallery holds model {own} ({self.features} values), but the model given is "
                f"{given} ({features} values). Leave the model out, or switch with "
                "`vreid gallery rebuild --model`."
            )


class Crop(NamedTuple):
    """A new sighting's identity: its content's hash, with camera and time, and without."""

    key: bytes
    digest: bytes
    # Where to find it again: a file, or the image itself.
    file: str
    image: bytes | None


class Store(ABC):
    """Every method but `remove` and `reindex` runs inside `transaction`."""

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
            if (version := self.setting("format")) != str(GALLERY_FORMAT):
                raise InputError(f"{self.name} has gallery format {version}. Upgrade keras-vreid.")

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[None]: ...

    @abstractmethod
    def _execute(self, statement: str, values: Sequence[Any] = ()) -> Any: ...

    @abstractmethod
    def _execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int: ...

    @abstractmethod
    def _has_tables(self) -> bool: ...

    @abstractmethod
    def _pack(self, vector: Vectors) -> Any: ...

    @abstractmethod
    def _unpack(self, stored: list[Any]) -> Vectors: ...

    @abstractmethod
    def nearest(
        self, queries: Vectors, count: int, selection: Selection
    ) -> list[tuple[Rows, Vectors]]:
        """Returns, for each query, the ids of its best matches and their exact cosines."""

    @abstractmethod
    def remove(self, selection: Selection) -> int:
        """Erases sightings from the tables and the index, and returns how many."""

    @abstractmethod
    def reindex(self, anew: bool = False) -> None:
        """Brings the index up to date if enough has changed, or builds it anew."""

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
        self._set(format=GALLERY_FORMAT, count=0)
        self._start_generation()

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
        self._set(**settings)

    def known(self, keys: list[bytes]) -> set[bytes]:
        return {bytes(key) for (key,) in self._among("key", "key", keys)}

    def require_clock(self, sightings: Sightings) -> None:
        if clock := self.clock:
            require_comparable((clock, self.name), *clocks_of(sightings))

    def insert(self, sightings: Sightings, crops: list[Crop], vectors: Vectors) -> int:
        """Returns how many of the rows were new."""
        self.require_clock(sightings)
        columns, now = sightings.columns(), time.time()
        labels = [columns.get(name, [""] * len(crops)) for name in ("vehicle", "camera", "track")]
        times = [None if t != t else float(t) for t in columns.get("time", [np.nan] * len(crops))]
        if any(each is not None for each in times):
            self._set(clock=sightings.clock)
        added = self._execute_many(
            "INSERT INTO sightings (key, digest, path, file, vehicle, camera, track, time, added,"
            " embedding, image) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (
                (
                    c.key,
                    c.digest,
                    *map(os.fsencode, (path, c.file)),
                    *facts,
                    now,
                    self._pack(v),
                    c.image,
                )
                for c, path, v, *facts in zip(
                    crops, sightings.path, vectors, *labels, times, strict=True
                )
            ),
        )
        self._set(count=self.count + added)
        return added

    def replace_embeddings(self, ids: Rows, vectors: Vectors) -> None:
        rows = ((self._pack(vector), int(id_)) for id_, vector in zip(ids, vectors, strict=True))
        self._execute_many("UPDATE sightings SET embedding = ? WHERE id = ?", rows)
        self._start_generation()

    def ids(self, selection: Selection) -> Rows:
        condition, values = self._where(selection)
        rows = self._execute(f"SELECT id FROM sightings WHERE {condition} ORDER BY id", values)
        return np.array([id_ for (id_,) in rows], dtype=np.int64)

    def existing(self, ids: Rows) -> Rows:
        return np.array([id_ for (id_,) in self._among("id", "id", ids.tolist())], dtype=np.int64)

    def sightings(self, ids: Rows) -> Sightings:
        """Returns these rows in this order. `path` is the file that opens, where there is one."""
        _, spelled, files, vehicle, camera, track, times = self._by_id(_FACTS, ids)
        return Sightings(
            (os.fsdecode(bytes(file or path)) for path, file in zip(spelled, files, strict=True)),
            vehicle=vehicle,
            camera=camera,
            track=track,
            time=[np.nan if t is None else t for t in times] if self.clock else None,
            clock=self.clock or "seconds",
            source=self.name,
        )

    def spelled_paths(self, ids: Rows) -> list[str]:
        return [os.fsdecode(bytes(path)) for path in self._by_id("id, path", ids)[1]]

    def crops(self, ids: Rows) -> list[Crop]:
        _, *columns = self._by_id("id, key, digest, file, image", ids)
        return [
            Crop(bytes(key), bytes(digest), os.fsdecode(bytes(file)), image and bytes(image))
            for key, digest, file, image in zip(*columns, strict=True)
        ]

    def embeddings(self, ids: Rows) -> Vectors:
        vectors = np.empty((len(ids), int(self.setting("features") or 0)), dtype=np.float32)
        for start in range(0, len(ids), _VALUES_A_STATEMENT):
            span = slice(start, start + _VALUES_A_STATEMENT)
            vectors[span] = self._unpack(self._by_id("id, embedding", ids[span])[1])
        return vectors

    def summary(self) -> tuple[dict[str, int], float | None, float | None]:
        """Returns the count for each camera, and the first and the last time."""
        counts = self._execute("SELECT camera, count(*) FROM sightings GROUP BY camera ORDER BY 1")
        cameras = dict(counts.fetchall())
        first, last = (
            self._execute(f"SELECT {end}(time) FROM sightings").fetchone()[0]
            for end in ("min", "max")
        )
        return cameras, first, last

    def _delete(self, selection: Selection) -> Rows:
        if len(ids := self.ids(selection)):
            self._execute_many("DELETE FROM sightings WHERE id = ?", ([i] for i in ids.tolist()))
            self._set(count=self.count - len(ids))
            self._start_generation()
        return ids

    def _where(self, selection: Selection) -> tuple[str, list[Any]]:
        """Returns a condition and its values. A user's text is only ever a value."""
        parts: list[tuple[str, Sequence[Any]]] = [("1 = 1", [])]
        for column, names in (("camera", selection.cameras), ("vehicle", selection.vehicles)):
            if names is not None:
                parts.append((_is_among(column, names), names))
        if selection.paths is not None:
            paths = [os.fsencode(path) for path in selection.paths if path]
            parts.append((f"({_is_among('path', paths)} OR {_is_among('file', paths)})", 2 * paths))
        for test, bound in (("time >= ?", selection.since), ("time < ?", selection.until)):
            if bound is not None:
                parts.append((test, [bound]))
        if selection.older_than is not None:
            dated = self.clock in ("local", "utc")
            # A local time is compared with the present as the clock on the wall shows it.
            shift = time.localtime().tm_gmtoff if self.clock == "local" else 0
            age = f"coalesce(time - {shift}, added)" if dated else "added"
            parts.append((f"{age} < ?", [selection.older_than]))
        return " AND ".join(test for test, _ in parts), [v for _, values in parts for v in values]

    def _among(self, columns: str, column: str, values: Sequence[Any]) -> Iterator[Any]:
        for start in range(0, len(values), _VALUES_A_STATEMENT):
            part = values[start : start + _VALUES_A_STATEMENT]
            statement = f"SELECT {columns} FROM sightings WHERE {_is_among(column, part)}"
            yield from self._execute(statement, part)

    def _by_id(self, columns: str, ids: Rows) -> list[list[Any]]:
        """Returns each of `columns`, which start with the id, in the order of `ids`."""
        wanted = ids.tolist()
        found = {row[0]: row for row in self._among(columns, "id", wanted)}
        return [[found[id_][n] for id_ in wanted] for n in range(columns.count(",") + 1)]


def _is_among(column: str, values: Sequence[Any]) -> str:
    return f"{column} IN ({', '.join('?' * len(values)) or 'NULL'})"

"""A gallery in a folder: SQLite holds everything, and an index file is derived from it."""

import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from filelock import FileLock

from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError
from keras_vreid.gallery import store
from keras_vreid.gallery.index import (
    NO_ENTRIES,
    SAMPLES_A_LIST,
    Entries,
    Index,
    camera_hashes,
    lists_for,
)
from keras_vreid.gallery.index_file import UnreadableIndex, read_header
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.selection import Selection
from keras_vreid.matching.similarity import best_columns

DATABASE_FILE, INDEX_FILE = "gallery.sqlite", "index.npz"

_WAIT_SECONDS, _ROWS_AT_ONCE, _QUERIES_AT_ONCE = 900, 20_000, 128

logger = logging.getLogger(__name__)


class SqliteStore(store.Store):
    """Rows newer than the index are held in memory and searched exactly, so adding is cheap.

    Whoever changes the index takes its lock before any transaction, never within one.
    """

    _TYPES: ClassVar = {
        "id": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "bytes": "BLOB",
        "vector": "BLOB",
    }

    def __init__(self, folder: Path, create: bool) -> None:
        self.name, self._folder, self._file = str(folder), folder, folder / INDEX_FILE
        if not (folder.exists() or create):
            raise InputError(f"{folder} does not exist. Start it with `vreid gallery add`.")
        # One listing, because another process may be starting the same gallery.
        names = [entry.name for entry in folder.iterdir()] if folder.is_dir() else []
        if folder.is_file() or (set(names) - {"lost+found"} and DATABASE_FILE not in names):
            raise InputError(f"{folder} is not a gallery. Name a gallery, or a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._index: Index | None = None
        self._last_header = "", 0
        self._recent_of: tuple[str, int] | None = None
        self._recent, self._recent_vectors = NO_ENTRIES, np.zeros((0, 0), np.float32)
        with self._explaining_failure():
            self._connection = sqlite3.connect(
                folder / DATABASE_FILE, _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            # A rollback journal, as a write-ahead log would keep copies of erased rows.
            for pragma in (
                "page_size=32768",
                "synchronous=EXTRA",
                "secure_delete=ON",
                "trusted_schema=OFF",
            ):
                self._execute(f"PRAGMA {pragma}")
        super().__init__()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            is_space = getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_FULL", "SQLITE_IOERR")
            )
            advice = " Is the disk full? What was stored before is safe." if is_space else ""
            raise InputError(f"The gallery {self.name} cannot be used: {error}.{advice}") from error

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[None]:
        with self._explaining_failure(), self._connection:
            self._execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> Any:
        return self._connection.execute(statement, values)

    def _execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        return self._connection.executemany(statement, rows).rowcount

    def _has_tables(self) -> bool:
        return bool(self._execute("SELECT count(*) FROM sqlite_master").fetchone()[0])

    def _is_among(self, column: str, labels: Sequence[str]) -> tuple[str, list[Any]]:
        return f"{column} IN (SELECT value FROM json_each(?))", [json.dumps(labels)]

    def _pack(self, vector: Vectors) -> bytes:
        return vector.astype("<f4", copy=False).tobytes()

    def _unpack(self, stored: list[Any]) -> Vectors:
        return np.frombuffer(b"".join(stored), "<f4").reshape(len(stored), -1)

    def _rows_after(self, last_id: int) -> Iterator[tuple[Entries, Vectors]]:
        cursor = self._execute(
            "SELECT id, camera, time, embedding FROM sightings WHERE id > ? ORDER BY id", [last_id]
        )
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            ids, cameras, times, vectors = zip(*rows, strict=True)
            entries = Entries(np.array(ids), camera_hashes(cameras), np.array(times, np.float64))
            yield entries, self._unpack(list(vectors))

    def nearest(
        self, queries: Vectors, count: int, selection: Selection
    ) -> list[tuple[Rows, Vectors]]:
        with self._dropping_unreadable_index():
            return self._nearest(self._current_index(), queries, count, selection)
        return self._nearest(None, queries, count, selection)

    def _nearest(
        self, index: Index | None, queries: Vectors, count: int, selection: Selection
    ) -> list[tuple[Rows, Vectors]]:
        self._catch_up(index.last_id if index else 0, queries.shape[1])
        chosen = self._recent.selected(selection)
        results = []
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            block = queries[start : start + _QUERIES_AT_ONCE]
            recent = np.where(chosen, block @ self._recent_vectors[: len(chosen)].T, -np.inf)
            older = (
                index.candidates(block, count, selection)
                if index
                else [NO_ENTRIES.ids] * len(block)
            )
            for query, scores, ids in zip(block, recent, older, strict=True):
                ids = np.union1d(ids, self._recent.ids[best_columns(-scores, count)])
                if selection.cameras is not None:
                    ids = ids[
                        [name in selection.cameras for name in self._by_id("id, camera", ids)[1]]
                    ]
                cosines = self.embeddings(ids, searched=True) @ query
                best = best_columns(-cosines, count)
                results.append((ids[best], cosines[best]))
        return results

    def _current_index(self) -> Index | None:
        generation = self.setting("generation")
        if self._index and self._index.generation != generation:
            self._index = None
        stored, last_id = self._last_header = read_header(self._file)
        if stored == generation and last_id > (self._index.last_id if self._index else 0):
            loaded = Index.load(self._file)
            self._index = loaded if loaded.generation == generation else None
        return self._index

    def _whole_index(self) -> Index | None:
        """Returns the index with all of its lists in memory, so that its file can be replaced."""
        with self._dropping_unreadable_index():
            if index := self._current_index():
                index.read_lists()
        return self._index

    @contextmanager
    def _dropping_unreadable_index(self) -> Iterator[None]:
        """Ends the block if the index cannot be read. The next search or addition builds one."""
        try:
            yield
        except UnreadableIndex:
            self._index = None
            # Another process may have put a newer file in its place, which is kept.
            if read_header(self._file) == self._last_header:
                with suppress(OSError):
                    self._file.unlink()

    def _catch_up(self, after: int, features: int) -> None:
        """Holds every row after an id in memory, reading only those that it lacks."""
        if (state := (self.setting("generation"), after)) != self._recent_of:
            self._recent_of, self._recent = state, NO_ENTRIES
            self._recent_vectors = np.zeros((0, features), np.float32)
        for entries, vectors in self._rows_after(int(self._recent.ids.max(initial=after))):
            held = len(self._recent.ids)
            if (needed := held + len(vectors)) > len(self._recent_vectors):
                self._recent_vectors.resize((needed + needed // 4, features), refcheck=False)
            self._recent_vectors[held:needed] = vectors
            self._recent = self._recent.joined(entries)

    def _is_behind(self) -> bool:
        if self.count <= store.EXACT_SIGHTINGS:
            return False
        states, generation = [read_header(self._file)], self.setting("generation")
        if self._index:
            states.append((self._index.generation, self._index.last_id))
        covered = [last_id for own, last_id in states if own == generation]
        newest = self._execute("SELECT max(id) FROM sightings").fetchone()[0]
        return not covered or newest - max(covered) > store.EXACT_SIGHTINGS // 5

    def reindex(self, anew: bool = False) -> None:
        with self.transaction():
            if not (anew or self._is_behind()):
                return
        try:
            with self._index_lock(), self.transaction():
                if anew:
                    self._index = None
                    self._file.unlink(missing_ok=True)
                if self._is_behind():
                    self._update_index().save(self._file)
        except OSError as error:
            logger.warning(f"The index cannot be written, so searches start slowly: {error}")

    def _update_index(self) -> Index:
        index, lists = self._whole_index(), lists_for(self.count)
        ids = np.random.default_rng(0).permutation(self.ids(Selection()))
        if index is None or lists > 2 * index.faiss_index.nlist:
            sample = self.embeddings(ids[: SAMPLES_A_LIST * lists], searched=True)
            index = Index.train(self.setting("generation"), sample, lists)
        self._index, held = None, len(index.lists)
        logger.info(f"Indexing {len(ids) - index.faiss_index.ntotal:,} sightings.")
        index.extend(self._rows_after(index.last_id))
        if len(index.lists) > 1.5 * held:
            index.tune(self.embeddings(ids[-100:], searched=True))
        self._index = index
        return index

    @contextmanager
    def _index_lock(self) -> Iterator[None]:
        with self._lock, FileLock(self._folder / "index.lock"):
            # A writer that was killed leaves its copy of the vectors behind.
            for leftover in self._folder.glob(".partial-*"):
                leftover.unlink()
            yield

    def remove(self, find: Callable[[store.Store], Rows]) -> int:
        with self._index_lock():
            with self.transaction(write=True):
                index = self._whole_index()
                self._delete(erased := find(self))
                if len(erased):
                    # First, so that no moment leaves an erased row in the index alone.
                    self._file.unlink(missing_ok=True)
                    self._index = self._recent_of = None
                generation, count = self.setting("generation"), self.count
                needs_vacuum = self.setting("needs_vacuum")
            try:
                if needs_vacuum:
                    # Deleted rows are zeroed, but a rearranged page may hold a stray copy.
                    self._execute("VACUUM")
                    with self.transaction(write=True):
                        self._set(needs_vacuum="")
            except (sqlite3.Error, InputError) as error:
                raise self._erased_but(len(erased), error) from error
            if index and len(erased) and count > store.EXACT_SIGHTINGS:
                index.erase(erased, generation)
                self._index = index
                # Without its file, the next search builds another.
                with suppress(OSError):
                    index.save(self._file)
        return len(erased)

"""A gallery's sightings: every statement on them that SQLite and PostgreSQL share."""

import base64
import json
import os
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_vreid.data.clocks import Times, require_comparable
from keras_vreid.data.labels import as_labels
from keras_vreid.data.sightings import Sightings, clocks_of
from keras_vreid.data.times import FIRST_UNIX_SECONDS
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError
from keras_vreid.gallery.database import Database
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.selection import Selection
from keras_vreid.matching.site_fit import SiteFit

# Up to this many sightings, a search compares with every one.
EXACT_SIGHTINGS = 50_000

_VALUES_A_STATEMENT = 5000
_LABELS = ("vehicle", "camera", "track")


class Crop(NamedTuple):
    """A new sighting's identity: its content's hash, with camera and time, and without."""

    key: bytes
    digest: bytes
    # Where to find it again: a file, or the image itself.
    file: str
    image: bytes | None


class Store(Database):
    """Every method but `remove` and `reindex` runs inside `transaction`."""

    # The fit, and the generation in which it was read.
    _site_fit: tuple[str, SiteFit | None] = "", None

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
    def _is_among(self, column: str, labels: Sequence[str]) -> tuple[str, list[Any]]:
        """Returns a condition with one parameter, however many labels there are."""

    @abstractmethod
    def remove(self, find: Callable[["Store"], Rows]) -> int:
        """Erases the ids that `find` gives from the tables and the index, and counts them."""

    @abstractmethod
    def reindex(self, anew: bool = False) -> None:
        """Brings the index up to date if enough has changed, or builds it anew."""

    def _erased_but(self, count: int, error: Exception) -> InputError:
        return InputError(
            f"{count} sighting(s) were erased from {self.name}, but its files could not be "
            f"rewritten, so traces of them may remain ({error.__cause__ or error}). Make room for "
            "twice the gallery's size, and repeat the command."
        )

    @property
    def site_fit(self) -> SiteFit | None:
        if self._site_fit[0] != (generation := self.setting("generation")):
            stored = base64.b64decode(self.setting("site_fit"))
            self._site_fit = generation, SiteFit.from_bytes(stored) if stored else None
        return self._site_fit[1]

    def set_site_fit(self, fit: SiteFit | None) -> None:
        """Rewrites the vectors that are searched, and keeps the model's own."""
        self.migrate()
        self._set(site_fit="" if fit is None else base64.b64encode(fit.to_bytes()).decode())
        self._start_generation()
        ids = self.ids(Selection())
        for part in np.array_split(ids, len(ids) // _VALUES_A_STATEMENT + 1):
            self._update_vectors(part, self.embeddings(part))

    def as_searched(self, vectors: Vectors) -> Vectors:
        return vectors if (fit := self.site_fit) is None else fit.apply(vectors)

    def _vector_columns(self, vectors: Vectors) -> tuple[Iterable[Any], Iterable[Any]]:
        """Returns the values for `embedding` and `unfitted`."""
        if (fit := self.site_fit) is None or fit.is_identity:
            return map(self._pack, vectors), [None] * len(vectors)
        return map(self._pack, fit.apply(vectors)), map(self._pack, vectors)

    def _update_vectors(self, ids: Rows, vectors: Vectors) -> None:
        rows = zip(*self._vector_columns(vectors), ids.tolist(), strict=True)
        self._execute_many("UPDATE sightings SET embedding = ?, unfitted = ? WHERE id = ?", rows)

    def known(self, keys: list[bytes]) -> set[bytes]:
        return {bytes(key) for (key,) in self._among("key", "key", keys)}

    def require_clock(self, sightings: Sightings) -> None:
        if clock := self.clock:
            require_comparable((clock, self.name), *clocks_of(sightings))

    def insert(self, sightings: Sightings, crops: list[Crop], vectors: Vectors) -> int:
        """Returns how many of the rows were new."""
        self.require_clock(sightings)
        self.migrate()
        count, (seconds, clock, offsets) = len(crops), sightings.times
        if not np.isnan(seconds).all():
            self._set(clock=clock)
        columns: dict[str, Iterable[Any]] = {
            "key": (crop.key for crop in crops),
            "digest": (crop.digest for crop in crops),
            "path": map(os.fsencode, sightings.path),
            "file": (os.fsencode(crop.file) for crop in crops),
            "image": (crop.image for crop in crops),
            **{name: sightings.columns().get(name, [""] * count) for name in _LABELS},
            "time": (None if each != each else each for each in seconds.tolist()),
            "utc_offset": [None] * count if offsets is None else offsets.tolist(),
            "extra": (_as_json(_extra_of(sightings, row)) for row in range(count)),
            "added": [time.time()] * count,
        }
        columns["embedding"], columns["unfitted"] = self._vector_columns(vectors)
        added = self._execute_many(
            f"INSERT INTO sightings ({', '.join(columns)}) "
            f"VALUES ({', '.join('?' * len(columns))}) ON CONFLICT DO NOTHING",
            zip(*columns.values(), strict=True),
        )
        self._set(count=self.count + added)
        return added

    def corrections(self, sightings: Sightings, crops: list[Crop]) -> list[list[Any]]:
        """Returns what `correct` must write for these stored crops. An empty cell changes nothing.

        A crop's last row counts. Its file is updated only if the stored one has gone.
        """
        row_of, changes = {crop.key: row for row, crop in enumerate(crops)}, []
        columns = self._readable("key", "vehicle", "track", "extra", "file")
        for key, vehicle, track, extra, file in self._among(columns, "key", list(row_of)):
            crop, file = crops[row := row_of[bytes(key)]], os.fsdecode(bytes(file))
            stored: list[Any] = [vehicle, track, json.loads(extra or "{}"), file]
            is_moved = crop.file not in ("", file) and not (file and Path(file).exists())
            wanted: list[Any] = [
                (sightings.vehicle is not None and sightings.vehicle[row]) or vehicle,
                (sightings.track is not None and sightings.track[row]) or track,
                stored[2] | _extra_of(sightings, row),
                crop.file if is_moved else file,
            ]
            if wanted != stored:
                changes.append([*wanted[:2], _as_json(wanted[2]), os.fsencode(wanted[3]), crop.key])
        return changes

    def correct(self, corrections: list[list[Any]]) -> None:
        self.migrate()
        self._execute_many(
            "UPDATE sightings SET vehicle = ?, track = ?, extra = ?, file = ? WHERE key = ?",
            corrections,
        )

    def replace_embeddings(self, ids: Rows, vectors: Vectors) -> None:
        self.migrate()
        self._start_generation()
        self._update_vectors(ids, vectors)

    def ids(
        self,
        selection: Selection,
        *,
        vehicles: Sequence[str] | None = None,
        older_than: float | None = None,
    ) -> Rows:
        """`older_than` is Unix time. Age goes by a row's date or, failing one, its adding."""
        parts = [self._where(selection)]
        if vehicles is not None:
            parts.append(self._is_among("vehicle", vehicles))
        if older_than is not None and self.clock == "local":
            # A local time is compared with the limit as the clock on the wall showed it.
            on_wall = older_than + time.localtime(max(0, older_than)).tm_gmtoff
            parts.append(("coalesce(time < ?, added < ?)", [on_wall, older_than]))
        elif older_than is not None:
            is_date = "1 = 1" if self.clock == "utc" else f"time >= {FIRST_UNIX_SECONDS}"
            parts.append((f"coalesce(CASE WHEN {is_date} THEN time END, added) < ?", [older_than]))
        condition, values = _all_of(parts)
        rows = self._execute(f"SELECT id FROM sightings WHERE {condition} ORDER BY id", values)
        return np.array([id_ for (id_,) in rows], dtype=np.int64)

    def existing(self, ids: Rows) -> Rows:
        return np.array([id_ for (id_,) in self._among("id", "id", ids.tolist())], dtype=np.int64)

    def sightings(self, ids: Rows) -> Sightings:
        """Returns these rows in this order. `path` is the file that opens, where there is one."""
        columns = self._readable("id", "path", "file", *_LABELS, "time", "utc_offset", "extra")
        _, spelled, files, vehicle, camera, track, seconds, offsets, extra = self._by_id(
            columns, ids
        )
        clock, extra = self.clock or "seconds", [json.loads(each) if each else {} for each in extra]
        offsets = np.nan_to_num(np.array(offsets, np.float64)) if clock == "utc" else None
        names = dict.fromkeys(name for row in extra for name in row)
        spelled = [os.fsdecode(bytes(path)) for path in spelled]
        sightings = Sightings(
            (os.fsdecode(bytes(file)) or path for path, file in zip(spelled, files, strict=True)),
            vehicle=vehicle,
            camera=camera,
            track=track,
            time=Times(np.array(seconds, np.float64), clock, offsets),
            extra={name: [row.get(name, "") for row in extra] for name in names},
            source=self.name,
            held={},
        )
        sightings.listed_as = as_labels(spelled)
        return sightings

    def origins(self) -> Iterator[tuple[int, str, str, bytes]]:
        """Yields every row's id, its path as it was spelled, its file and its content's hash."""
        for id_, *paths, digest in self._execute("SELECT id, path, file, digest FROM sightings"):
            yield id_, os.fsdecode(bytes(paths[0])), os.fsdecode(bytes(paths[1])), bytes(digest)

    def labels(self, column: str) -> list[str]:
        return [label for (label,) in self._execute(f"SELECT DISTINCT {column} FROM sightings")]

    def cameras(self) -> list[str]:
        """Steps through the index from one name to the next, as DISTINCT would read every row."""
        statement = (
            "WITH RECURSIVE names (name) AS (SELECT min(camera) FROM sightings UNION ALL"
            " SELECT (SELECT min(camera) FROM sightings WHERE camera > name) FROM names"
            " WHERE name IS NOT NULL) SELECT name FROM names WHERE name IS NOT NULL"
        )
        return [name for (name,) in self._execute(statement)]

    def has_camera(self, name: str) -> bool:
        statement = "SELECT 1 FROM sightings WHERE camera = ? LIMIT 1"
        return self._execute(statement, [name]).fetchone() is not None

    def crops(self, ids: Rows) -> list[Crop]:
        _, *columns = self._by_id("id, key, digest, file, image", ids)
        return [
            Crop(bytes(key), bytes(digest), os.fsdecode(bytes(file)), image and bytes(image))
            for key, digest, file, image in zip(*columns, strict=True)
        ]

    def embeddings(self, ids: Rows, searched: bool = False) -> Vectors:
        """Returns the model's own vectors, or else those that are searched."""
        column = "embedding" if searched else f"coalesce({self._readable('unfitted')}, embedding)"
        vectors = np.empty((len(ids), int(self.setting("features") or 0)), dtype=np.float32)
        for start in range(0, len(ids), _VALUES_A_STATEMENT):
            span = slice(start, start + _VALUES_A_STATEMENT)
            vectors[span] = self._unpack(self._by_id(f"id, {column}", ids[span])[1])
        return vectors

    def summary(self) -> tuple[dict[str, int], Sightings]:
        """Returns the count for each camera, and the first and the last row that have a time."""
        counts = self._execute("SELECT camera, count(*) FROM sightings GROUP BY camera ORDER BY 1")
        cameras = dict(counts.fetchall())
        statement = "SELECT id FROM sightings WHERE time IS NOT NULL ORDER BY time {} LIMIT 1"
        ends = [id_ for way in ("ASC", "DESC") for (id_,) in self._execute(statement.format(way))]
        return cameras, self.sightings(np.array(ends, np.int64))

    def _delete(self, ids: Rows) -> None:
        """Notes that the files must be rewritten, so that a failure to do so is not forgotten."""
        if len(ids):
            self._execute_many("DELETE FROM sightings WHERE id = ?", ([i] for i in ids.tolist()))
            self._set(count=self.count - len(ids), needs_vacuum="yes")
            self._start_generation()

    def _where(self, selection: Selection) -> tuple[str, list[Any]]:
        """Returns a condition and its values. A user's text is only ever a value."""
        parts: list[tuple[str, list[Any]]] = [("1 = 1", [])]
        if selection.cameras is not None:
            parts.append(self._is_among("camera", selection.cameras))
        for test, bound in (("time >= ?", selection.since), ("time < ?", selection.until)):
            if bound is not None:
                parts.append((test, [bound]))
        return _all_of(parts)

    def _among(self, columns: str, column: str, values: Sequence[Any]) -> Iterator[Any]:
        for start in range(0, len(values), _VALUES_A_STATEMENT):
            part = values[start : start + _VALUES_A_STATEMENT]
            statement = (
                f"SELECT {columns} FROM sightings WHERE {column} IN ({', '.join('?' * len(part))})"
            )
            yield from self._execute(statement, part)

    def _by_id(self, columns: str, ids: Rows) -> list[Any]:
        """Returns each of `columns`, which start with the id, in the order of `ids`."""
        wanted = ids.tolist()
        found = {row[0]: row for row in self._among(columns, "id", wanted)}
        return list(zip(*map(found.__getitem__, wanted), strict=True)) or [()] * (
            columns.count(",") + 1
        )


def _all_of(parts: list[tuple[str, list[Any]]]) -> tuple[str, list[Any]]:
    return " AND ".join(test for test, _ in parts), [v for _, values in parts for v in values]


def _extra_of(sightings: Sightings, row: int) -> dict[str, str]:
    return {name: column[row] for name, column in sightings.extra.items() if column[row]}


def _as_json(extra: dict[str, str]) -> str | None:
    return json.dumps(extra) if extra else None

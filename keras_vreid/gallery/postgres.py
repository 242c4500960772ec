"""A gallery that many machines share: a schema in PostgreSQL, indexed by pgvector."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar
from urllib.parse import unquote

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import InputError, ServerError
from keras_vreid.gallery import store
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.selection import Selection
from keras_vreid.matching.similarity import best_columns
from keras_vreid.matching.site_fit import SiteFit
from keras_vreid.model_choice import StoredModel

_GALLERY_SETTING = re.compile(r"(?<=[?&])gallery=([^&]*)&?")
_MOST_INDEXED_VALUES, _MOST_CANDIDATES = 4000, 1000


class PostgresStore(store.Store):
    """`url` is libpq's. Its extra setting `gallery` names the schema, by default "vreid"."""

    _TYPES: ClassVar = {
        "id": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytes": "BYTEA",
        "vector": "vector",
    }

    def __init__(self, url: str, create: bool) -> None:
        try:
            import psycopg
            from pgvector.psycopg import register_vector
        except ImportError as error:
            raise InputError('A PostgreSQL gallery needs: pip install ".[postgres]"') from error
        named = _GALLERY_SETTING.search(url)
        self._schema, self._errors = unquote(named[1]) if named else "vreid", psycopg.Error
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", self._schema):
            raise InputError("`gallery` in the URL must be lower-case letters, digits and _.")
        settings = _settings(_GALLERY_SETTING.sub("", url).rstrip("?&"))
        server = ":".join(settings[key] for key in ("host", "port") if key in settings)
        self.name = f"postgresql://{server}/{settings.get('dbname', '')}?gallery={self._schema}"
        self._password = settings.get("password")
        with self._explaining_failure():
            self._connection = psycopg.connect(
                **{"connect_timeout": 15, **settings}, autocommit=True
            )
            self._execute(
                "SELECT set_config('search_path', ? || ',' || current_setting('search_path'), "
                "false)",
                [f'"{self._schema}"'],
            )
            if not self._has_tables():
                if not create:
                    self.close()
                    raise InputError(
                        f"{self.name} does not exist. Start it with `vreid gallery add`."
                    )
                self._create_schema()
            register_vector(self._connection)
        super().__init__()

    def _create_schema(self) -> None:
        import psycopg

        with self._connection.transaction():
            self._execute("SELECT pg_advisory_xact_lock(hashtext('keras-vreid'))")
            try:
                self._execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
            except psycopg.errors.InsufficientPrivilege:
                raise ServerError(
                    f"The gallery {self.name} needs pgvector. A superuser must run this once, in "
                    "that database: CREATE EXTENSION vector;"
                ) from None
            # IF NOT EXISTS would still ask for the right to create schemas.
            if (
                self._execute("SELECT to_regnamespace(?)::text", [f'"{self._schema}"']).fetchone()[
                    0
                ]
                is None
            ):
                self._execute(f'CREATE SCHEMA "{self._schema}"')

    def _is_owner(self) -> bool:
        """Only an owner can alter, index or rewrite the table. To others, VACUUM only warns."""
        statement = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass(?)"
        return self._execute(statement, [f'"{self._schema}".sightings']).fetchone()[0]

    def migrate(self) -> None:
        if self.setting("format") == "1" and not self._is_owner():
            raise ServerError(
                f"{self.name} needs new columns, which only the role that owns its tables can "
                "add. As that role, add a sighting or run `vreid gallery rebuild`, once."
            )
        super().migrate()

    def _is_among(self, column: str, labels: Sequence[str]) -> tuple[str, list[Any]]:
        return f"{column} = ANY(?::text[])", [list(labels)]

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            reason = str(error).splitlines()[0]
            reason = reason.replace(self._password, "***") if self._password else reason
            # Not chained, so that no traceback shows the driver's own view of the settings.
            raise ServerError(f"The gallery {self.name} cannot be used: {reason}") from None

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[None]:
        with self._explaining_failure(), self._connection.transaction():
            if write:
                self._execute("SELECT pg_advisory_xact_lock(hashtext(?))", [self._schema])
            else:
                self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> Any:
        # Unprepared, so that each filter gets a plan that suits how much it selects.
        return self._connection.execute(
            statement.replace("?", "%s"), values or None, prepare=False, binary=True
        )

    def _execute_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> int:
        with self._connection.cursor() as cursor:
            cursor.executemany(statement.replace("?", "%s"), rows)
            return max(0, cursor.rowcount)

    def _has_tables(self) -> bool:
        statement = (
            "SELECT count(*) FROM pg_tables WHERE schemaname = ? AND tablename = 'sightings'"
        )
        return bool(self._execute(statement, [self._schema]).fetchone()[0])

    def _create_tables(self) -> None:
        super()._create_tables()
        # By default, a vector of over 2 kB goes to another table, and each comparison fetches it.
        self._execute("ALTER TABLE sightings ALTER COLUMN embedding SET STORAGE MAIN")

    def _pack(self, vector: Vectors) -> Vectors:
        return vector

    def _unpack(self, stored: list[Any]) -> Vectors:
        return np.stack(
            [each if isinstance(each, np.ndarray) else each.to_numpy() for each in stored]
        )

    def set_model(self, model: StoredModel) -> None:
        # The index is for one size of embedding.
        self._execute(f'DROP INDEX IF EXISTS "{self._schema}".by_looks')
        super().set_model(model)

    def set_site_fit(self, fit: SiteFit | None) -> None:
        # Building the index anew is quicker than moving every row in it.
        self._execute(f'DROP INDEX IF EXISTS "{self._schema}".by_looks')
        super().set_site_fit(fit)

    def _is_indexed(self) -> bool:
        return self._execute(
            "SELECT to_regclass(?) IS NOT NULL", [f'"{self._schema}".by_looks']
        ).fetchone()[0]

    def nearest(
        self, queries: Vectors, count: int, selection: Selection
    ) -> list[tuple[Rows, Vectors]]:
        condition, values = self._where(selection)
        order, limit = "embedding <#> ?", count
        if self._is_indexed() and 2 * count < _MOST_CANDIDATES:
            half = f"halfvec({queries.shape[1]})"
            order, limit = f"embedding::{half} <#> ?::{half}", 2 * count
            self._execute(f"SET LOCAL hnsw.ef_search = {max(100, limit)}")
            # Without this, a filter would apply only to the first few candidates.
            self._execute("SET LOCAL hnsw.iterative_scan = relaxed_order")
            self._execute("SET LOCAL hnsw.scan_mem_multiplier = 8")
        statement = "SELECT id, -(embedding <#> ?) FROM sightings WHERE {} ORDER BY {} LIMIT ?"
        results = []
        for query in queries:
            given = [query, *values, query, limit]
            rows = self._execute(statement.format(condition, order), given).fetchall()
            if len(rows) < count < limit:
                # The index gives up on a filter that rules out all of the query's surroundings.
                rows = self._execute(
                    statement.format(condition, "embedding <#> ?"), given
                ).fetchall()
            rows.sort()
            ids, cosines = (
                np.array([r[0] for r in rows], np.int64),
                np.array([r[1] for r in rows], np.float32),
            )
            best = best_columns(-cosines, count)
            results.append((ids[best], cosines[best]))
        return results

    def reindex(self, anew: bool = False) -> None:
        def is_due() -> bool:
            fits = 0 < int(self.setting("features") or 0) <= _MOST_INDEXED_VALUES
            is_large = self.count > store.EXACT_SIGHTINGS
            return fits and is_large and not self._is_indexed() and self._is_owner()

        with self.transaction():
            if not (anew or is_due()):
                return
        with self.transaction(write=True):
            if anew:
                self._execute(f'DROP INDEX IF EXISTS "{self._schema}".by_looks')
            if is_due():
                self._build_index()

    def _build_index(self) -> None:
        import psycopg

        half = f"halfvec({int(self.setting('features'))})"
        statement = (
            f"CREATE INDEX by_looks ON sightings USING hnsw ((embedding::{half}) halfvec_ip_ops)"
        )
        self._execute("SET LOCAL maintenance_work_mem = '512MB'")
        try:
            with self._connection.transaction():
                self._execute(statement)
        except (psycopg.errors.DiskFull, psycopg.errors.OutOfMemory):
            # Parallel workers build it in shared memory, of which Docker gives only 64 MB.
            self._execute("SET LOCAL max_parallel_maintenance_workers = 0")
            self._execute(statement)
        self._execute("ANALYZE sightings")

    def remove(self, find: Callable[[store.Store], Rows]) -> int:
        with self.transaction(write=True):
            if not self._is_owner():
                raise ServerError(
                    f"Only the role that owns the tables of {self.name} can rewrite their files, "
                    "which erasing needs. Connect as that role. Nothing was erased."
                )
            self._delete(erased := find(self))
            needs_vacuum = self.setting("needs_vacuum")
        if needs_vacuum:
            try:
                self._rewrite()
            except ServerError as error:
                raise self._erased_but(len(erased), error) from None
        return len(erased)

    def _rewrite(self) -> None:
        """A deleted row stays in the table's files, and in the planner's samples, until this."""
        with self._lock, self._explaining_failure():
            # It builds the index again, and so could run out of shared memory too.
            self._execute("SET max_parallel_maintenance_workers = 0")
            self._execute("VACUUM (FULL, ANALYZE) sightings")
            self._execute("RESET max_parallel_maintenance_workers")
        with self.transaction(write=True):
            self._set(needs_vacuum="")


def _settings(url: str) -> dict[str, Any]:
    """Parses the URL. An unescaped password would spill into the host, so none is ever quoted."""
    import psycopg

    try:
        settings = psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.Error:
        settings = None
    if settings is None or any(
        "@" in str(settings.get(key, "")) for key in ("host", "port", "dbname")
    ):
        raise InputError(
            "The URL must be like postgresql://user:password@host:5432/database?gallery=name. "
            "Write @, / and % in a password as %40, %2F and %25."
        )
    return settings

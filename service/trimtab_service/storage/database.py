"""Connections and transactions, for SQLite and PostgreSQL alike."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy import Connection as Connection

from trimtab.base.errors import ConfigError, TrimtabError
from trimtab_service.private_files import make_private
from trimtab_service.storage.copying import schema_of

_OLDEST_SQLITE = (3, 35)
_MIGRATION_LOCK = 0x7472696D
_WAIT_SECONDS = 15
# PostgreSQL ends a transaction that is silent for this long, so that a paused process cannot keep a model locked.
_IDLE_TIMEOUT, _BRIEF_SECONDS, _LONG_SECONDS = "idle_in_transaction_session_timeout", 10, 600
_LOCK_NOT_AVAILABLE = "55P03"
_END_STALLED = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'trimtab-writer'
      AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - :seconds * interval '1 s'
""")


class StorageError(TrimtabError):
    """The database cannot be reached or written just now. The transaction may not have committed."""


DATABASE_ERRORS = (StorageError, exc.SQLAlchemyError, sqlite3.Error)
"""What the database may raise inside a transaction, before that has become a `StorageError`."""


class _LockedError(StorageError):
    pass


class DuplicateError(TrimtabError):
    """Another transaction has just taken the same name."""


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ConfigError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Trimtab needs {'.'.join(map(str, _OLDEST_SQLITE))} "
            "or later. Install a newer Python, or keep the data in PostgreSQL by setting TRIMTAB_DATABASE_URL."
        )


@contextmanager
def unique_names() -> Iterator[None]:
    try:
        yield
    except exc.IntegrityError as error:
        raise DuplicateError("That name has just been taken.") from error


class Database:
    def __init__(self, address: str) -> None:
        self.sqlite = address.startswith("sqlite")
        if self.sqlite:
            require_sqlite()
            # Not parsed as a URL: a folder's name may hold ? or %.
            self.url = URL.create("sqlite", database=address.removeprefix("sqlite:///"))
            self.path = Path(self.url.database or "")
            make_private(self.path)
            self._reader, self._writer = self._sqlite_engine("BEGIN"), self._sqlite_engine("BEGIN IMMEDIATE")
        else:
            self.url = make_url(address).set(drivername="postgresql+psycopg")
            self._reader = self._postgres_engine("trimtab-reader", "REPEATABLE READ", _LONG_SECONDS)
            self._writer = self._postgres_engine("trimtab-writer", "READ COMMITTED", _BRIEF_SECONDS)
        # SQLite's own way of waiting for a writer is to sleep and try again.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.sqlite else nullcontext()

    def _sqlite_engine(self, begin: str) -> Engine:
        engine = create_engine(
            self.url,
            connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None},
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )

        @event.listens_for(engine, "connect")
        def set_up(connection: Any, _: Any) -> None:
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "journal_size_limit=67108864"):
                connection.execute(f"PRAGMA {pragma}")

        event.listen(engine, "begin", lambda connection: connection.connection.driver_connection.execute(begin))
        return engine

    def _postgres_engine(self, name: str, isolation: str, idle_seconds: int) -> Engine:
        engine = create_engine(
            self.url,
            isolation_level=isolation,
            connect_args={"connect_timeout": 5, "application_name": name},
            pool_size=10,
            max_overflow=0,
            pool_use_lifo=True,
            pool_timeout=_WAIT_SECONDS,
            hide_parameters=True,
        )
        limits = f"lock_timeout = '{_WAIT_SECONDS}s'", f"{_IDLE_TIMEOUT} = '{idle_seconds}s'"

        @event.listens_for(engine, "connect")
        def set_up(connection: Any, record: Any) -> None:
            # A pooler such as PgBouncer gives a process id of its own, and each transaction may get another session.
            (pid,) = connection.execute("SELECT pg_backend_pid()").fetchone()
            if pid == connection.info.backend_pid:
                connection.execute("; ".join(f"SET {limit}" for limit in limits))
            else:
                connection.prepare_threshold = None
                record.info["pooled"] = True
            connection.commit()

        @event.listens_for(engine, "begin")
        def limit_transaction(connection: Connection) -> None:
            if connection.info.get("pooled"):
                connection.exec_driver_sql("; ".join(f"SET LOCAL {limit}" for limit in limits))

        return engine

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent view."""
        with _as_storage_error(), self._reader.connect() as connection:
            yield connection

    @contextmanager
    def write(self, long: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. A `long` one may compute for minutes."""
        try:
            with _as_storage_error(), self._turn, self._writer.begin() as connection:
                if long and not self.sqlite:
                    connection.exec_driver_sql(f"SET LOCAL {_IDLE_TIMEOUT} = '{_LONG_SECONDS}s'")
                yield connection
        except _LockedError:
            self.end_stalled()
            raise

    @contextmanager
    def as_one(self, keep: bool) -> Iterator["Database"]:
        """A database whose reads and writes are all one transaction. Unless it is to `keep`, that is rolled back."""
        with self.write(long=True) as connection:
            yield _OneTransaction(self, connection)
            if not keep:
                connection.rollback()

    def end_stalled(self) -> None:
        """End the writers that have stopped halfway through a statement, which PostgreSQL's own timeouts miss."""
        if not self.sqlite:
            with self.read() as connection:
                connection.execute(_END_STALLED, {"seconds": _BRIEF_SECONDS})

    def migrate(self, revision: str = "head") -> None:
        """Bring the schema up to date, or refuse one that a newer release wrote."""
        if revision == "head" and self._is_up_to_date():
            return
        from alembic import command
        from alembic.config import Config
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option("script_location", str(files("trimtab_migrations")).replace("%", "%%"))
        scripts = ScriptDirectory.from_config(config)
        with _as_storage_error(), self._writer.connect() as connection:
            if self.sqlite:
                # Altering a SQLite table drops and copies it, which would cascade to the rows that refer to it.
                connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
            with connection.begin():
                if not self.sqlite:
                    # Other processes wait here for as long as the first one takes to migrate.
                    connection.exec_driver_sql(f"SET LOCAL {_IDLE_TIMEOUT} = '{_LONG_SECONDS}s'")
                    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
                current = MigrationContext.configure(connection).get_current_revision()
                if current is not None and current not in {script.revision for script in scripts.walk_revisions()}:
                    raise TrimtabError(
                        f"This data was written by a newer Trimtab (schema {current}; this release knows up to "
                        f"{scripts.get_current_head()}). Upgrade Trimtab. Nothing was changed."
                    )
                config.attributes["connection"] = connection
                command.upgrade(config, revision)
            connection.invalidate()

    def _is_up_to_date(self) -> bool:
        """Without Alembic, which takes long to load. Each migration's file begins with its number."""
        names = (each.name for each in (files("trimtab_migrations") / "versions").iterdir())
        with self.read() as connection:
            return schema_of(connection) == max(name[:4] for name in names if name[:4].isdigit())

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()


class _OneTransaction(Database):
    def __init__(self, whole: Database, connection: Connection) -> None:
        vars(self).update(vars(whole))
        self._connection = connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        yield self._connection

    @contextmanager
    def write(self, long: bool = False) -> Iterator[Connection]:
        yield self._connection


@contextmanager
def _as_storage_error() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError as error:
        raise StorageError("The database is too busy.") from error
    except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
        raise
    except sqlite3.OperationalError as error:
        raise StorageError(f"The database is not available: {error}") from error
    except exc.DBAPIError as error:
        kind = _LockedError if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE else StorageError
        raise kind(f"The database is not available: {str(error.orig).splitlines()[0]}") from error

"""Copying one database into another of either kind."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection, MetaData, Table, delete, func, inspect, select, text

from trimtab_service.storage import models, schema, sql

# Few at a time where a row can take megabytes.
_ROWS_AT_A_TIME = {"parts": 20, "memories": 20, "inheritances": 20, "readings": 20, "segments": 100, "traces": 100}
_ROWS_AT_A_TIME |= {"uploads": 20}
_NUMBERED = (schema.feeds, schema.models, schema.lanes)


def copy_everything(source: Connection, target: Connection, progress: Callable[[int, int], None]) -> int:
    """Add the source's feeds and models to the target's, and return how many models those are, less deleted ones.

    Ids move past any that the target has used, so that running processes and clients' cursors cannot mistake a
    restored model for one they knew. Keys are copied only to a target without any: a revoked key stays revoked.
    """
    # The source's data has aged by the source's days.
    target.execute(delete(schema.calendar))
    shifts = {f"{table.name[:-1]}_id": _last_id(target, table) for table in _NUMBERED}
    # Messages that waited when a backup was taken are old news by the time it is restored.
    skipped = [schema.outbox, schema.sessions, *[schema.api_keys] * bool(_count(target, schema.api_keys))]
    tables = [table for table in schema.metadata.sorted_tables if table not in skipped]
    done, total = 0, sum(_count(source, table) for table in tables)
    for table in tables:
        moved = {"id": shifts[f"{table.name[:-1]}_id"]} if table in _NUMBERED else {}
        moved |= {name: shift for name, shift in shifts.items() if name in table.c}
        rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_A_TIME.get(table.name, 1000)))
        for some in rows.mappings().partitions():
            copies = [{**row, **{name: row[name] and row[name] + by for name, by in moved.items()}} for row in some]
            sql.add(target, table, copies)
            progress(done := done + len(some), total)
    if target.dialect.name == "postgresql":
        for table in _NUMBERED:
            target.execute(text(f"SELECT setval('{table.name}_id_seq', max(id)) FROM {table.name}"))
    return len(models.every(source))


def schema_of(connection: Connection) -> str | None:
    """The last migration that a database has had; None for an empty one."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def copy_as_it_is(source: Connection, target: Connection) -> None:
    """Into an empty database of the same schema, which may be any release's."""
    theirs, ours = MetaData(), MetaData()
    theirs.reflect(source)
    ours.reflect(target)
    for table in (table for table in ours.sorted_tables if table.name != "alembic_version"):
        rows = source.execute(select(theirs.tables[table.name]).execution_options(yield_per=100))
        for some in rows.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in some])


def make_self_contained(file: Path) -> None:
    """So that a SQLite database is one file, which also opens on read-only media."""
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode=DELETE")


def read_only_uri(path: str) -> str:
    """With an empty authority: SQLite refuses a server's name there, which is where `as_uri` puts a UNC path's."""
    return f"file://{'' if path.startswith('/') else '/'}{quote(path, safe='/:')}?mode=ro"


def copy_file(file: Path, copy: Path) -> str | None:
    """Copy a SQLite database of Trimtab's. Returns what is wrong with it, if anything."""
    try:
        with (
            closing(sqlite3.connect(read_only_uri(file.resolve().as_posix()), uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
            target.execute("SELECT * FROM alembic_version, api_keys LIMIT 0")
            verdict: str = target.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if verdict == "ok" else verdict


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _last_id(connection: Connection, table: Table) -> int:
    if connection.dialect.name == "sqlite":
        query = f"SELECT seq FROM sqlite_sequence WHERE name = '{table.name}'"
    else:
        query = f"SELECT last_value FROM {table.name}_id_seq WHERE is_called"
    return connection.execute(text(query)).scalar() or 0

"""Copying one database into another of either kind."""

from collections.abc import Callable

from sqlalchemy import Connection, Table, delete, func, select, text, update

from trimtab_service.storage import schema, sql

# Few at a time where a row can take megabytes.
_ROWS_AT_A_TIME = {"parts": 20, "blocks": 100, "traces": 100}


def copy_everything(source: Connection, target: Connection, progress: Callable[[int, int], None]) -> int:
    """Replace the target's models by the source's, and return how many those are.

    Ids move past any that the target has used, so that running processes and clients' cursors cannot mistake a
    restored model for one they knew. Keys are copied only to a target without any: a revoked key stays revoked.
    """
    target.execute(update(schema.progress).values(epoch=schema.progress.c.epoch + 1))
    target.execute(delete(schema.models))
    shifts = {"model_id": _last_id(target, schema.models), "lane_id": _last_id(target, schema.lanes)}
    tables = [
        table for table in schema.metadata.sorted_tables if table is not schema.api_keys or not _count(target, table)
    ]
    done, total = 0, sum(_count(source, table) for table in tables)
    for table in tables:
        moved = {"id": shifts[f"{table.name[:-1]}_id"]} if table in (schema.models, schema.lanes) else {}
        moved |= {name: shift for name, shift in shifts.items() if name in table.c}
        rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_A_TIME.get(table.name, 1000)))
        for some in rows.mappings().partitions():
            copies = [{**row, **{name: row[name] and row[name] + by for name, by in moved.items()}} for row in some]
            sql.add(target, table, copies)
            progress(done := done + len(some), total)
    if target.dialect.name == "postgresql":
        for name in ("models", "lanes"):
            target.execute(text(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}"))
    return _count(source, schema.models)


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _last_id(connection: Connection, table: Table) -> int:
    if connection.dialect.name == "sqlite":
        query = f"SELECT seq FROM sqlite_sequence WHERE name = '{table.name}'"
    else:
        query = f"SELECT last_value FROM {table.name}_id_seq WHERE is_called"
    return connection.execute(text(query)).scalar() or 0

"""What people read back: the entries of a model's histories, and its rollups."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, select

from trimtab.labels.scores import Tally
from trimtab_service.storage import sql
from trimtab_service.storage.records import Entry, Rollup
from trimtab_service.storage.schema import records, rollups

_BUCKETS = (
    select(rollups.c.start, rollups.c.data)
    .where(
        rollups.c.model_id == bindparam("model"),
        rollups.c.series == bindparam("series"),
        rollups.c.width == bindparam("width"),
        rollups.c.start.between(bindparam("low"), bindparam("high")),
    )
    .order_by(rollups.c.start)
)
_ENTRIES = sql.selecting(records, Entry)


def buckets(connection: Connection, model: int, series: str, width: int, low: int, high: int) -> dict[int, Tally]:
    bounds = {"model": model, "series": series, "width": width, "low": low, "high": high}
    return {row.start: row.data for row in connection.execute(_BUCKETS, bounds)}


def save_rollups(connection: Connection, changed: Sequence[Rollup]) -> None:
    sql.add_records(connection, rollups, changed, replace=True)


def add_entries(connection: Connection, entries: Sequence[Entry]) -> None:
    sql.add_records(connection, records, entries)


def page(
    connection: Connection,
    model: int,
    after: int,
    limit: int,
    *,
    stream: str | None = None,
    kinds: Collection[str] = (),
    span: tuple[int, int] | None = None,
    newest_first: bool = False,
) -> list[Entry]:
    statement = _ENTRIES.where(records.c.model_id == model, records.c.seq > after)
    if stream:
        statement = statement.where(records.c.stream == stream)
    if kinds:
        statement = statement.where(records.c.kind.in_(kinds))
    if span:
        statement = statement.where(records.c.place.between(*span))
    order = records.c.seq.desc() if newest_first else records.c.seq
    return sql.read(connection, Entry, statement.order_by(order).limit(limit))


def newest_of_kind(connection: Connection, model: int, kind: str, low: int, high: int, limit: int) -> list[Entry]:
    chosen = records.c.model_id == model, records.c.kind == kind, records.c.place.between(low, high)
    return sql.read(connection, Entry, _ENTRIES.where(*chosen).order_by(records.c.place.desc()).limit(limit))

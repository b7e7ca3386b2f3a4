"""Queries over what people read back: records, versions and rollups."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, func, select

from trimtab_service.storage.schema import records, rollups, versions
from trimtab_service.storage.sql import Record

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


def buckets(connection: Connection, model: int, series: str, width: int, low: int, high: int) -> Sequence[Record]:
    bounds = {"model": model, "series": series, "width": width, "low": low, "high": high}
    return connection.execute(_BUCKETS, bounds).all()


def record_page(
    connection: Connection,
    model: int,
    after: int,
    limit: int,
    *,
    stream: str | None = None,
    kinds: Collection[str] = (),
    span: tuple[int, int] | None = None,
    newest_first: bool = False,
) -> Sequence[Record]:
    statement = select(records).where(records.c.model_id == model, records.c.seq > after)
    if stream:
        statement = statement.where(records.c.stream == stream)
    if kinds:
        statement = statement.where(records.c.kind.in_(kinds))
    if span:
        statement = statement.where(records.c.place.between(*span))
    return connection.execute(
        statement.order_by(records.c.seq.desc() if newest_first else records.c.seq).limit(limit)
    ).all()


def newest_of_kind(connection: Connection, model: int, kind: str, low: int, high: int, limit: int) -> Sequence[Record]:
    chosen = records.c.model_id == model, records.c.kind == kind, records.c.place.between(low, high)
    return connection.execute(select(records).where(*chosen).order_by(records.c.place.desc()).limit(limit)).all()


def version_page(connection: Connection, model: int, after: int, limit: int, newest_first: bool) -> Sequence[Record]:
    light = select(*(column for column in versions.c if column.name != "snapshot"))
    later = light.where(versions.c.model_id == model, versions.c.version > after)
    return connection.execute(
        later.order_by(versions.c.version.desc() if newest_first else versions.c.version).limit(limit)
    ).all()


def published_before(connection: Connection, model: int, version: int) -> int | None:
    earlier = versions.c.model_id == model, versions.c.version < version, versions.c.status == "published"
    return connection.execute(select(func.max(versions.c.version)).where(*earlier, versions.c.restorable)).scalar()

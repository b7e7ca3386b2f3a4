"""A model's versions."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from trimtab_service.storage import sql
from trimtab_service.storage.records import Version
from trimtab_service.storage.schema import versions

PUBLISHED, PROPOSED = "published", "proposed"


def find(connection: Connection, model: int, version: int) -> Version | None:
    return sql.find_one(connection, versions, Version, model_id=model, version=version)


def save(connection: Connection, version: Version) -> None:
    sql.add_records(connection, versions, [version], replace=True)


def keep(connection: Connection, model: int, version: int) -> None:
    """Mark a version as one that a person chose, so that thinning passes it by."""
    sql.change(connection, versions, {"kept": True}, model_id=model, version=version)


def page(connection: Connection, model: int, after: int, limit: int, newest_first: bool) -> list[Version]:
    later = sql.selecting(versions, Version).where(versions.c.model_id == model, versions.c.version > after)
    order = versions.c.version.desc() if newest_first else versions.c.version
    return sql.read(connection, Version, later.order_by(order).limit(limit))


def published_before(connection: Connection, model: int, version: int) -> int | None:
    earlier = versions.c.model_id == model, versions.c.version < version, versions.c.status == PUBLISHED
    return connection.execute(select(func.max(versions.c.version)).where(*earlier, versions.c.restorable)).scalar()


def _is_chosen(model: int) -> ColumnElement[bool]:
    """By a person: marked so, or rolled back to."""
    later = versions.alias()
    restored = select(later.c.restores).where(later.c.model_id == model, later.c.restores.is_not(None))
    return versions.c.kept.is_(True) | versions.c.version.in_(restored)


def with_snapshots(connection: Connection, model: int) -> list[Version]:
    stored = versions.c.model_id == model, versions.c.snapshot.is_not(None)
    return sql.read(connection, Version, sql.selecting(versions, Version).where(*stored))


def loadable(connection: Connection, model: int) -> Sequence[int]:
    stored = versions.c.model_id == model, versions.c.snapshot.is_not(None), versions.c.status == PUBLISHED
    return connection.execute(select(versions.c.version).where(*stored)).scalars().all()


def chosen(connection: Connection, model: int) -> list[Version]:
    found = sql.selecting(versions, Version).where(versions.c.model_id == model, versions.c.restorable.is_(True))
    return sql.read(connection, Version, found.where(_is_chosen(model)))


def not_chosen(connection: Connection, model: int) -> Sequence[int]:
    """The restorable versions that no person has chosen."""
    loose = versions.c.model_id == model, versions.c.restorable.is_(True), ~_is_chosen(model)
    return connection.execute(select(versions.c.version).where(*loose)).scalars().all()


def drop_older(connection: Connection, model: int, horizon: int, in_use: Sequence[int]) -> None:
    """But for those that a person chose."""
    old = versions.c.model_id == model, versions.c.created_at < horizon, versions.c.version.not_in(in_use)
    connection.execute(delete(versions).where(*old, ~_is_chosen(model)))


def make_unrestorable(connection: Connection, model: int, numbers: Sequence[int]) -> None:
    for piece in sql.chunks(numbers):
        some = update(versions).where(versions.c.model_id == model, versions.c.version.in_(piece))
        connection.execute(some.values(restorable=False, snapshot=None))

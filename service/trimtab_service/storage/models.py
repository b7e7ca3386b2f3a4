"""Queries over models and the worker's progress on them."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select, update

from trimtab_service.storage.schema import lanes, models, progress
from trimtab_service.storage.sql import Record

_WITH_PROGRESS = select(*(column for column in models.c if column.name != "context"), progress).join_from(
    models, progress
)
_BY_NAME = _WITH_PROGRESS.where(models.c.name == bindparam("name"))
_BY_ID = _WITH_PROGRESS.where(models.c.id == bindparam("id"))
_SUMMARISED = select(progress.c.summarised).where(progress.c.model_id == bindparam("id")).scalar_subquery()
# Not FOR UPDATE, which would also wait for every insert that refers to the model.
_LOCKED = (
    select(models, _SUMMARISED.label("summarised"))
    .where(models.c.id == bindparam("id"))
    .with_for_update(key_share=True)
)
_DUE = (
    select(models.c.id)
    .join_from(models, progress)
    .where(models.c.head > progress.c.examined, progress.c.busy_until <= bindparam("now"))
    .order_by(progress.c.advanced_at)
    .limit(1000)
)
# A model whose progress is locked is being committed, perhaps by a paused worker. Others must not wait for that.
_FREE = (
    select(progress.c.model_id)
    .where(progress.c.model_id == bindparam("id"), progress.c.busy_until <= bindparam("now"))
    .where(progress.c.examined < select(models.c.head).where(models.c.id == bindparam("id")).scalar_subquery())
    .with_for_update(skip_locked=True, key_share=True)
    .correlate(None)
)
_LEASE = update(progress).where(progress.c.model_id.in_(_FREE)).values(busy_until=bindparam("until"))


def by_name(connection: Connection, name: str) -> Record | None:
    return connection.execute(_BY_NAME, {"name": name}).first()


def by_id(connection: Connection, model_id: int) -> Record | None:
    return connection.execute(_BY_ID, {"id": model_id}).first()


def locked(connection: Connection, model_id: int) -> Record | None:
    return connection.execute(_LOCKED, {"id": model_id}).first()


def every(connection: Connection) -> Sequence[Record]:
    return connection.execute(_WITH_PROGRESS.order_by(models.c.name)).all()


def every_lane(connection: Connection) -> Sequence[Record]:
    return connection.execute(
        select(*(column for column in lanes.c if column.name != "shadow")).order_by(lanes.c.id)
    ).all()


def interrupt(connection: Connection, model_id: int) -> None:
    """Make any advance that is under way out of date, and keep others from committing until this transaction ends."""
    connection.execute(update(progress).where(progress.c.model_id == model_id).values(epoch=progress.c.epoch + 1))


def due(connection: Connection, now: int) -> Sequence[int]:
    """Models with work that nobody has taken, the longest neglected first."""
    return connection.execute(_DUE, {"now": now}).scalars().all()


def untidy(connection: Connection, since: int) -> Sequence[int]:
    statement = select(progress.c.model_id).where(progress.c.tidied_at < since).order_by(progress.c.tidied_at).limit(5)
    return connection.execute(statement).scalars().all()


def lease(connection: Connection, model_id: int, now: int, until: int) -> bool:
    return bool(connection.execute(_LEASE, {"id": model_id, "now": now, "until": until}).rowcount)

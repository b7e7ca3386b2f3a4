"""Models, and the worker's progress on them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Row, bindparam, select, update

from trimtab_service.storage import sql
from trimtab_service.storage.prepared import select_rows
from trimtab_service.storage.records import Feed, Model, ModelView, Work
from trimtab_service.storage.schema import feeds, inheritances, memories, models, progress
from trimtab_service.times import HOUR

_MODEL, _WORK = sql.columns(models, Model), sql.columns(progress, Work)
_PRESENT = models.c.deletion.is_(None)
_VIEW = (
    select(*_MODEL, *_WORK, *sql.columns(feeds, Feed)).select_from(models.join(progress).join(feeds)).where(_PRESENT)
)
_ON_FEED = select(*_MODEL).where(_PRESENT, models.c.feed_id == bindparam("id")).order_by(models.c.id)
_BY_NAME = _VIEW.where(models.c.name == bindparam("name"))
_BY_ID = _VIEW.where(models.c.id == bindparam("id"))
_SUMMARISED = select(progress.c.summarised).where(progress.c.model_id == models.c.id).scalar_subquery()
# Not FOR UPDATE, which would also wait for every insert that refers to the model.
_LOCKED = select(*_MODEL, _SUMMARISED).where(_PRESENT).order_by(models.c.id).with_for_update(key_share=True, of=models)
_LOCKED_BY_ID = _LOCKED.where(models.c.id == bindparam("id"))
_LOCKED_BY_FEED = _LOCKED.where(models.c.feed_id == bindparam("id"))
# A wait that ends much later than any is meant to was set by a clock that has since been put right.
_LONGEST_WAIT = HOUR


def _is_over(wait: Column[int]) -> ColumnElement[bool]:
    return (wait <= bindparam("now")) | ((wait > bindparam("now", type_=BigInteger) + _LONGEST_WAIT) & (wait < sql.FAR))


_DUE = (
    select(models.c.id)
    .join_from(models, progress)
    .where(models.c.head > progress.c.examined, _is_over(progress.c.busy_until))
    .where(_PRESENT, _is_over(models.c.due_at))
    .order_by(progress.c.advanced_at)
    .limit(1000)
)
# A model whose progress is locked is being committed, perhaps by a paused worker. Others must not wait for that.
_FREE = (
    select(progress.c.model_id)
    .where(progress.c.model_id == bindparam("id"), _is_over(progress.c.busy_until))
    .where(progress.c.examined < select(models.c.head).where(models.c.id == bindparam("id")).scalar_subquery())
    .with_for_update(skip_locked=True, key_share=True)
    .correlate(None)
)
_LEASE = update(progress).where(progress.c.model_id.in_(_FREE)).values(busy_until=bindparam("until"))
_MEMORY = select(memories.c.data).where(memories.c.model_id == bindparam("id"))
_CHANGING = ("id", "head", "records", "version", "last_version", "frozen", "due_at", "pulse", "plan")


def _view(row: Row[*tuple[Any, ...]]) -> ModelView:
    model, work = len(_MODEL), len(_MODEL) + len(_WORK)
    return ModelView(Model(*row[:model]), Work(*row[model:work]), Feed(*row[work:]))


def by_name(connection: Connection, name: str) -> ModelView | None:
    row = connection.execute(_BY_NAME, {"name": name}).first()
    return None if row is None else _view(row)


def by_id(connection: Connection, model_id: int) -> ModelView | None:
    row = connection.execute(_BY_ID, {"id": model_id}).first()
    return None if row is None else _view(row)


def every(connection: Connection) -> list[ModelView]:
    return [_view(row) for row in connection.execute(_VIEW.order_by(models.c.name))]


def on_feed(connection: Connection, feed_id: int) -> list[Model]:
    return sql.read(connection, Model, _ON_FEED, id=feed_id)


def locked(connection: Connection, model_id: int) -> tuple[Model, int] | None:
    """The model, and how far into its log the rollups reach."""
    row = connection.execute(_LOCKED_BY_ID, {"id": model_id}).first()
    return None if row is None else (Model(*row[:-1]), row[-1])


def locked_on_feed(connection: Connection, feed_id: int) -> list[tuple[Model, int]]:
    return [(Model(*row[:-1]), row[-1]) for row in select_rows(connection, _LOCKED_BY_FEED, {"id": feed_id})]


def add(connection: Connection, model: Model) -> int:
    """Returns the id that it was given."""
    model_id = sql.add_with_id(
        connection, models, {key: value for key, value in sql.as_row(model).items() if key != "id"}
    )
    counters = dict.fromkeys(("epoch", "examined", "summarised", "busy_until", "advanced_at"), 0)
    sql.add(connection, progress, [{"model_id": model_id, **counters, "tidied_at": model.created_at, "summary": {}}])
    return model_id


def save(connection: Connection, changed: Sequence[Model]) -> None:
    rows = [{name: getattr(model, name) for name in _CHANGING} for model in changed]
    sql.change_each(connection, models, ("id",), rows)


def save_settings(connection: Connection, model: Model) -> None:
    sql.change(connection, models, {"config": model.config, "feed_id": model.feed_id}, id=model.id)


def memory(connection: Connection, model_id: int) -> bytes | None:
    return connection.execute(_MEMORY, {"id": model_id}).scalar()


def save_memory(connection: Connection, model_id: int, data: bytes) -> None:
    sql.add(connection, memories, [{"model_id": model_id, "data": data}], replace=True)


def inheritance(connection: Connection, model_id: int) -> bytes | None:
    return connection.execute(select(inheritances.c.data).where(inheritances.c.model_id == model_id)).scalar()


def save_inheritance(connection: Connection, model_id: int, data: bytes) -> None:
    sql.add(connection, inheritances, [{"model_id": model_id, "data": data}], replace=True)


def interrupt(connection: Connection, model_id: int) -> None:
    """Make any advance that is under way out of date, and keep others from committing until this transaction ends."""
    connection.execute(update(progress).where(progress.c.model_id == model_id).values(epoch=progress.c.epoch + 1))


def hold(connection: Connection, model_id: int) -> None:
    """Keep workers and people from committing to the model until this transaction ends."""
    sql.change(connection, progress, {"model_id": model_id}, model_id=model_id)


def save_work(connection: Connection, model_id: int, work: Work, now: int, busy_until: int = 0) -> bool:
    """False if the epoch has moved since `work` was read, in which case nothing is written."""
    values = {**sql.as_row(work), "epoch": work.epoch + 1, "busy_until": busy_until, "advanced_at": now}
    return bool(sql.change(connection, progress, values, model_id=model_id, epoch=work.epoch))


def due(connection: Connection, now: int) -> Sequence[int]:
    """Models with work that nobody has taken, the longest neglected first."""
    return connection.execute(_DUE, {"now": now}).scalars().all()


def make_due(connection: Connection, model_id: int) -> None:
    sql.change(connection, models, {"due_at": 0}, id=model_id)


def untidy(connection: Connection, now: int, within: int) -> Sequence[int]:
    lately = progress.c.tidied_at.between(now - within, now + within)
    statement = select(models.c.id).join_from(models, progress).where(_PRESENT, ~lately)
    return connection.execute(statement.order_by(progress.c.tidied_at).limit(5)).scalars().all()


def mark_tidied(connection: Connection, model_id: int, now: int) -> None:
    sql.change(connection, progress, {"tidied_at": now}, model_id=model_id)


def lease(connection: Connection, model_id: int, now: int, until: int) -> bool:
    return bool(connection.execute(_LEASE, {"id": model_id, "now": now, "until": until}).rowcount)


def set_lease(connection: Connection, model_id: int, until: int) -> None:
    sql.change(connection, progress, {"busy_until": until}, model_id=model_id)

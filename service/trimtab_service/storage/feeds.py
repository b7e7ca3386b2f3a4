"""Feeds, with the batches and lab results that came to them."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from trimtab_service.storage import sql
from trimtab_service.storage.prepared import select_rows
from trimtab_service.storage.records import Batch, Feed, FeedResult
from trimtab_service.storage.schema import batches, feeds, lab_results, models

_PRESENT = feeds.c.deletion.is_(None)
_BY_NAME = sql.selecting(feeds, Feed).where(_PRESENT, feeds.c.name == bindparam("name"))
# Not FOR UPDATE, which would also wait for every insert that refers to the feed.
_LOCKED = (
    select(*sql.columns(feeds, Feed), feeds.c.state)
    .where(_PRESENT, feeds.c.id == bindparam("id"))
    .with_for_update(key_share=True)
)
_RESULTS_AFTER = (
    sql.selecting(lab_results, FeedResult)
    .where(lab_results.c.feed_id == bindparam("feed"), lab_results.c.number > bindparam("after"))
    .order_by(lab_results.c.number)
    .limit(bindparam("limit"))
)


def by_name(connection: Connection, name: str) -> Feed | None:
    return sql.read_one(connection, Feed, _BY_NAME, name=name)


def by_id(connection: Connection, feed_id: int) -> Feed | None:
    return sql.find_one(connection, feeds, Feed, id=feed_id)


def shared(connection: Connection) -> list[Feed]:
    named = sql.selecting(feeds, Feed).where(_PRESENT, feeds.c.name.is_not(None)).order_by(feeds.c.name)
    return sql.read(connection, Feed, named)


def model_names(connection: Connection, feed_id: int) -> Sequence[str]:
    names = select(models.c.name).where(models.c.feed_id == feed_id, models.c.deletion.is_(None))
    return connection.execute(names.order_by(models.c.name)).scalars().all()


def locked(connection: Connection, feed_id: int) -> tuple[Feed, bytes] | None:
    """The feed and its state."""
    return next(((Feed(*row[:-1]), row[-1]) for row in select_rows(connection, _LOCKED, {"id": feed_id})), None)


def state_of(connection: Connection, feed_id: int) -> bytes:
    return bytes(connection.execute(select(feeds.c.state).where(feeds.c.id == feed_id)).scalar_one())


def add(connection: Connection, feed: Feed, state: bytes) -> int:
    """Returns the id that it was given."""
    row = {name: value for name, value in sql.as_row(feed).items() if name != "id"}
    return sql.add_with_id(connection, feeds, {**row, "state": state})


def save(connection: Connection, feed: Feed, state: bytes) -> None:
    sql.change(connection, feeds, {"config": feed.config, "stats": feed.stats, "state": state}, id=feed.id)


def batch(connection: Connection, feed_id: int, batch_id: str) -> Batch | None:
    return sql.find_one(connection, batches, Batch, feed_id=feed_id, batch_id=batch_id)


def add_batch(connection: Connection, new: Batch) -> None:
    sql.add_records(connection, batches, [new])


def change_batch(connection: Connection, changed: Batch) -> None:
    values = {"first_row": changed.first_row, "row_count": changed.row_count, "warnings": changed.warnings}
    sql.change(connection, batches, values, feed_id=changed.feed_id, batch_id=changed.batch_id)


def results_by_keys(connection: Connection, feed_id: int, keys: Sequence[str]) -> list[FeedResult]:
    """In the order they came."""
    found = sql.find_among(connection, lab_results, FeedResult, "key", keys, feed_id=feed_id)
    return sorted(found, key=lambda item: item.number)


def add_results(connection: Connection, results: Sequence[FeedResult], replace: bool = False) -> None:
    sql.add_records(connection, lab_results, results, replace)


def results_after(connection: Connection, feed_id: int, number: int, limit: int = 2**31 - 1) -> list[FeedResult]:
    """In the order they came."""
    return sql.read(connection, FeedResult, _RESULTS_AFTER, feed=feed_id, after=number, limit=limit)

"""Deleted models and feeds. They stay in their tables, where every other query passes them by.

When its time is up a feed is removed. A model is emptied: it keeps its own row, without a feed, and its audit log.
"""

from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, select

from trimtab_service.storage import sql
from trimtab_service.storage.records import Feed, Model
from trimtab_service.storage.schema import feeds, metadata, models, records
from trimtab_service.storage.stats import Deletion


class DeletedModel(NamedTuple):
    model: Model
    deletion: Deletion
    restorable: bool
    feed: str | None
    """The shared feed that it read."""


class DeletedFeed(NamedTuple):
    feed: Feed
    deletion: Deletion


def deleted_models(connection: Connection, **where: int | str) -> list[DeletedModel]:
    """The last to be deleted comes first."""
    statement = select(*sql.columns(models, Model), models.c.deletion).where(models.c.deletion.is_not(None))
    found = [
        DeletedModel(Model(*row[:-1]), row.deletion, restorable=row.feed_id is not None, feed=row.deletion["feed"])
        for row in connection.execute(statement.filter_by(**where))
    ]
    return sorted(found, key=lambda each: (each.deletion["at"], each.model.id), reverse=True)


def deleted_feeds(connection: Connection, **where: int | str) -> list[DeletedFeed]:
    """The last to be deleted comes first."""
    statement = select(*sql.columns(feeds, Feed), feeds.c.deletion).where(feeds.c.deletion.is_not(None))
    found = [DeletedFeed(Feed(*row[:-1]), row.deletion) for row in connection.execute(statement.filter_by(**where))]
    return sorted(found, key=lambda each: (each.deletion["at"], each.feed.id), reverse=True)


def delete_model(connection: Connection, model_id: int, deletion: Deletion) -> None:
    sql.change(connection, models, {"deletion": deletion}, id=model_id)


def delete_feed(connection: Connection, feed_id: int, deletion: Deletion) -> None:
    sql.change(connection, feeds, {"deletion": deletion}, id=feed_id)


def undelete_model(connection: Connection, model_id: int, name: str) -> bool:
    """False if another transaction has just restored or emptied it."""
    waits = models.c.id == model_id, models.c.deletion.is_not(None), models.c.feed_id.is_not(None)
    return bool(connection.execute(models.update().where(*waits).values(deletion=None, name=name)).rowcount)


def undelete_feed(connection: Connection, feed_id: int, name: str) -> bool:
    """False if another transaction has just restored or removed it."""
    waits = feeds.c.id == feed_id, feeds.c.deletion.is_not(None)
    return bool(connection.execute(feeds.update().where(*waits).values(deletion=None, name=name)).rowcount)


def empty_model(connection: Connection, deleted: DeletedModel) -> None:
    """With its own feed, if it had one. Nothing happens if it has been restored meanwhile."""
    model = deleted.model
    same = models.c.id == model.id, models.c.deletion == deleted.deletion
    if not connection.execute(models.update().where(*same).values(feed_id=None)).rowcount:
        return
    for table in reversed(metadata.sorted_tables):
        if "model_id" in table.c:
            owned = delete(table).where(table.c.model_id == model.id)
            connection.execute(owned.where(records.c.stream != "audit") if table is records else owned)
    connection.execute(delete(feeds).where(feeds.c.id == model.feed_id, feeds.c.name.is_(None)))


def remove_feed(connection: Connection, deleted: DeletedFeed) -> None:
    """Unless it has been restored meanwhile, or a model that read it can still be restored."""
    needed = exists().where(models.c.feed_id == feeds.c.id)
    connection.execute(
        delete(feeds).where(feeds.c.id == deleted.feed.id, feeds.c.deletion == deleted.deletion, ~needed)
    )

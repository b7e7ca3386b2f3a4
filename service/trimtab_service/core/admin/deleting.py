"""Deleting models and feeds, and taking that back. A name is free at once; the data stays for 30 days."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from typing_extensions import TypedDict

from trimtab_service.core.admin.feeds import check_feed_expectation
from trimtab_service.core.admin.keys import Caller
from trimtab_service.core.errors import ConflictError, ExpiredError, ForbiddenError, NotFoundError
from trimtab_service.core.feeds.config import parse_feed_config, reading_by
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.history.step import take_short_step
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.locking import LockedModel, announce, check_expectation, lock_model, save
from trimtab_service.core.log.lookup import find_feed, look_up
from trimtab_service.core.log.writer import NUDGE, RECONFIGURED
from trimtab_service.core.models.settings import reconfigure
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import documented
from trimtab_service.storage import calendar, deletions, feeds, models
from trimtab_service.storage.database import Connection, unique_names
from trimtab_service.storage.deletions import DeletedFeed, DeletedModel
from trimtab_service.storage.records import Feed, Model
from trimtab_service.storage.stats import Deletion
from trimtab_service.times import DAY, iso_time

logger = logging.getLogger(__name__)
RESTORABLE_DAYS = 30


@dataclass(frozen=True)
class Wanted:
    """What to restore: of those deleted under a name the last, or the one with an `id`."""

    name: str
    id: int | None = None
    new_name: str | None = None


@documented
class Deleted(TypedDict):
    id: int
    """Tells apart those that had the same name."""
    name: str
    feed: str | None
    """The shared feed that a model read."""
    rows: int
    created_at: str
    deleted_at: str
    who: str
    reason: str
    restorable: bool
    restorable_until: str
    """At the least. Days on which the service does not run are not counted."""


class DeletedList(TypedDict):
    models: list[Deleted]
    feeds: list[Deleted]


def delete_model(service: Service, name: str, actor: Actor) -> None:
    model, _, feed = look_up(service, name)
    with service.db.write(long=True) as connection:
        put_model_away(connection, model, actor, service.now())
    facts = {"model": name, "feed": feed.name, "who": actor.name}
    service.once_committed(lambda _: logger.info("Deleted a model", extra=facts))
    service.loaded.drop(("served", model.id))
    service.changed(model.id, False)


def delete_feed(service: Service, name: str, actor: Actor) -> None:
    with service.db.write(long=True) as connection:
        put_feed_away(connection, find_feed(connection, name), actor, service.now())
    service.once_committed(lambda _: logger.info("Deleted a feed", extra={"feed": name, "who": actor.name}))


def put_model_away(connection: Connection, model: Model, actor: Actor, now: int) -> None:
    feed, _ = lock_feed(connection, model.feed_id)
    models.interrupt(connection, model.id)
    locked = lock_model(connection, model.id, now)
    check_expectation(locked, actor.expects)
    if feed.name is not None and locked.model.stats.adopted_results is None:
        # What the feed gets from now on is history, which retention leaves for this model to catch up on.
        locked.model.stats.adopted_results = feed.stats.lab_results
    locked.journal.audit(actor, "delete", f"Deleted. It can be restored for {RESTORABLE_DAYS} days.")
    save([locked])
    deletions.delete_model(connection, model.id, _deletion(connection, actor, now, feed.name))


def put_feed_away(connection: Connection, feed: Feed, actor: Actor, now: int) -> None:
    check_feed_expectation(lock_feed(connection, feed.id)[0], actor)
    if readers := feeds.model_names(connection, feed.id):
        raise ConflictError(f"These models read the feed, so delete them first: {', '.join(readers)}.")
    deletions.delete_feed(connection, feed.id, _deletion(connection, actor, now, None))


def _deletion(connection: Connection, actor: Actor, now: int, feed: str | None) -> Deletion:
    calendar.note(connection, now)
    return Deletion(at=now, who=actor.name, reason=actor.reason, feed=feed)


def undelete_model(service: Service, wanted: Wanted, caller: Caller, actor: Actor) -> str:
    name = wanted.new_name or wanted.name
    with unique_names(), service.db.write(long=True) as connection:
        seen = _seen_by(caller, deletions.deleted_models(connection, name=wanted.name))
        found = next((each for each in seen if wanted.id in (None, each.model.id)), None)
        if found is not None and not caller.sees_deleted(name, found.feed):
            raise ForbiddenError(f"The key {caller.name!r} is not for a model called {name!r}.")
        _check_name("model", wanted, taken=models.by_name(connection, name) is not None, found=found is not None)
        assert found is not None
        if not found.restorable:
            raise ExpiredError(
                f"The model was deleted more than {RESTORABLE_DAYS} days ago, and only its audit log is left."
            )
        for gone in deletions.deleted_feeds(connection, id=found.model.feed_id):
            raise ConflictError(
                f"Its feed {gone.feed.name!r}, with the id {gone.feed.id}, is deleted too. Undelete the feed first."
            )
        feed, _ = lock_feed(connection, found.model.feed_id)
        models.interrupt(connection, found.model.id)
        if not deletions.undelete_model(connection, found.model.id, name):
            raise ConflictError("The model has changed since you looked, so nothing was done.")
        locked = lock_model(connection, found.model.id, service.now())
        message = "Restored." if name == wanted.name else f"Restored as {name!r}. It was called {wanted.name!r}."
        if feed.name is not None:
            message += _rejoin(service, locked, feed, actor)
        locked.journal.audit(actor, "undelete", message)
        save([locked])
    announce(service, [locked])
    if locked.model.stats.adopted_results is not None:
        service.once_committed(lambda service: take_short_step(service, locked.model.id, feed.id))
    return message


def _rejoin(service: Service, locked: LockedModel, feed: Feed, actor: Actor) -> str:
    """Follow what has happened to a shared feed meanwhile. Returns a sentence if there is something to catch up on."""
    config = reading_by(locked.config, parse_feed_config(feed.config).input)
    reconfigure(service, locked, config.model_copy(update={"feed": feed.name}), actor)
    stats = locked.model.stats
    has_had = stats.rows, stats.adopted_results, stats.amendments
    if has_had == (feed.stats.rows, feed.stats.lab_results, feed.stats.amendments):
        stats.adopted_results = None
        return ""
    if config.features is None:
        # It takes every tag until its first fit, and the feed may have new ones.
        locked.log.revise(RECONFIGURED, 0)
    locked.log.revise(NUDGE)
    return " It catches up on the rows and lab results that its feed has had since."


def undelete_feed(service: Service, wanted: Wanted, actor: Actor) -> None:
    """Its models stay deleted until each is restored."""
    name = wanted.new_name or wanted.name
    with unique_names(), service.db.write() as connection:
        named = deletions.deleted_feeds(connection, name=wanted.name)
        found = next((each for each in named if wanted.id in (None, each.feed.id)), None)
        _check_name("feed", wanted, taken=feeds.by_name(connection, name) is not None, found=found is not None)
        if found is None or not deletions.undelete_feed(connection, found.feed.id, name):
            raise ConflictError("The feed has changed since you looked, so nothing was done.")
    logger.info("Restored a feed", extra={"feed": name, "who": actor.name, "reason": actor.reason})


def _check_name(kind: Literal["model", "feed"], wanted: Wanted, *, taken: bool, found: bool) -> None:
    if not found:
        which = "" if wanted.id is None else f" with the id {wanted.id}"
        raise NotFoundError(f"There is no deleted {kind} called {wanted.name!r}{which}. GET /v1/deleted lists them.")
    if taken:
        raise ConflictError(
            f"Another {kind} is now called {wanted.new_name or wanted.name!r}. Restore this one with a `new_name`, or "
            "delete the other and give this one's `id` from GET /v1/deleted."
        )


def remove_expired(service: Service) -> None:
    with service.db.read() as connection:
        horizon = calendar.horizon(connection, RESTORABLE_DAYS)
        old_models = [each for each in deletions.deleted_models(connection) if each.deletion["at"] < horizon]
        old_feeds = [each for each in deletions.deleted_feeds(connection) if each.deletion["at"] < horizon]
    for model in (each for each in old_models if each.restorable):
        with service.db.write(long=True) as connection:
            deletions.empty_model(connection, model)
    for feed in old_feeds:
        with service.db.write(long=True) as connection:
            deletions.remove_feed(connection, feed)


def list_deleted(service: Service, caller: Caller) -> DeletedList:
    with service.db.read() as connection:
        seen_models = _seen_by(caller, deletions.deleted_models(connection))
        seen_feeds = [each for each in deletions.deleted_feeds(connection) if caller.sees_feed(each.feed.name or "")]
    return DeletedList(
        models=[_describe(each.model, each, each.restorable) for each in seen_models],
        feeds=[_describe(each.feed, each, True) for each in seen_feeds],
    )


def deleted_model(service: Service, model_id: int, caller: Caller) -> Model:
    with service.db.read() as connection:
        for found in _seen_by(caller, deletions.deleted_models(connection, id=model_id)):
            return found.model
    raise NotFoundError(f"There is no deleted model with the id {model_id}. GET /v1/deleted lists them.")


def _seen_by(caller: Caller, found: Sequence[DeletedModel]) -> list[DeletedModel]:
    return [each for each in found if caller.sees_deleted(each.model.name, each.feed)]


def _describe(what: Model | Feed, deleted: DeletedModel | DeletedFeed, restorable: bool) -> Deleted:
    deletion = deleted.deletion
    return Deleted(
        id=what.id,
        name=what.name or "",
        feed=deletion["feed"],
        rows=what.stats.rows,
        created_at=iso_time(what.created_at),
        deleted_at=iso_time(deletion["at"]),
        who=deletion["who"],
        reason=deletion["reason"],
        restorable=restorable,
        restorable_until=iso_time(deletion["at"] + RESTORABLE_DAYS * DAY),
    )

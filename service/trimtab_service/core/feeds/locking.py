"""A feed under its lock, with the models that read it."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from trimtab.base import snapshot
from trimtab.feed.allowance import TooCostlyError
from trimtab_service.core.errors import NotFoundError, OutdatedError
from trimtab_service.core.feeds.setup import FeedSetup
from trimtab_service.core.log.bookmarks import Bookmark
from trimtab_service.core.log.locking import LockedModel, announce, lock_models_on, save
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.storage import feeds
from trimtab_service.storage.database import DATABASE_ERRORS, Connection
from trimtab_service.storage.records import Feed
from trimtab_service.storage.states import FeedState
from trimtab_service.storage.stats import FeedStats, Progress
from trimtab_service.times import DAY

logger = logging.getLogger(__name__)
_Result = TypeVar("_Result")
FAILED = "It failed; see the service's log. The feed has kept this, and the model will take it from there."
_MOST_SOURCES = 50
_LOAD_GIVEN_UP = 7 * DAY


@dataclass(frozen=True)
class Sender:
    """What a request may say of where it comes from."""

    source: str | None = None
    loading: Progress | None = None
    who: str | None = None
    """As the audit log names them."""
    bookmark: Bookmark | None = None

    def note_in(self, stats: FeedStats, now: int) -> None:
        if self.source is not None:
            others = [item for item in stats.sources.items() if item[0] != self.source]
            stats.sources = dict([*others[1 - _MOST_SOURCES :], (self.source, now)])
        if self.loading is not None:
            stats.loading = self.loading if self.loading["done"] < self.loading["total"] else None
            stats.loaded_at = now
        elif now - stats.loaded_at > _LOAD_GIVEN_UP:
            stats.loading = None


class _ModelError(Exception):
    def __init__(self, model_id: int) -> None:
        self.model_id = model_id


@dataclass
class LockedFeed:
    connection: Connection
    feed: Feed
    state: FeedState
    models: list[LockedModel]
    now: int
    failed: list[LockedModel]
    """Not among `models`. They take what comes now from the feed's history, once they can."""
    author: str | None = None

    @contextmanager
    def apart(self, each: LockedModel) -> Iterator[None]:
        """For one model's share of the work. Whatever goes wrong in it must cost the feed and the others nothing."""
        try:
            yield
        except Exception as error:
            if self.feed.name is None or isinstance(error, (*DATABASE_ERRORS, TooCostlyError)):
                raise
            logger.exception("The model is left behind by its feed", extra={"model": each.model.name})
            raise _ModelError(each.model.id) from error

    def sent_by(self, sender: Sender) -> None:
        if sender.bookmark:
            sender.bookmark.note_in(self.models[0].model.stats if self.feed.name is None else self.feed.stats)
        sender.note_in(self.feed.stats, self.now)
        self.written_by(sender.who)

    def written_by(self, author: str | None) -> None:
        self.author = author
        for each in self.models:
            each.author = author


def add_feed(connection: Connection, name: str | None, config: str | None, now: int) -> int:
    feed = Feed(id=0, name=name, created_at=now, config=config, stats=FeedStats())
    return feeds.add(connection, feed, snapshot.dumps(FeedState()))


def lock_feed(connection: Connection, feed_id: int) -> tuple[Feed, bytes]:
    if (found := feeds.locked(connection, feed_id)) is None:
        raise NotFoundError("The feed has just been deleted.")
    return found


def note_sender(service: Service, feed_id: int, sender: Sender) -> None:
    """For what was sent to one model alone."""
    with service.db.write() as connection:
        feed, state = lock_feed(connection, feed_id)
        sender.note_in(feed.stats, service.now())
        feeds.save(connection, feed, state)


def feeding(service: Service, setup: FeedSetup, long: bool, work: Callable[[LockedFeed], _Result]) -> _Result:
    """One transaction for the feed and all its models. It starts again without a model that fails."""
    failed: set[int] = set()
    while True:
        try:
            with _transaction(service, setup, long, failed) as locked:
                return work(locked)
        except _ModelError as error:
            failed.add(error.model_id)


@contextmanager
def _transaction(service: Service, setup: FeedSetup, long: bool, failed: Collection[int]) -> Iterator[LockedFeed]:
    with service.db.write(long) as connection:
        now, (feed, stored) = service.now(), lock_feed(connection, setup.feed.id)
        locked_models = lock_models_on(connection, feed.id, now)
        if not setup.describes(feed, [each.model for each in locked_models]):
            raise OutdatedError("The feed or one of its models has just changed. Send this again.")
        known: tuple[bytes, FeedState] | None = service.loaded.get(("feed state", feed.id))
        state = known[1] if known is not None and known[0] == stored else snapshot.loads(stored)
        sound = [each for each in locked_models if each.model.id not in failed]
        locked = LockedFeed(connection, feed, state, sound, now, [each for each in locked_models if each not in sound])
        for each in locked.failed:
            if each.model.stats.adopted_results is None:
                each.model.stats.adopted_results = feed.stats.lab_results
                each.log.revise(NUDGE)
        yield locked
        save(locked_models)
        stored = stored if locked.state is state else snapshot.dumps(locked.state)
        feeds.save(connection, feed, stored)
    if not long:
        # The state may hold views of the request's arrays, so that of a large one is not kept.
        service.loaded.put(("feed state", feed.id), (stored, locked.state), 4 * len(stored))
    announce(service, locked_models)

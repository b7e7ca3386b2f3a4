"""Models under their locks. Whatever changes a model's log goes through here, one transaction at a time.

Locks are taken in this order: a feed, the worker's progress on a model, then models by their ids.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from trimtab.base.config import ModelConfig
from trimtab_service.core.errors import ConflictError, NotFoundError, OverloadedError
from trimtab_service.core.log.journal import Actor, Expectation, Journal
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.writer import LogWriter
from trimtab_service.core.service import Service
from trimtab_service.storage import histories, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model
from trimtab_service.storage.rows import blocks


class LockedModel:
    """A model that this transaction may change, with the means to."""

    def __init__(self, connection: Connection, model: Model, summarised: int, now: int) -> None:
        self.connection, self.model, self.now = connection, model, now
        self.log, self.journal = LogWriter(connection, model, now), Journal(model, now)
        self.config = model.settings
        self.author: str | None = None
        """Who sent the lab results that this transaction files."""
        self.after_commit: list[Callable[[], None]] = []
        self._summarised = summarised

    def set_config(self, config: ModelConfig) -> None:
        self.config, self.model.config = config, config.model_dump_json()
        models.save_settings(self.connection, self.model)

    def refuse_if_behind(self, service: Service) -> None:
        """Only new events count, not those that a rebuild replays."""
        if self.model.head - self._summarised > service.settings.max_pending:
            raise OverloadedError(
                "The worker is too far behind on this model. Nothing was stored; send it again shortly."
            )


def lock_model(connection: Connection, model_id: int, now: int) -> LockedModel:
    if (found := models.locked(connection, model_id)) is None:
        raise NotFoundError("The model has just been deleted.")
    return LockedModel(connection, *found, now)


def lock_models_on(connection: Connection, feed_id: int, now: int) -> list[LockedModel]:
    return [LockedModel(connection, *found, now) for found in models.locked_on_feed(connection, feed_id)]


def save(changed: Sequence[LockedModel]) -> None:
    """With one statement for each table, however many models there are."""
    if changed:
        connection, now = changed[0].connection, changed[0].now
        new = [(each.model, each.log.take_unsaved()) for each in changed if each.log.unsaved]
        blocks.append(connection, new, now)
        histories.add_entries(connection, [entry for each in changed for entry in each.journal.unsaved])
        models.save(connection, [each.model for each in changed])
        for each in changed:
            each.journal.unsaved.clear()


def announce(service: Service, committed: Sequence[LockedModel]) -> None:
    for each in committed:
        for action in each.after_commit:
            action()
        service.changed(each.model.id, each.log.urgent)


@contextmanager
def changing(service: Service, model_id: int, interrupt: bool = False, long: bool = False) -> Iterator[LockedModel]:
    """`interrupt` is for changes after which an advance that is under way must not publish."""
    with service.db.write(long) as connection:
        if interrupt:
            models.interrupt(connection, model_id)
        locked = lock_model(connection, model_id, service.now())
        yield locked
        save([locked])
    announce(service, [locked])


@contextmanager
def controlled(service: Service, name: str, actor: Actor) -> Iterator[LockedModel]:
    """For a change that a person makes."""
    with changing(service, look_up(service, name).model.id, interrupt=True, long=True) as locked:
        check_expectation(locked, actor.expects)
        yield locked


def check_expectation(locked: LockedModel, expects: Expectation, warning: str | None = None) -> None:
    """The handling of a warning puts only decisions on that same `warning` out of date."""
    model, stats = locked.model, locked.model.stats
    relevant = max(stats.last_change, stats.handled.get(warning or "", 0))
    if expects.last_change is not None and not relevant <= expects.last_change <= stats.last_decision:
        entries = histories.page(locked.connection, model.id, relevant - 1, 1, stream="audit")
        last = "".join(f" The last change was by {entry.data['who']}: {entry.data['message']}" for entry in entries)
        raise ConflictError(f"The model has changed since you looked, so nothing was done.{last}")
    if expects.version not in (None, model.version):
        raise ConflictError(f"Version {model.version} is served, not {expects.version}, so nothing was done.")

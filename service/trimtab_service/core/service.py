"""What every use case needs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from trimtab_service.settings import Settings
from trimtab_service.storage.cache import MemoryBudget, MemoryCache, RedisCache, SnapshotCache
from trimtab_service.storage.database import Database
from trimtab_service.storage.records import ModelView


def wall_clock() -> int:
    return time.time_ns() // 1000


@dataclass
class Service:
    settings: Settings
    db: Database
    cache: SnapshotCache
    loaded: MemoryBudget[Any]
    """Models and working states that this process has decoded, by the digest of their snapshot."""
    now: Callable[[], int] = wall_clock
    listeners: list[Callable[[int, bool], None]] = field(default_factory=list)
    """Told a model's id after each commit, and whether the worker should hurry. They must not block."""
    nudgers: list[Callable[[int, bool], None]] = field(default_factory=list)
    """Told likewise when somebody looks at a model whose rows the worker has put off."""
    deferred: list[Callable[["Service"], object]] | None = None
    """Within `as_one`: what is to be done once that has committed."""

    @classmethod
    def open(cls, settings: Settings, migrate: bool = True) -> "Service":
        db = Database(settings.sql_url)
        if migrate:
            db.migrate()
        budget = settings.cache_mb * 2**20
        cache = RedisCache(settings.redis_url.get_secret_value()) if settings.redis_url else MemoryCache(budget // 4)
        return cls(settings, db, cache, MemoryBudget(budget))

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def as_one(self, keep: bool = True) -> Iterator["Service"]:
        """For use cases that must all happen, or none. Without `keep` it is a dry run: they say what they would do."""
        deferred: list[Callable[[Service], object]] = []
        with self.db.as_one(keep) as db:
            # Nothing that might be rolled back may reach this process's memory, or its listeners.
            yield replace(
                self, db=db, loaded=MemoryBudget(self.settings.cache_mb * 2**20), nudgers=[], deferred=deferred
            )
        for action in deferred if keep else ():
            self.once_committed(action)

    def once_committed(self, action: Callable[["Service"], object]) -> None:
        """Called after a transaction, which may be a part of a larger one."""
        if self.deferred is None:
            action(self)
        else:
            self.deferred.append(action)

    def changed(self, model_id: int, urgent: bool) -> None:
        if self.deferred is not None:
            self.deferred.append(lambda service: service.changed(model_id, urgent))
            return
        for listener in self.listeners:
            listener(model_id, urgent)

    def nudge(self, view: ModelView, urgent: bool = False) -> None:
        """Somebody is looking at the model, so its figures should not wait for the worker's own time."""
        if view.pending and view.model.due_at > self.now():
            for nudger in self.nudgers:
                nudger(view.model.id, urgent)
        elif view.pending and urgent:
            self.changed(view.model.id, True)

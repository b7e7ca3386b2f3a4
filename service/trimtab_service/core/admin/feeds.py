"""Create and change shared feeds."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic import JsonValue

from trimtab.base.config import micros, validated
from trimtab.base.config.changes import differences
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.config import FeedConfig, parse_feed_config, reading_by
from trimtab_service.core.feeds.locking import add_feed, lock_feed
from trimtab_service.core.labels.time_zone import ZoneChange
from trimtab_service.core.log.effects import relearning
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.locking import LockedModel, announce, lock_models_on, save
from trimtab_service.core.log.lookup import find_feed
from trimtab_service.core.models.settings import reconfigure, shorter_retention
from trimtab_service.core.service import Service
from trimtab_service.storage import feeds, models
from trimtab_service.storage.database import DuplicateError, unique_names
from trimtab_service.storage.records import Feed

logger = logging.getLogger(__name__)


def put_feed(
    service: Service, name: str, given: Mapping[str, JsonValue], actor: Actor, only_new: bool = False
) -> ChangePlan:
    """A change goes into the audit log of each of the feed's models."""
    config = validated(FeedConfig, given)
    with suppress(DuplicateError), unique_names(), service.db.write() as connection:
        if feeds.by_name(connection, name) is None:
            if actor.expects.last_change is not None:
                raise ConflictError("The feed has been deleted since you looked, so nothing was done.")
            add_feed(connection, name, config.model_dump_json(), service.now())
            return ChangePlan(
                "Created the feed.", ["It keeps the readings and lab results that you send it."], is_new=True
            )
    if only_new:
        raise ConflictError(f"There is already a feed called {name!r}. Choose another name.")
    with service.db.write(long=True) as connection:
        feed, state = lock_feed(connection, find_feed(connection, name).id)
        check_feed_expectation(feed, actor)
        old, feed.config = parse_feed_config(feed.config), config.model_dump_json()
        if not (changes := differences(old, config)):
            return ChangePlan.nothing("These are the feed's settings already.")
        if micros(old.input.interval) != micros(config.input.interval) and feed.stats.timestamped is not None:
            raise ConflictError("`input.interval` cannot change once a feed has data. Create another feed.")
        done = f"Changed {', '.join(changes)}."
        feed.stats.last_change, feed.stats.changed_by = feed.stats.last_change + 1, f"{actor.name}: {done}"
        feeds.save(connection, feed, state)
        ZoneChange(feed, old.input.timezone, config.input.timezone).move_kept_results(connection)
        for model in models.on_feed(connection, feed.id):
            models.interrupt(connection, model.id)
        readers = lock_models_on(connection, feed.id, service.now())
        effects = [_reach(readers), shorter_retention(old.retention.days, config.retention.days)]
        for locked in readers:
            reconfigure(service, locked, reading_by(locked.config, config.input), actor)
            effects += [f"{locked.model.name}: {effect}" for effect in relearning(locked)]
            # A model's own settings have a copy of `input` only.
            if others := {key: change for key, change in changes.items() if not key.startswith("input.")}:
                locked.journal.audit(
                    actor, "configure_feed", f"Changed its feed's {', '.join(others)}.", changes=others
                )
        save(readers)
    facts = {"feed": name, "who": actor.name, "reason": actor.reason, "changes": changes}
    service.once_committed(lambda _: logger.info("Changed a feed", extra=facts))
    announce(service, readers)
    return ChangePlan(done, effects, changes)


def check_feed_expectation(feed: Feed, actor: Actor) -> None:
    if actor.expects.last_change not in (None, feed.stats.last_change):
        last = f" The last change was by {feed.stats.changed_by}" if feed.stats.changed_by else ""
        raise ConflictError(f"The feed has changed since you looked, so nothing was done.{last}")


def _reach(readers: Sequence[LockedModel]) -> str:
    names = ", ".join(sorted(each.model.name for each in readers))
    return (
        f"This holds for what comes from now on{f', for {names}' if names else ''}. Stored readings stay as they are."
    )

"""Create and change shared feeds."""

import logging
from collections.abc import Mapping
from contextlib import suppress

from pydantic import JsonValue

from trimtab.base.config import micros, validated
from trimtab.base.config.changes import differences
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.config import FeedConfig, parse_feed_config, reading_by
from trimtab_service.core.feeds.locking import add_feed, lock_feed
from trimtab_service.core.labels.time_zone import ZoneChange
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.locking import announce, lock_models_on, save
from trimtab_service.core.log.lookup import find_feed
from trimtab_service.core.models.settings import reconfigure
from trimtab_service.core.service import Service
from trimtab_service.storage import feeds, models
from trimtab_service.storage.database import DuplicateError, unique_names

logger = logging.getLogger(__name__)


def put_feed(service: Service, name: str, given: Mapping[str, JsonValue], actor: Actor, only_new: bool = False) -> bool:
    """Returns whether the feed is new. A change goes into the audit log of each of its models."""
    config = validated(FeedConfig, given)
    with suppress(DuplicateError), unique_names(), service.db.write() as connection:
        if feeds.by_name(connection, name) is None:
            add_feed(connection, name, config.model_dump_json(), service.now())
            return True
    if only_new:
        raise ConflictError(f"There is already a feed called {name!r}. Choose another name.")
    with service.db.write(long=True) as connection:
        feed, state = lock_feed(connection, find_feed(connection, name).id)
        old, feed.config = parse_feed_config(feed.config), config.model_dump_json()
        if not (changes := differences(old, config)):
            return False
        if micros(old.input.interval) != micros(config.input.interval) and feed.stats.timestamped is not None:
            raise ConflictError("`input.interval` cannot change once a feed has data. Create another feed.")
        feeds.save(connection, feed, state)
        ZoneChange(feed, old.input.timezone, config.input.timezone).move_kept_results(connection)
        for model in models.on_feed(connection, feed.id):
            models.interrupt(connection, model.id)
        readers = lock_models_on(connection, feed.id, service.now())
        for locked in readers:
            reconfigure(service, locked, reading_by(locked.config, config.input), actor)
        save(readers)
    logger.info("Changed a feed", extra={"feed": name, "who": actor.name, "changes": changes})
    announce(service, readers)
    return False

"""Create and change models."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from trimtab.base.config import ModelConfig, did_you_mean, micros, validated
from trimtab.base.tag_names import as_stored
from trimtab.engine.assembly import resolve
from trimtab.feed.intake import used_tags
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.config import on_feed, parse_feed_config
from trimtab_service.core.feeds.locking import add_feed, lock_feed
from trimtab_service.core.history.step import take_short_step
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.locking import LockedModel, announce, check_expectation, lock_model, save
from trimtab_service.core.log.lookup import find_feed, look_up
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.models.settings import reconfigure
from trimtab_service.core.service import Service
from trimtab_service.storage import lanes, models
from trimtab_service.storage.database import Connection, DuplicateError, unique_names
from trimtab_service.storage.records import Feed, Lane, Model
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.stats import ModelStats, Plan

_FIRST = "It gives values once it has had enough lab results."
_MOST_NAMED = 5


def put_model(
    service: Service,
    name: str,
    given: Mapping[str, JsonValue],
    actor: Actor,
    only_new: bool = False,
    label_delay: int = 0,
) -> ChangePlan:
    """A new model takes the labels in its feed's history `label_delay` rows late."""
    asked = validated(ModelConfig, given)
    with suppress(DuplicateError), unique_names():
        if plan := _create(service, name, asked, actor, label_delay):
            return plan
    if only_new:
        raise ConflictError(f"There is already a model called {name!r}. Choose another name.")
    found = look_up(service, name).model
    with service.db.write(long=True) as connection:
        feed, _ = lock_feed(connection, found.feed_id)
        models.interrupt(connection, found.id)
        locked = lock_model(connection, found.id, service.now())
        check_expectation(locked, actor.expects)
        config = fitting(resolve(_with_lasting(asked, locked.model)), feed)
        if _keeps_its_features(locked, config, feed):
            config = config.model_copy(update={"features": locked.config.features})
        _check_change(locked, feed, config)
        plan = reconfigure(service, locked, config, actor)
        save([locked])
    announce(service, [locked])
    return replace(plan, effects=[*plan.effects, *unknown_tags(config, feed)]) if plan.changes else plan


def _create(service: Service, name: str, asked: ModelConfig, actor: Actor, label_delay: int) -> ChangePlan | None:
    with service.db.write() as connection:
        if models.by_name(connection, name) is not None:
            return None
        if actor.expects.last_change is not None:
            raise ConflictError("The model has been deleted since you looked, so nothing was done.")
        now, config = service.now(), resolve(asked)
        feed_id = (
            add_feed(connection, None, None, now) if config.feed is None else find_feed(connection, config.feed).id
        )
        feed, _ = lock_feed(connection, feed_id)
        locked = add_model(connection, name, fitting(config, feed), feed, now, feed.stats.first_row)
        locked.model.stats.history_delay = label_delay
        on = "" if feed.name is None else f" on the feed {feed.name!r}"
        done = f"Created for {config.task}{on} with the algorithm {config.algorithm}."
        locked.journal.audit(actor, "create", done)
        save([locked])
    announce(service, [locked])
    if locked.model.stats.adopted_results is not None:
        # A short history is then done with before the next readings come.
        service.once_committed(lambda service: take_short_step(service, locked.model.id, feed.id))
    rows, results = feed.stats.rows - feed.stats.first_row, feed.stats.lab_results
    start = f"It first learns from the feed's {rows:,} rows and {results:,} lab results." if rows or results else _FIRST
    return ChangePlan(done, [start, *unknown_tags(locked.config, feed)], is_new=True)


def _keeps_its_features(locked: LockedModel, config: ModelConfig, feed: Feed) -> bool:
    """If they are left out once the first fit has chosen them, or are only spelled otherwise."""
    if config.features is None or locked.config.features is None:
        return config.features is None and bool(locked.model.version)
    tags = tuple(feed.stats.tags)
    return feed.name is not None and as_stored(config.features, tags) == as_stored(locked.config.features, tags)


def unknown_tags(config: ModelConfig, feed: Feed) -> list[str]:
    tags = tuple(feed.stats.tags)
    unknown = [tag for tag in used_tags(config, tags) if tag not in tags] if tags else []
    return [f"No reading of {tag!r} has come yet.{did_you_mean(tag, tags)}" for tag in unknown[:_MOST_NAMED]]


def add_model(connection: Connection, name: str, config: ModelConfig, feed: Feed, now: int, start: int) -> LockedModel:
    """`start` is the first of the feed's rows that it takes."""
    has_history = bool(feed.stats.rows or feed.stats.lab_results)
    stats = ModelStats(rows=start, first_row=start, open_from=start, remembered=start, amendments=feed.stats.amendments)
    stats.adopted_results, stats.forgotten_through = 0 if has_history else None, feed.stats.forgotten_through
    model = Model(
        id=0,
        name=name,
        feed_id=feed.id,
        created_at=now,
        head=0,
        records=0,
        version=0,
        last_version=0,
        frozen=False,
        due_at=FAR,
        pulse=stats,
        plan=Plan(),
        config=config.model_dump_json(),
    )
    model_id = models.add(connection, model)
    champion = Lane(id=0, model_id=model_id, name=None, settings=None, position=0, replay_until=0, revised_through=0)
    champion.reigns = [[0, None]]
    lanes.add(connection, champion)
    locked = lock_model(connection, model_id, now)
    if has_history:
        locked.log.revise(NUDGE)
    return locked


def _with_lasting(asked: ModelConfig, model: Model) -> ModelConfig:
    """A model keeps its feed when that is left out."""
    return asked if "feed" in asked.model_fields_set else asked.model_copy(update={"feed": model.settings.feed})


def fitting(config: ModelConfig, feed: Feed) -> ModelConfig:
    if config.feed != feed.name:
        raise ConflictError("`feed` cannot change. Export the model, and import it onto that feed.")
    if feed.name is None:
        return config
    return on_feed(config, parse_feed_config(feed.config).input, feed.stats.tags)


def _check_change(locked: LockedModel, feed: Feed, config: ModelConfig) -> None:
    old, stats = locked.config, locked.model.stats
    fixed = {
        "task": old.task != config.task,
        "target": old.target != config.target,
        "input.interval": micros(old.input.interval) != micros(config.input.interval),
    }
    changed = [key for key, differs in fixed.items() if differs]
    if changed and (feed.stats.timestamped is not None or (stats.labels and fixed["task"])):
        raise ConflictError(
            f"`{changed[0]}` cannot change once a model has data. Create another model, or delete this one."
        )
    if fixed["task"] and Lanes.of(locked.connection, locked.model.id).challengers:
        raise ConflictError("`task` cannot change while the model has challengers. Remove them first.")

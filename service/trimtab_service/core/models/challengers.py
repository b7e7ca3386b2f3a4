"""Challengers: other settings that run in shadow on the same log, and can take over in one step."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import JsonValue

from trimtab.base.config import ModelConfig
from trimtab.base.config.changes import differences
from trimtab.base.errors import ConfigError
from trimtab.engine.assembly import own_defaults, resolve
from trimtab.feed.intake import features_of, used_tags
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import LEARNING_KEYS, Lanes, learning_settings, with_settings
from trimtab_service.core.log.locking import LockedModel, controlled
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.models.releasing import loadable
from trimtab_service.core.models.rollback import rebuild_if_outdated
from trimtab_service.core.models.settings import replace_settings
from trimtab_service.core.service import Service
from trimtab_service.core.serving import checkpoints, engines
from trimtab_service.core.serving.versions import again, serve, version_of
from trimtab_service.storage import feeds, lanes, snapshots, versions
from trimtab_service.storage.records import Lane, LearningSettings

MAX_CHALLENGERS = 4
PREVIOUS = "previous"
_ALGORITHM_KEYS = {"algorithm", "learner", "params", "strategy"}
_GIVEN_WHOLE = {"derived", "analyser"}
_REIGNS_KEPT = 10


def put_challenger(
    service: Service, name: str, challenger: str, given: Mapping[str, JsonValue], actor: Actor
) -> ChangePlan:
    """Settings that are not given are the champion's. It starts by replaying the model's log."""
    with controlled(service, name, actor) as locked:
        lane, plan = start_challenger(locked, challenger, given)
        if lane is not None:
            # The model's own settings have not changed, so the log must not list these as if they had.
            locked.journal.audit(actor, "add_challenger", plan.message, settings=dict(given))
        return plan


def start_challenger(
    locked: LockedModel, challenger: str, given: Mapping[str, JsonValue], anew: bool = False
) -> tuple[Lane | None, ChangePlan]:
    """No lane if it has these settings already, unless it is to start `anew`."""
    model, own = locked.model, Lanes.of(locked.connection, locked.model.id)
    settings, others = _settings(locked, given, anew), own.challengers
    if (known := others.pop(challenger, None)) is not None:
        if known.settings == settings and not anew:
            return None, ChangePlan.nothing(f"The challenger {challenger!r} has these settings already.")
        lanes.remove(locked.connection, known.id)
    if len(others) >= MAX_CHALLENGERS:
        raise ConflictError(f"A model can have {MAX_CHALLENGERS} challengers. Remove one first.")
    locked.log.revise(NUDGE)
    lane = Lane(
        id=0,
        model_id=model.id,
        name=challenger,
        settings=settings,
        position=0,
        replay_until=model.head,
        revised_through=model.head,
        arrival=own.champion.arrival,
        learns_after=own.champion.learns_after,
    )
    lane.id = lanes.add(locked.connection, lane)
    changes = differences(locked.config, with_settings(locked.config, settings))
    effects = [
        "It takes the place of the challenger of that name." if known else "",
        "" if changes else "It has the same settings as the champion.",
        "It learns from the model's history, and then follows the feed. What is served does not change.",
    ]
    return lane, ChangePlan(f"Started the challenger {challenger!r}.", effects, changes)


def remove_challenger(service: Service, name: str, challenger: str, actor: Actor) -> ChangePlan:
    with controlled(service, name, actor) as locked:
        lanes.remove(locked.connection, _find(Lanes.of(locked.connection, locked.model.id), challenger).id)
        locked.log.revise(NUDGE)
        effects = ["It stops, and what it has learned is deleted. What is served does not change."]
        return locked.journal.enact(
            actor, "remove_challenger", ChangePlan(f"Removed the challenger {challenger!r}.", effects)
        )


def promote_challenger(service: Service, name: str, challenger: str, actor: Actor) -> ChangePlan:
    """The two change places: the former champion runs on in shadow, as the challenger `previous`."""
    with controlled(service, name, actor) as locked:
        model, own = locked.model, Lanes.of(locked.connection, locked.model.id)
        lane, displaced = _find(own, challenger), None if challenger == PREVIOUS else own.challengers.get(PREVIOUS)
        for gone in filter(None, (displaced, own.interim)):
            lanes.remove(locked.connection, gone.id)
        _demote(locked, own.champion)
        config = with_settings(locked.config, lane.settings)
        config = config.model_copy(update={"features": features_of(config, _feed_tags(locked)) or None})
        changes = replace_settings(service, locked, config)
        if lane.served_version is None:
            caveat = _serve_latest(service, locked, lane, config)
        else:
            caveat = _serve_as_before(service, locked, lane, lane.served_version)
        reigns = [*lane.reigns[-_REIGNS_KEPT:], [model.stats.rows, None]]
        lanes.save(locked.connection, replace(lane, name=None, settings=None, reigns=reigns, served_version=None))
        effects = [
            f"It is served from the next row on. The champion runs on in shadow, as the challenger {PREVIOUS!r}.",
            caveat,
            f"The earlier challenger {PREVIOUS!r} is removed to make room for it." if displaced else "",
        ]
        done = f"Promoted the challenger {challenger!r}, which now serves as version {model.version}."
        plan, removed = ChangePlan(done, effects, changes), {"removed": displaced.settings} if displaced else {}
        return locked.journal.enact(actor, "promote_challenger", plan, version=model.version, **removed)


def _demote(locked: LockedModel, champion: Lane) -> None:
    model = locked.model
    versions.keep(locked.connection, model.id, model.version)
    demoted = replace(
        champion,
        name=PREVIOUS,
        settings=learning_settings(locked.config),
        reigns=[[first, model.stats.rows if end is None else end] for first, end in champion.reigns],
        served_version=model.version if model.held_back and model.version else None,
    )
    lanes.save(locked.connection, demoted)


def _serve_latest(service: Service, locked: LockedModel, lane: Lane, config: ModelConfig) -> str:
    if lane.position < lane.replay_until or not lane.summary.get("learned"):
        raise ConflictError(f"The challenger {lane.name!r} has not caught up with the labels yet. Try again later.")
    engine = engines.engine_for(config, ())
    saved, state = checkpoints.restore(service, engine, lane, lane.position)
    if saved is None or saved.position < lane.position:
        raise ConflictError(f"The state of the challenger {lane.name!r} cannot be loaded. Remove it and add it again.")
    manifest, parts = snapshots.prepare(state.predictor, ())
    snapshots.save(locked.connection, locked.model.id, parts)
    version = replace(version_of(locked, lane, manifest, "challenger"), kept=True)
    serve(locked, version, engines.dead_time_rows(engine, state.predictor))
    lane.unpublished = None
    return rebuild_if_outdated(locked, version)


def _serve_as_before(service: Service, locked: LockedModel, lane: Lane, version: int) -> str:
    """What a freeze or approval held back then is held back still."""
    before, dead_time = loadable(service, locked, version)
    serve(locked, replace(again(locked, before, "challenger"), restores=None), dead_time)
    if lane.summary.get("learned_through", 0) > before.learned_through:
        lane.unpublished = lane.unpublished or "adaptation"
        locked.log.revise(NUDGE)
    return f"It is what served as version {version}. {rebuild_if_outdated(locked, before)}".rstrip()


def _find(own: Lanes, challenger: str) -> Lane:
    if challenger not in own.challengers:
        raise NotFoundError(f"There is no challenger called {challenger!r}.")
    return own.challengers[challenger]


def _feed_tags(locked: LockedModel) -> tuple[str, ...]:
    feed = feeds.by_id(locked.connection, locked.model.feed_id)
    return tuple(feed.stats.tags) if feed else ()


def _not_inherited(champion: ModelConfig, given: Mapping[str, JsonValue]) -> set[str]:
    """Another algorithm starts from its own defaults."""
    if "algorithm" not in given:
        return set()
    return {*_ALGORITHM_KEYS, *own_defaults(champion.algorithm), *own_defaults(given["algorithm"])}


def _settings(locked: LockedModel, given: Mapping[str, JsonValue], whole: bool) -> LearningSettings:
    inherited = locked.config.model_dump(mode="json", exclude=_not_inherited(locked.config, given))
    nested = {
        key: {**inherited[key], **value}
        for key, value in given.items()
        if key not in _GIVEN_WHOLE and isinstance(value, dict) and isinstance(inherited.get(key), dict)
    }
    config = resolve(with_settings(locked.config, dict(given)) if whole else {**inherited, **given, **nested})
    same = with_settings(config, learning_settings(locked.config)).model_dump(exclude=LEARNING_KEYS)
    if same != locked.config.model_dump(exclude=LEARNING_KEYS):
        keys = ", ".join(sorted({*LEARNING_KEYS, "input.categories"}))
        raise ConfigError(f"A challenger shares the model's feed, so it can differ only in {keys}.")
    if config.feed is not None and config.input.categories != locked.config.input.categories:
        raise ConfigError("input.categories: these are the feed's. To leave one out, leave it out of `features`.")
    tags = _feed_tags(locked)
    recorded = {*tags, *used_tags(locked.config, tags)}
    if tags and (unknown := [tag for tag in used_tags(config, tags) if tag not in recorded]):
        raise ConfigError(f"features: the model does not record {unknown[0]!r}. Send that tag with the readings first.")
    return learning_settings(config)

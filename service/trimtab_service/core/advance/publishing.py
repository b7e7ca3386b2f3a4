"""From what a lane has learned to what the model serves and reports."""

from dataclasses import replace

from trimtab.base.errors import SnapshotError
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.held_gains import under_gains
from trimtab.feed.intake import features_of
from trimtab_service.core.advance.outcome import LaneOutcome, Offer
from trimtab_service.core.advance.replay import Replay
from trimtab_service.core.advance.rewinding import REBUILD
from trimtab_service.core.advance.sums import place_of
from trimtab_service.core.log.lanes import INTERIM, learning_settings
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.moves import move_of
from trimtab_service.core.service import Service
from trimtab_service.core.serving.checkpoints import Saved
from trimtab_service.core.serving.engines import dead_time_rows, served
from trimtab_service.core.serving.versions import propose, serve, version_of
from trimtab_service.storage import snapshots, versions
from trimtab_service.storage.records import Lane, Model, Version, parse_config
from trimtab_service.storage.stats import LaneSummary, StoredFinding

_ADAPTATION_KINDS = ("first_fit", "adaptation", "quarantine")


def speaks_for_the_model(lane: Lane) -> bool:
    return lane.name in (None, INTERIM)


def summary_of(engine: Engine, state: EngineState, held: int) -> LaneSummary:
    return LaneSummary(
        learned=state.learned,
        learned_through=state.learned_through,
        partial_batch=0 if state.waiting is None else len(state.waiting),
        held=held,
        inputs=engine.inputs.monitor.describe(state.inputs.drift),
        label_free=engine.label_free.describe(state.label_free) if engine.label_free and state.label_free else None,
        findings=[
            StoredFinding(kind=one.kind, tag=one.tag, reason=one.reason, place=state.newest_time or state.last_row)
            for one in engine.findings(state)
        ],
    )


def offer_of(service: Service, model: Model, replay: Replay, checkpoint: Saved, stored: set[str]) -> Offer | None:
    """The lane's predictor, if that is new and the lane is back where it was. Its parts join the checkpoint's."""
    lane, predictor = replay.lane, replay.state.predictor
    if not speaks_for_the_model(lane) or lane.position < lane.replay_until:
        return None
    if model.stats.rebuild is not None:
        lane.unpublished = REBUILD
    if predictor.model is None and not model.version:
        lane.unpublished = None
    if model.frozen or not lane.unpublished:
        return None
    manifest, parts = snapshots.prepare(predictor, stored | checkpoint.parts.keys())
    checkpoint.parts.update(parts)
    service.cache.put(model.id, parts)
    cause, lane.unpublished = lane.unpublished, None
    return Offer(manifest=manifest, cause=cause, dead_time_rows=dead_time_rows(replay.engine, predictor))


def publish(service: Service, locked: LockedModel, outcome: LaneOutcome, feed_tags: list[str]) -> None:
    model = locked.model
    if outcome.offer is not None:
        _add_version(service, locked, outcome.lane, outcome.offer, feed_tags)
    for note in outcome.learning.notes if speaks_for_the_model(outcome.lane) else ():
        data = {key: value for key, value in note.items() if key != "time"}
        data["version"] = model.version if outcome.offer is None else model.last_version
        locked.journal.record("adaptations" if note["kind"] in _ADAPTATION_KINDS else "drift", data, place_of(note))


def _add_version(service: Service, locked: LockedModel, lane: Lane, offer: Offer, feed_tags: list[str]) -> None:
    model = locked.model
    if locked.config.features is None:
        locked.set_config(locked.config.model_copy(update={"features": features_of(locked.config, tuple(feed_tags))}))
    version = version_of(locked, lane, offer.manifest, offer.cause)
    restored = versions.find(locked.connection, model.id, model.version) if model.stats.outdated else None
    if restored is not None and version.learned_through <= restored.stands_through:
        # It is the same old version, put right. So the next rollback goes on from there.
        version = replace(version, restores=restored.restores)
    if locked.config.approval == "gains" and model.version and (running := _running(service, locked, version)):
        serve(locked, running, offer.dead_time_rows)
        if running is not version:
            propose(locked, replace(version, version=running.version + 1))
    elif locked.config.approval and model.version:
        propose(locked, version)
    else:
        if model.stats.rebuild is not None:
            model.stats.moved = None if model.stats.rebuild["answers"] else move_of(lane.summary.get("moves", []))
        serve(locked, version, offer.dead_time_rows)


def _running(service: Service, locked: LockedModel, newest: Version) -> Version | None:
    """What may be served of it without approval: its bias. None if its settings are new too."""
    connection, model = locked.connection, locked.model
    approved = versions.find(connection, model.id, model.version)
    if approved is None or newest.snapshot is None or model.stats.rebuild or model.stats.unaccepted:
        return None
    if learning_settings(parse_config(approved.config)) != learning_settings(locked.config):
        return None
    try:
        predictor = snapshots.load(connection, service.cache, model.id, newest.snapshot)
        gains = served(service, connection, model, model.version).predictor
    except SnapshotError:
        return None
    if predictor.model is None or gains.model is None:
        return None
    running = under_gains(predictor, gains)
    return newest if running is predictor else replace(newest, snapshot=snapshots.store(connection, model.id, running))

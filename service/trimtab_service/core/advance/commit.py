"""The half of an advance that writes: one transaction, which counts only if nothing else has committed meanwhile."""

from dataclasses import replace

from trimtab.base.config import SECOND
from trimtab_service.core.advance import retention
from trimtab_service.core.advance.outcome import LaneOutcome, Outcome
from trimtab_service.core.advance.publishing import publish
from trimtab_service.core.advance.rebuilding import serve_rebuilt
from trimtab_service.core.errors import OutdatedError
from trimtab_service.core.history.step import take, take_short_step
from trimtab_service.core.log.locking import LockedModel, lock_model, save
from trimtab_service.core.service import Service
from trimtab_service.core.warnings import ledger
from trimtab_service.storage import feeds, histories, lanes, models, snapshots
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Checkpoint, Lane
from trimtab_service.storage.stats import Failure

_SAVES_BETWEEN_THINNING = 4
_PAUSE_AFTER_FAILURE = 2 * SECOND


def commit(service: Service, outcome: Outcome) -> None:
    try:
        with service.db.write() as connection:
            locked = _write(service, connection, outcome)
    except OutdatedError:
        release(service, outcome.model_id)
        return
    model = locked.model
    for action in locked.after_commit:
        action()
    service.changed(model.id, outcome.head > outcome.work.examined and not outcome.waits)
    if any(ran.lane.saves % _SAVES_BETWEEN_THINNING == 0 for ran in outcome.lanes):
        retention.thin(service, model.id)
    if outcome.needs_short_step:
        take_short_step(service, model.id, model.feed_id)


def release(service: Service, model_id: int, urgent: bool = True) -> None:
    with service.db.write() as connection:
        models.set_lease(connection, model_id, 0)
    service.changed(model_id, urgent)


def record_failure(service: Service, model_id: int, message: str, crashed: bool) -> None:
    """Report an advance that gave no outcome, and leave the model alone for a moment."""
    with service.db.write() as connection:
        models.hold(connection, model_id)
        if (view := models.by_id(connection, model_id)) is None:
            return
        work, failure = view.work, Failure(message=message, head=view.model.head)
        if crashed:
            failure["crashes"] = 1 + (work.failure.get("crashes", 0) if work.failure else 0)
            failure["careful_until"] = view.model.head
        work.failure, work.summary["failures"] = failure, work.summary.get("failures", 0) + 1
        models.save_work(connection, model_id, work, service.now(), busy_until=service.now() + _PAUSE_AFTER_FAILURE)
    service.changed(model_id, False)


def _write(service: Service, connection: Connection, outcome: Outcome) -> LockedModel:
    now = service.now()
    if not models.save_work(connection, outcome.model_id, outcome.work, now):
        raise OutdatedError
    # The bulk is written before the model's lock is taken, so that predictions do not wait for it.
    histories.save_rollups(connection, outcome.rollups)
    if outcome.new_interim is not None:
        _branch_off(connection, outcome.new_interim)
    for ran in outcome.lanes:
        _write_lane(connection, ran, now)
    if outcome.ended_interim is not None:
        lanes.remove(connection, outcome.ended_interim)
    locked = lock_model(connection, outcome.model_id, now)
    if locked.config.features is None:
        feed = feeds.by_id(connection, locked.model.feed_id)
        if feed is None or feed.stats.tags != outcome.tags:
            raise OutdatedError
    if outcome.history is not None:
        take(service, locked, outcome.history)
    for ran in outcome.lanes:
        publish(service, locked, ran, outcome.tags)
    if outcome.rebuilt is not None:
        serve_rebuilt(locked, outcome.rebuilt)
    ledger.enter(service, locked, outcome.warning_changes)
    if outcome.work.examined == outcome.head:
        locked.log.examined(outcome.head)
    save([locked])
    return locked


def _branch_off(connection: Connection, interim: Lane) -> None:
    """It still has the id of the champion, whose last checkpoint it starts from."""
    if (checkpoint := lanes.checkpoint_at(connection, interim.id, interim.position)) is not None:
        lanes.add_checkpoint(connection, replace(checkpoint, lane_id=lanes.add(connection, interim)))


def _write_lane(connection: Connection, ran: LaneOutcome, now: int) -> None:
    lane, saved = ran.lane, ran.checkpoint
    if ran.rewound_to is not None:
        lanes.rewind(connection, lane.id, ran.rewound_to)
    snapshots.save(connection, lane.model_id, saved.parts)
    lanes.save_traces(connection, ran.traces)
    lanes.save_holds(connection, list({hold.label_seq: hold for hold in ran.learning.holds}.values()))
    lanes.release(connection, lane.id, ran.learning.released)
    checkpoint = Checkpoint(
        lane_id=lane.id,
        number=lane.saves,
        position=lane.position,
        effort=saved.effort,
        created_at=now,
        snapshot=saved.manifest,
        candidates=saved.candidates,
    )
    lanes.add_checkpoint(connection, checkpoint)
    lanes.save(connection, lane, ran.learning.losses)

"""The half of an advance that writes: one transaction, which counts only if nothing else has committed meanwhile."""

from sqlalchemy import Connection

from trimtab.config import SECOND
from trimtab_service.core import retention
from trimtab_service.core.advance.outcome import LaneOutcome, Outcome
from trimtab_service.core.advance.summarise import place_of
from trimtab_service.core.model import Model, under_lock
from trimtab_service.core.service import Service
from trimtab_service.core.versions import add_version
from trimtab_service.storage import lanes, models, schema, snapshots, sql

_ADAPTATION_KINDS = ("first_fit", "adaptation", "quarantine")
_SAVES_BETWEEN_THINNING = 16
_PAUSE_AFTER_FAILURE = 2 * SECOND


class _OutdatedError(Exception):
    pass


def commit(service: Service, outcome: Outcome) -> None:
    now, model_id = service.now(), outcome.model_id
    progress = {name: getattr(outcome, name) for name in ("examined", "summarised", "summary", "failure")}
    progress |= {"epoch": outcome.epoch + 1, "busy_until": 0, "advanced_at": now}
    try:
        with service.db.write() as connection:
            if not sql.change(connection, schema.progress, progress, model_id=model_id, epoch=outcome.epoch):
                raise _OutdatedError
            # The bulk is written before the model's lock is taken, so that predictions do not wait for it.
            sql.add(connection, schema.rollups, outcome.rollups, replace=True)
            for lane in outcome.lanes:
                _write_lane(connection, model_id, lane, now)
            with under_lock(connection, model_id, now) as model:
                if model.config.features is None and model.pulse.tags != outcome.tags:
                    raise _OutdatedError
                for lane in outcome.lanes:
                    _publish(model, lane)
    except _OutdatedError:
        release(service, model_id)
        return
    service.changed(model_id, outcome.head > outcome.examined)
    if any(lane.values["saves"] % _SAVES_BETWEEN_THINNING == 0 for lane in outcome.lanes):
        retention.thin(service, model_id)


def release(service: Service, model_id: int) -> None:
    with service.db.write() as connection:
        sql.change(connection, schema.progress, {"busy_until": 0}, model_id=model_id)
    service.changed(model_id, True)


def record_failure(service: Service, model_id: int, message: str, crashed: bool) -> None:
    """Report an advance that gave no outcome, and leave the model alone for a moment."""
    with service.db.write() as connection:
        models.interrupt(connection, model_id)
        if (found := models.by_id(connection, model_id)) is None:
            return
        failure = {"message": message, "head": found.head}
        if crashed:
            failure |= {"crashes": (found.failure or {}).get("crashes", 0) + 1, "careful_until": found.head}
        summary = found.summary | {"failures": found.summary.get("failures", 0) + 1}
        values = {"failure": failure, "summary": summary, "busy_until": service.now() + _PAUSE_AFTER_FAILURE}
        sql.change(connection, schema.progress, values, model_id=model_id)
    service.changed(model_id, False)


def _write_lane(connection: Connection, model_id: int, lane: LaneOutcome, now: int) -> None:
    own = {"lane_id": lane.lane_id}
    if lane.rewound_to is not None:
        lanes.rewind(connection, lane.lane_id, lane.rewound_to)
    snapshots.save(connection, model_id, lane.parts)
    traces = [{**own, "first_row": first, "data": data} for first, data in lane.traces.items()]
    sql.add(connection, schema.traces, traces, replace=True)
    holds = [{**own, "label_seq": seq, "released_seq": lane.released.get(seq)} for seq in {*lane.held, *lane.released}]
    sql.add(connection, schema.holds, holds, replace=True)
    checkpoint = {"number": lane.values["saves"], "position": lane.values["position"], "created_at": now}
    sql.add(
        connection,
        schema.checkpoints,
        [{**own, **checkpoint, "snapshot": lane.checkpoint, "candidates": lane.candidates}],
    )
    sql.change(connection, schema.lanes, lane.values, id=lane.lane_id)


def _publish(model: Model, lane: LaneOutcome) -> None:
    if lane.offer is not None:
        if model.config.features is None:
            model.config = model.config.model_copy(update={"features": tuple(model.pulse.tags)})
        summary = lane.values["summary"]
        proposed = model.config.approval and model.version > 0
        add_version(model, lane.offer, lane.cause, summary["learned"], summary["learned_through"], proposed=proposed)
    for note in lane.notes:
        data = {key: value for key, value in note.items() if key != "time"}
        data["version"] = model.last_version if lane.offer is not None else model.version
        model.record("adaptations" if note["kind"] in _ADAPTATION_KINDS else "drift", data, place_of(note))

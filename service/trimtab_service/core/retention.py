"""What a model may forget, and what it must keep so that a rebuild or a rollback still works."""

from sqlalchemy import Connection

from trimtab.config import SECOND, RetentionConfig
from trimtab_service.core.advance.summarise import widths
from trimtab_service.core.model import parse_config, under_lock
from trimtab_service.core.service import Service
from trimtab_service.storage import lanes, models, pruning, schema, snapshots, sql
from trimtab_service.storage.sql import Record

DAY = 86_400 * SECOND
_TIDY_EVERY = DAY // 24
_TRACE_LIFETIME = 30 * DAY
# However old, these stay with their rows: a changed algorithm or library has nothing else to learn from.
_LABELS_KEPT = 1000
_RECENT_CHECKPOINTS = 4
_ROWS_A_PASS = 20_000


def spared(number: int, newest: int, recent: int) -> bool:
    """Keep the `recent` newest, then two to four for each doubling of age. What this drops once, it drops for good."""
    age = newest - number
    return age < recent or number % (1 << max(age.bit_length() - 2, 0)) == 0


def thin(service: Service, model_id: int) -> None:
    """Drop most of the older checkpoints and versions, and the parts that only they used."""
    with service.db.write() as connection:
        if found := _hold(connection, model_id):
            _thin(connection, found, service.now())


def tidy_due(service: Service) -> None:
    with service.db.read() as connection:
        due = models.untidy(connection, service.now() - _TIDY_EVERY)
    for model_id in due:
        tidy(service, model_id)


def tidy(service: Service, model_id: int) -> None:
    """Drop what arrived more than `retention.days` ago, as far as checkpoints stand in for it."""
    now = service.now()
    with service.db.write() as connection:
        if (found := _hold(connection, model_id)) is None:
            return
        horizon = now - parse_config(found.config).retention.days * DAY
        own_lanes = sql.find(connection, schema.lanes, model_id=model_id)
        bases = [_base(lanes.checkpoint_ages(connection, lane.id), horizon) for lane in own_lanes]
        through = min(found.examined, *(0 if base is None else base.position for base in bases))
        finished = True
        with under_lock(connection, model_id, now) as model:
            if through:
                finished, first_row = pruning.drop_log(
                    connection, model_id, through, horizon, _LABELS_KEPT, _ROWS_A_PASS
                )
                model.pulse.first_row = max(model.pulse.first_row, first_row)
                pruning.drop_batches(connection, model_id, model.pulse.first_row, horizon)
                if (place := pruning.place_of_row(connection, model_id, model.pulse.first_row)) is not None:
                    spans = widths(model.pulse.timestamped)
                    pruning.drop_rollups(connection, model_id, spans[:2], place // spans[2] * spans[2])
            model.pulse.first_record = max(
                model.pulse.first_record, pruning.drop_records(connection, model_id, horizon)
            )
            pruning.drop_versions(connection, model_id, horizon, model.version)
            pruning.drop_traces(connection, model_id, [lane.id for lane in own_lanes], now - _TRACE_LIFETIME)
        _thin(connection, found, now)
        if finished:
            sql.change(connection, schema.progress, {"tidied_at": now}, model_id=model_id)


def _hold(connection: Connection, model_id: int) -> Record | None:
    """Keep workers and people from committing to the model until this transaction ends."""
    sql.change(connection, schema.progress, {"model_id": model_id}, model_id=model_id)
    return models.by_id(connection, model_id)


def _base(checkpoints: list[Record], horizon: int) -> Record | None:
    """The newest checkpoint from before the horizon: where a rebuild starts once the log before it has gone."""
    return next((saved for saved in reversed(checkpoints) if saved.created_at < horizon), None)


def _thin(connection: Connection, found: Record, now: int) -> None:
    config: RetentionConfig = parse_config(found.config).retention
    period = config.days * DAY // 8
    for lane in sql.find(connection, schema.lanes, model_id=found.id):
        saved = lanes.checkpoint_ages(connection, lane.id)
        base = _base(saved, now - config.days * DAY)
        # One from each eighth of the retention period will be the base in its turn.
        milestones = {item.created_at // period: item.number for item in reversed(saved)}.values()
        keep = {
            *milestones,
            *(item.number for item in saved if spared(item.number, saved[-1].number, _RECENT_CHECKPOINTS)),
        }
        if base is not None:
            keep = {base.number, *(number for number in keep if number > base.number)}
        dropped = [item.number for item in saved if item.number not in keep]
        sql.remove_among(connection, schema.checkpoints, "number", dropped, lane_id=lane.id)
    dropped = [
        row.version
        for row in pruning.restorable_versions(connection, found.id)
        if not (row.kept or row.version == found.version or spared(row.version, found.last_version, config.versions))
    ]
    pruning.make_unrestorable(connection, found.id, dropped)
    snapshots.drop_unused(connection, found.id)

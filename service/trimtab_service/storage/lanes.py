"""Lanes, and what they have derived from the log: checkpoints, traces and held labels."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, func, select, update

from trimtab_service.storage import sql
from trimtab_service.storage.records import Checkpoint, Hold, Lane, StoredTrace
from trimtab_service.storage.schema import checkpoints, holds, lanes, traces

Losses = dict[int, float]
"""A lane's error on each of the newest labels, by their seq."""

_LONGEST_TRACE = 10_000
_NEWEST_BEFORE = (
    sql.selecting(checkpoints, Checkpoint)
    .where(checkpoints.c.lane_id == bindparam("lane"), checkpoints.c.position <= bindparam("position"))
    .order_by(checkpoints.c.number.desc())
    .limit(1)
)
_TRACES = sql.selecting(traces, StoredTrace).where(
    traces.c.lane_id == bindparam("lane"),
    traces.c.first_row.between(bindparam("earliest"), bindparam("high")),
    traces.c.last_row >= bindparam("low"),
)
_LOSSES = select(lanes.c.shadow).where(lanes.c.id == bindparam("lane"))


class CheckpointAge(NamedTuple):
    number: int
    position: int
    effort: int
    created_at: int


def of_model(connection: Connection, model: int) -> list[Lane]:
    return sql.find(connection, lanes, Lane, model_id=model)


def every(connection: Connection) -> list[Lane]:
    return sql.find(connection, lanes, Lane)


def add(connection: Connection, lane: Lane) -> int:
    """Returns the id that it was given."""
    row = {name: value for name, value in sql.as_row(lane).items() if name != "id"}
    return sql.add_with_id(connection, lanes, {**row, "shadow": []})


def save(connection: Connection, lane: Lane, losses: Losses | None = None) -> None:
    values = {name: value for name, value in sql.as_row(lane).items() if name not in ("id", "model_id")}
    sql.change(connection, lanes, values if losses is None else {**values, "shadow": list(losses.items())}, id=lane.id)


def remove(connection: Connection, lane: int) -> None:
    sql.remove(connection, lanes, id=lane)


def losses(connection: Connection, lane: int) -> Losses:
    return dict(connection.execute(_LOSSES, {"lane": lane}).scalar() or ())


def checkpoint_at(connection: Connection, lane: int, position: int) -> Checkpoint | None:
    """The newest checkpoint that has seen nothing after `position`."""
    return sql.read_one(connection, Checkpoint, _NEWEST_BEFORE, lane=lane, position=position)


def checkpoint_numbered(connection: Connection, lane: int, number: int) -> Checkpoint | None:
    return sql.find_one(connection, checkpoints, Checkpoint, lane_id=lane, number=number)


def checkpoint_ages(connection: Connection, lane: int) -> list[CheckpointAge]:
    light = select(*(checkpoints.c[name] for name in CheckpointAge._fields))
    return sql.read(
        connection, CheckpointAge, light.where(checkpoints.c.lane_id == lane).order_by(checkpoints.c.number)
    )


def add_checkpoint(connection: Connection, checkpoint: Checkpoint) -> None:
    sql.add_records(connection, checkpoints, [checkpoint])


def drop_checkpoints(connection: Connection, lane: int, numbers: Sequence[int]) -> None:
    """And the traces that only they needed: a replay makes again those of the rows after its checkpoint."""
    sql.remove_among(connection, checkpoints, "number", numbers, lane_id=lane)
    between = checkpoints.c.position >= traces.c.seq, checkpoints.c.position < traces.c.needed_until
    needed = exists().where(checkpoints.c.lane_id == lane, *between)
    connection.execute(delete(traces).where(traces.c.lane_id == lane, ~needed))


def rewind(connection: Connection, lane: int, position: int) -> None:
    """Forget what the lane derived after `position`."""
    connection.execute(delete(checkpoints).where(checkpoints.c.lane_id == lane, checkpoints.c.position > position))
    connection.execute(delete(traces).where(traces.c.lane_id == lane, traces.c.seq > position))
    connection.execute(delete(holds).where(holds.c.lane_id == lane, holds.c.held_seq > position))
    later = update(holds).where(holds.c.lane_id == lane, holds.c.released_seq > position)
    connection.execute(later.values(released_seq=None))


def traces_of_rows(connection: Connection, lane: int, low: int, high: int) -> list[StoredTrace]:
    return sql.read(connection, StoredTrace, _TRACES, lane=lane, earliest=low - _LONGEST_TRACE, low=low, high=high)


def save_traces(connection: Connection, new: Sequence[StoredTrace]) -> None:
    sql.add_records(connection, traces, new, replace=True)


def holds_of(connection: Connection, lane: int) -> list[Hold]:
    return sql.find(connection, holds, Hold, lane_id=lane)


def holds_among(connection: Connection, lane: int, seqs: Sequence[int]) -> list[Hold]:
    return sql.find_among(connection, holds, Hold, "label_seq", seqs, lane_id=lane)


def save_holds(connection: Connection, new: Sequence[Hold]) -> None:
    sql.add_records(connection, holds, new, replace=True)


def release(connection: Connection, lane: int, released: dict[int, int]) -> None:
    """`released` gives, for the seq of each label, where in the log it was released."""
    rows = [{"lane_id": lane, "label_seq": label, "released_seq": seq} for label, seq in released.items()]
    sql.change_each(connection, holds, ("lane_id", "label_seq"), rows)


def held_count(connection: Connection, lane: int, position: int) -> int:
    """How many labels were held when the lane stood at `position`."""
    unreleased = holds.c.released_seq.is_(None) | (holds.c.released_seq > position)
    held = holds.c.lane_id == lane, holds.c.held_seq <= position, holds.c.refusal.is_(None), unreleased
    return connection.execute(select(func.count()).where(*held)).scalar_one()

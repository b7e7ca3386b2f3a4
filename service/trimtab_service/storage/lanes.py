"""Queries over what a lane has derived from the log: checkpoints and held labels."""

from sqlalchemy import Connection, bindparam, delete, func, select, update

from trimtab_service.storage.schema import checkpoints, holds
from trimtab_service.storage.sql import Record

_NEWEST_BEFORE = (
    select(checkpoints)
    .where(checkpoints.c.lane_id == bindparam("lane"), checkpoints.c.position <= bindparam("position"))
    .order_by(checkpoints.c.number.desc())
    .limit(1)
)


def checkpoint_at(connection: Connection, lane: int, position: int) -> Record | None:
    """The newest checkpoint that has seen nothing after `position`."""
    return connection.execute(_NEWEST_BEFORE, {"lane": lane, "position": position}).first()


def checkpoint_ages(connection: Connection, lane: int) -> list[Record]:
    light = select(checkpoints.c.number, checkpoints.c.position, checkpoints.c.created_at)
    return list(connection.execute(light.where(checkpoints.c.lane_id == lane).order_by(checkpoints.c.number)))


def rewind(connection: Connection, lane: int, position: int) -> None:
    """Forget what the lane derived after `position`. Its traces are overwritten as it goes."""
    connection.execute(delete(checkpoints).where(checkpoints.c.lane_id == lane, checkpoints.c.position > position))
    connection.execute(delete(holds).where(holds.c.lane_id == lane, holds.c.label_seq > position))
    later = update(holds).where(holds.c.lane_id == lane, holds.c.released_seq > position)
    connection.execute(later.values(released_seq=None))


def held_count(connection: Connection, lane: int, position: int) -> int:
    """How many labels were held when the lane stood at `position`."""
    unreleased = holds.c.released_seq.is_(None) | (holds.c.released_seq > position)
    held = select(func.count()).where(holds.c.lane_id == lane, holds.c.label_seq <= position, unreleased)
    return connection.execute(held).scalar_one()

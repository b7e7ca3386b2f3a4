"""Queries over a model's log: blocks of rows, labels and revisions."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Select, Table, bindparam, func, select

from trimtab_service.storage.schema import blocks, holds, labels, revisions
from trimtab_service.storage.sql import Record

_OF_MODEL = blocks.c.model_id == bindparam("model")
_LIGHT = [column for column in blocks.c if column.name != "readings"]
_HOLDER = select(func.max(blocks.c.first_row)).where(_OF_MODEL, blocks.c.first_row <= bindparam("low")).correlate(None)


def _columns(readings: bool) -> Select[*tuple[Any, ...]]:
    return select(*(blocks.c if readings else _LIGHT)).where(_OF_MODEL)


@cache
def _by_row(readings: bool) -> Executable:
    span = blocks.c.first_row.between(func.coalesce(_HOLDER.scalar_subquery(), 0), bindparam("high"))
    return _columns(readings).where(span).order_by(blocks.c.first_row)


@cache
def _by_place(readings: bool) -> Executable:
    ends = blocks.c.last_place.between(bindparam("low"), bindparam("reach"))
    return _columns(readings).where(ends, blocks.c.first_place <= bindparam("high"))


@cache
def _by_seq(table: Table, light: bool = False) -> Executable:
    return (
        select(*(_LIGHT if light else table.c))
        .where(
            table.c.model_id == bindparam("model"), table.c.seq > bindparam("after"), table.c.seq <= bindparam("until")
        )
        .order_by(table.c.seq)
        .limit(bindparam("limit"))
    )


def blocks_by_row(connection: Connection, model: int, low: int, high: int, readings: bool = False) -> list[Record]:
    found = connection.execute(_by_row(readings), {"model": model, "low": low, "high": high})
    return [block for block in found if block.last_row >= low]


def blocks_by_place(
    connection: Connection, model: int, low: int, high: int, longest: int, readings: bool = False
) -> Sequence[Record]:
    """`longest` is the widest span of any block. It lets the index stop early."""
    bounds = {"model": model, "low": low, "high": high, "reach": high + longest}
    return connection.execute(_by_place(readings), bounds).all()


def count_blocks(connection: Connection, model: int, low: int, high: int, longest: int, most: int) -> tuple[int, int]:
    """How many blocks touch a span of places, counting no further than `most`, and how many rows those hold."""
    touching = blocks.c.last_place.between(low, high + longest), blocks.c.first_place <= high
    sizes = select((blocks.c.last_row - blocks.c.first_row + 1).label("size")).where(blocks.c.model_id == model)
    some = sizes.where(*touching).limit(most).subquery()
    count, rows = connection.execute(select(func.count(), func.sum(some.c.size))).one()
    return count, int(rows or 0)


def block_bounds(connection: Connection, model: int, low: int, high: int, longest: int) -> Record:
    """The first row, last row and first seq of the blocks that touch a span of places."""
    figures = select(func.min(blocks.c.first_row), func.max(blocks.c.last_row), func.min(blocks.c.seq))
    touching = blocks.c.last_place.between(low, high + longest), blocks.c.first_place <= high
    return connection.execute(figures.where(blocks.c.model_id == model, *touching)).one()


def entries(
    connection: Connection,
    table: Table,
    model: int,
    after: int,
    until: int,
    limit: int = 2**31 - 1,
    light: bool = False,
) -> Sequence[Record]:
    """A table's part of the log, in order. `light` leaves out the blocks' readings."""
    return connection.execute(
        _by_seq(table, light), {"model": model, "after": after, "until": until, "limit": limit}
    ).all()


_LABELS_BY_PLACE = select(labels).where(
    labels.c.model_id == bindparam("model"),
    labels.c.outcome == bindparam("outcome"),
    labels.c.place.between(bindparam("low"), bindparam("high")),
)
_NEWEST_SCORED = (
    select(labels.c.value, labels.c.issued)
    .where(labels.c.model_id == bindparam("model"), labels.c.seq <= bindparam("until"), labels.c.issued.is_not(None))
    .order_by(labels.c.seq.desc())
    .limit(bindparam("limit"))
)


def labels_by_place(connection: Connection, model: int, outcome: str, low: int, high: int) -> Sequence[Record]:
    return connection.execute(_LABELS_BY_PLACE, {"model": model, "outcome": outcome, "low": low, "high": high}).all()


def newest_scored(connection: Connection, model: int, until: int, limit: int) -> Sequence[Record]:
    return connection.execute(_NEWEST_SCORED, {"model": model, "until": until, "limit": limit}).all()


def last_matched_label(connection: Connection, model: int) -> Record | None:
    matched = select(labels).where(labels.c.model_id == model, labels.c.outcome == "matched")
    return connection.execute(matched.order_by(labels.c.place.desc()).limit(1)).first()


def label_page(
    connection: Connection,
    model: int,
    after: int,
    limit: int,
    *,
    newest_first: bool = False,
    span: tuple[int, int] | None = None,
    held_in: int | None = None,
) -> Sequence[Record]:
    statement = select(labels).where(labels.c.model_id == model, labels.c.id > after)
    if span:
        statement = statement.where(labels.c.place.between(*span))
    if held_in is not None:
        held = select(holds.c.label_seq).where(holds.c.lane_id == held_in, holds.c.released_seq.is_(None))
        statement = statement.where(labels.c.seq.in_(held))
    return connection.execute(
        statement.order_by(labels.c.id.desc() if newest_first else labels.c.id).limit(limit)
    ).all()


def last_revision(connection: Connection, model: int, reason: str) -> int:
    newest = select(func.max(revisions.c.seq)).where(revisions.c.model_id == model, revisions.c.reason == reason)
    return connection.execute(newest).scalar() or 0

"""The deletes behind retention."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select, update

from trimtab_service.storage import sql
from trimtab_service.storage.schema import batches, blocks, labels, lanes, records, revisions, rollups, traces, versions
from trimtab_service.storage.sql import Record


def _labelled_blocks(connection: Connection, model: int, through_row: int) -> set[int]:
    """The first rows of the blocks, up to a row, that some label needs."""
    last_place = select(func.max(blocks.c.last_place)).where(
        blocks.c.model_id == model, blocks.c.first_row <= through_row
    )
    needing = labels.c.model_id == model, labels.c.first_place <= last_place.scalar_subquery()
    return {
        first for firsts in connection.execute(select(labels.c.blocks).where(*needing)).scalars() for first in firsts
    }


def drop_log(connection: Connection, model: int, through: int, horizon: int, spare: int, most: int) -> tuple[bool, int]:
    """Drop the log up to `through`, but for the `spare` newest labels and the blocks that labels still need.

    Returns whether that is done, and the first row from which all rows are still there.
    """
    matched = select(labels.c.seq).where(labels.c.model_id == model, labels.c.outcome == "matched")
    oldest_spared = connection.execute(matched.order_by(labels.c.seq.desc()).offset(spare - 1).limit(1)).scalar() or 0
    old = select(labels.c.id).where(
        labels.c.model_id == model,
        labels.c.seq <= through,
        labels.c.arrived_at < horizon,
        (labels.c.seq < oldest_spared) | labels.c.outcome.not_in(("matched", "waiting")),
    )
    ids = connection.execute(old.limit(most)).scalars().all()
    sql.remove_among(connection, labels, "id", ids, model_id=model)
    connection.execute(delete(revisions).where(revisions.c.model_id == model, revisions.c.seq <= through))

    before = select(blocks.c.first_row, blocks.c.last_row).where(blocks.c.model_id == model, blocks.c.seq <= through)
    candidates = connection.execute(before.order_by(blocks.c.seq)).all()
    needed = _labelled_blocks(connection, model, candidates[-1].first_row) if candidates else set()
    dropped = [block for block in candidates if block.first_row not in needed][:most]
    firsts = [block.first_row for block in dropped]
    sql.remove_among(connection, blocks, "first_row", firsts, model_id=model)
    for lane in sql.find(connection, lanes, model_id=model):
        sql.remove_among(connection, traces, "first_row", firsts, lane_id=lane.id)
    return max(len(ids), len(dropped)) < most, dropped[-1].last_row + 1 if dropped else 0


def place_of_row(connection: Connection, model: int, row: int) -> int | None:
    """The earliest place of any row from this one on."""
    later = select(func.min(blocks.c.first_place)).where(blocks.c.model_id == model, blocks.c.first_row >= row)
    return connection.execute(later).scalar()


def drop_batches(connection: Connection, model: int, first_row: int, horizon: int) -> None:
    gone = (batches.c.first_row < first_row) | (batches.c.row_count == 0)
    connection.execute(delete(batches).where(batches.c.model_id == model, batches.c.arrived_at < horizon, gone))


def drop_rollups(connection: Connection, model: int, widths: Sequence[int], before: int) -> None:
    connection.execute(
        delete(rollups).where(rollups.c.model_id == model, rollups.c.width.in_(widths), rollups.c.start < before)
    )


def drop_records(connection: Connection, model: int, horizon: int) -> int:
    """The audit log is never dropped. Returns the number of the last record that was."""
    first_kept = select(records.c.seq).where(records.c.model_id == model, records.c.created_at >= horizon)
    end = connection.execute(first_kept.order_by(records.c.seq).limit(1)).scalar() or 2**62
    old = records.c.model_id == model, records.c.seq < end, records.c.stream != "audit"
    last = connection.execute(select(func.max(records.c.seq)).where(*old)).scalar() or 0
    connection.execute(delete(records).where(*old))
    return last


def drop_versions(connection: Connection, model: int, horizon: int, serving: int) -> None:
    old = versions.c.model_id == model, versions.c.created_at < horizon, versions.c.version != serving
    connection.execute(delete(versions).where(*old))


def drop_traces(connection: Connection, model: int, lane_ids: Sequence[int], before: int) -> None:
    """Traces of old rows without a label. Should one still come, the rows are predicted again."""
    first_kept = select(blocks.c.first_row).where(blocks.c.model_id == model, blocks.c.arrived_at >= before)
    end = connection.execute(first_kept.order_by(blocks.c.first_row).limit(1)).scalar()
    for lane in lane_ids:
        old = select(traces.c.first_row).where(
            traces.c.lane_id == lane, traces.c.first_row < (2**62 if end is None else end)
        )
        if firsts := connection.execute(old).scalars().all():
            needed = _labelled_blocks(connection, model, max(firsts))
            sql.remove_among(
                connection, traces, "first_row", [row for row in firsts if row not in needed], lane_id=lane
            )


def restorable_versions(connection: Connection, model: int) -> Sequence[Record]:
    light = select(versions.c.version, versions.c.kept)
    return connection.execute(light.where(versions.c.model_id == model, versions.c.restorable.is_(True))).all()


def make_unrestorable(connection: Connection, model: int, numbers: Sequence[int]) -> None:
    for piece in sql.chunks(numbers):
        chosen = update(versions).where(versions.c.model_id == model, versions.c.version.in_(piece))
        connection.execute(chosen.values(restorable=False, snapshot=None))

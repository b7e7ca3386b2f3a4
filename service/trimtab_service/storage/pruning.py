"""The deletes behind retention."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from sqlalchemy import Connection, delete, exists, func, select

from trimtab.labels.outcomes import DISCARDED, MATCHED, WAITING
from trimtab_service.storage import sql
from trimtab_service.storage.records import FeedResult
from trimtab_service.storage.rows import readings
from trimtab_service.storage.rows.segments import Extent
from trimtab_service.storage.schema import (
    batches,
    lab_results,
    labels,
    models,
    records,
    revisions,
    rollups,
    segments,
)
from trimtab_service.storage.schema import readings as feed_rows


def last_archivable(connection: Connection, model: int, spare: int) -> int:
    """The place in the log just before the `spare` newest matched labels."""
    matched = select(labels.c.seq).where(labels.c.model_id == model, labels.c.outcome == MATCHED)
    return (connection.execute(matched.order_by(labels.c.seq.desc()).offset(spare - 1).limit(1)).scalar() or 1) - 1


def unneeded_blocks(
    connection: Connection, model: int, through: int, sealed_rows: int, archived_through: int, lags: int
) -> list[Extent]:
    """The sealed segments up to `through` in the log, but for those with the rows or lags of a label still in use."""
    old = select(*(segments.c[name] for name in Extent._fields)).where(
        segments.c.model_id == model, segments.c.seq <= through, segments.c.last_row < sealed_rows
    )
    if not (candidates := sql.read(connection, Extent, old.order_by(segments.c.first_row))):
        return []
    in_use = select(labels.c.rows).where(labels.c.model_id == model, labels.c.seq > archived_through)
    reach = connection.execute(
        select(func.max(segments.c.last_place)).where(
            segments.c.model_id == model, segments.c.first_row <= candidates[-1].last_row + lags
        )
    ).scalar()
    found = connection.execute(in_use.where(labels.c.first_place <= reach)).scalars()
    needed = sorted(row for rows in found for row in rows)
    return [e for e in candidates if bisect_left(needed, e.first_row) == bisect_right(needed, e.last_row + lags)]


def anonymous_labels(connection: Connection, model: int, through: int, low: int, high: int) -> list[tuple[int, int]]:
    """The place and id of those between two places that name no sample, and that nobody revised or reviewed."""
    found = select(labels.c.place, labels.c.id).where(
        labels.c.model_id == model,
        labels.c.seq <= through,
        labels.c.place.between(low, high),
        labels.c.sample_id.is_(None),
        labels.c.revisions == 0,
        labels.c.trusted.is_(False),
        labels.c.outcome.not_in((WAITING, DISCARDED)),
    )
    return [(place, label) for place, label in connection.execute(found)]


def drop_labels(connection: Connection, model: int, ids: Sequence[int]) -> None:
    sql.remove_among(connection, labels, "id", ids, model_id=model)


def drop_revisions(connection: Connection, model: int, through: int, *, but: str) -> None:
    old = revisions.c.model_id == model, revisions.c.seq <= through, revisions.c.reason != but
    connection.execute(delete(revisions).where(*old))


def drop_readings(connection: Connection, feed: int, horizon: int, before_row: int) -> list[Extent]:
    """Drop a feed's old segments that none of its models, deleted ones included, has blocks for. Returns them."""
    overlapping = segments.c.first_row <= feed_rows.c.last_row, segments.c.last_row >= feed_rows.c.first_row
    used = exists().where(models.c.feed_id == feed, segments.c.model_id == models.c.id, *overlapping)
    old = select(*(feed_rows.c[name] for name in Extent._fields)).where(
        feed_rows.c.feed_id == feed, feed_rows.c.arrived_at < horizon, feed_rows.c.last_row < before_row, ~used
    )
    dropped = sql.read(connection, Extent, old)
    readings.SEGMENTS.drop(connection, feed, dropped)
    return dropped


def place_of_row(connection: Connection, model: int, row: int) -> int | None:
    """The earliest place of any row from this one on."""
    later = select(func.min(segments.c.first_place)).where(segments.c.model_id == model, segments.c.first_row >= row)
    return connection.execute(later).scalar()


def drop_batches(connection: Connection, feed: int, first_row: int, horizon: int) -> None:
    """A feed's old batches, as far as their rows have gone."""
    gone = (batches.c.first_row < first_row) | (batches.c.row_count == 0)
    connection.execute(delete(batches).where(batches.c.feed_id == feed, batches.c.arrived_at < horizon, gone))


def results_since(connection: Connection, feed: int, row: int, horizon: int, through: int) -> list[FeedResult]:
    """A feed's old lab results up to a number, from when it had come to a row."""
    old = sql.selecting(lab_results, FeedResult).where(
        lab_results.c.feed_id == feed,
        lab_results.c.rows_before >= row,
        lab_results.c.arrived_at < horizon,
        lab_results.c.number <= through,
    )
    return sql.read(connection, FeedResult, old)


def drop_results(connection: Connection, feed: int, numbers: Sequence[int]) -> None:
    sql.remove_among(connection, lab_results, "number", numbers, feed_id=feed)


def drop_results_through(connection: Connection, feed: int, number: int) -> None:
    connection.execute(delete(lab_results).where(lab_results.c.feed_id == feed, lab_results.c.number <= number))


def drop_rollups(connection: Connection, model: int, series: str, widths: Sequence[int], before: int) -> None:
    chosen = rollups.c.model_id == model, rollups.c.series == series, rollups.c.width.in_(widths)
    connection.execute(delete(rollups).where(*chosen, rollups.c.start < before))


def drop_records(connection: Connection, model: int, horizon: int) -> int:
    """The audit log is never dropped. Returns the number of the last record that was."""
    first_kept = select(records.c.seq).where(records.c.model_id == model, records.c.created_at >= horizon)
    end = connection.execute(first_kept.order_by(records.c.seq).limit(1)).scalar() or sql.FAR
    old = records.c.model_id == model, records.c.seq < end, records.c.stream != "audit"
    last = connection.execute(select(func.max(records.c.seq)).where(*old)).scalar() or 0
    connection.execute(delete(records).where(*old))
    return last

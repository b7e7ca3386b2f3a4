"""Storing and finding the blocks of a model's log."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, bindparam, select

from trimtab.base.arrays import Ints
from trimtab.base.rows import Predictions, Rows
from trimtab_service.storage import schema, sql
from trimtab_service.storage.records import Feed, Model
from trimtab_service.storage.rows import codec, readings
from trimtab_service.storage.rows.segments import Segments, groups, is_time_to_seal
from trimtab_service.storage.rows.stretch import Stretch, joined

SEGMENTS = Segments(schema.segments, "model_id")
_column = schema.segments.c
_LATER = SEGMENTS.owned, _column.seq > bindparam("after")
_NEXT_ROW = select(_column.first_row).where(*_LATER).order_by(_column.seq).limit(1).correlate(None).scalar_subquery()
_IN_LOG = (
    select(_column.data)
    .where(SEGMENTS.owned, _column.first_row.between(_NEXT_ROW, _NEXT_ROW + bindparam("rows")))
    .where(_column.first_seq <= bindparam("until"))
    .order_by(_column.first_row)
)


def append(connection: Connection, new: Sequence[tuple[Model, Sequence[Stretch]]], now: int) -> None:
    """Store the blocks that some models have just logged, and that their stats already count."""
    unsealed = []
    for model, blocks in new:
        stats = model.stats
        if not is_time_to_seal(stats, now):
            stats.open_since = stats.open_since or now
            unsealed.append(_segment(model.id, blocks, sealed=False))
            continue
        if stats.open_from < blocks[0].first:
            blocks = [*by_row(connection, model.id, stats.open_from, blocks[0].first), *blocks]
            SEGMENTS.drop_from(connection, model.id, stats.open_from)
        add_sealed(connection, model.id, blocks)
        stats.open_from, stats.open_since = stats.rows, None
    sql.add(connection, schema.segments, unsealed)


def add_sealed(connection: Connection, model_id: int, blocks: Sequence[Stretch]) -> None:
    together = groups([len(block) for block in blocks], [block.arrived_at for block in blocks])
    sql.add(connection, schema.segments, [_segment(model_id, blocks[group], sealed=True) for group in together])


def amend(connection: Connection, model_id: int, places: Ints, change: Callable[[Stretch], Stretch]) -> None:
    """Change how the stretches near some ascending places were screened."""

    def changed(data: bytes) -> bytes:
        return codec.encode([change(stretch).as_item() for stretch in _decoded([data])], codec.is_sealed(data))

    SEGMENTS.rewrite(connection, model_id, places, changed)


def by_row(connection: Connection, model_id: int, low: int, high: int) -> list[Stretch]:
    """The stretches that hold any of some rows, in order."""
    found = _decoded(SEGMENTS.by_row(connection, model_id, low, high))
    return joined(stretch for stretch in found if stretch.first <= high and stretch.end > low)


def by_place(connection: Connection, model_id: int, low: int, high: int) -> list[Stretch]:
    """The stretches that touch a span of places, in the order of their rows."""
    found = (
        (stretch, stretch.predictions.places)
        for stretch in _decoded(SEGMENTS.by_place(connection, model_id, low, high))
    )
    return joined(stretch for stretch, places in found if places.item(0) <= high and places.item(-1) >= low)


def in_log(connection: Connection, model_id: int, after: int, until: int, rows: int) -> list[Stretch]:
    """The first blocks between two places in the log: about `rows` rows of them, and none only if none is left."""
    found = connection.execute(_IN_LOG, {"owner": model_id, "after": after, "until": until, "rows": rows}).scalars()
    within = []
    for stretch in _decoded(found):
        start, stop = stretch.seqs.searchsorted([after, until], "right").tolist()
        if start < stop:
            within.append(stretch.of_blocks(start, stop))
    return joined(within)


def first_seq_within(connection: Connection, model_id: int, low: int, high: int) -> int | None:
    """The place in the log of the first block with a row in a span of places."""
    for extent in sorted(SEGMENTS.extents(connection, model_id, low, high)):
        for stretch in by_row(connection, model_id, extent.first_row, extent.last_row):
            start, stop = stretch.predictions.places.searchsorted([low, high + 1]).tolist()
            if start < stop:
                return stretch.seqs.item(stretch.block_of(stretch.first + start))
    return None


def issued(connection: Connection, model_id: int, low: int, high: int) -> list[tuple[Predictions, int]]:
    """The predictions for some rows, each with the version that made it."""
    return [
        (stretch.predictions.between(max(low - stretch.first, 0), high + 1 - stretch.first), stretch.version)
        for stretch in by_row(connection, model_id, low, high)
    ]


def rows_of(connection: Connection, feed: Feed, stretches: Sequence[Stretch]) -> list[Rows]:
    """The rows of some stretches that are in order, as their model took them."""
    if not stretches:
        return []
    pieces = readings.by_row(connection, feed.id, stretches[0].first, stretches[-1].end - 1)
    start, rows = 0, []
    for stretch in stretches:
        while pieces[start].first + len(pieces[start].values) <= stretch.first:
            start += 1
        holders = pieces[start : start + len(stretch)]
        rows.append(stretch.rows(readings.table_of(holders, feed.stats.tags, stretch.first, len(stretch))))
    return rows


def _segment(model_id: int, blocks: Sequence[Stretch], sealed: bool) -> dict[str, int | bytes]:
    stretches = joined(blocks) if len(blocks) > 1 else blocks
    places = [stretch.predictions.places for stretch in stretches]
    return {
        "model_id": model_id,
        "first_row": blocks[0].first,
        "last_row": blocks[-1].end - 1,
        "first_place": min(own.item(0) for own in places),
        "last_place": max(own.item(-1) for own in places),
        "arrived_at": blocks[-1].arrived_at,
        "first_seq": blocks[0].seqs.item(0),
        "seq": blocks[-1].seq,
        "data": codec.encode([stretch.as_item() for stretch in stretches], sealed),
    }


def _decoded(segments: Iterable[bytes]) -> list[Stretch]:
    return [Stretch.from_item(item) for data in segments for item in codec.decode(data)]

"""A feed's rows, with every tag that came, before any model has screened them."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from sqlalchemy import Connection

from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import Table
from trimtab_service.storage import schema, sql
from trimtab_service.storage.records import Feed
from trimtab_service.storage.rows import codec
from trimtab_service.storage.rows.segments import SEALED_ROWS, Segments, groups, is_time_to_seal

SEGMENTS = Segments(schema.readings, "feed_id")


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive rows. A feed's tags only ever grow at the end, so the width tells which they were."""

    first: int
    times: Ints | None
    values: Floats
    arrived_at: int

    @property
    def places(self) -> Ints:
        return np.arange(self.first, self.first + len(self.values)) if self.times is None else self.times


def append(connection: Connection, feed: Feed, table: Table, now: int) -> None:
    """Store the feed's next rows, which are in time order."""
    stats, first = feed.stats, feed.stats.rows
    pieces = [
        Piece(first + start, part.times, part.values, now)
        for start in range(0, len(table), SEALED_ROWS)
        for part in [table.take(slice(start, start + SEALED_ROWS))]
    ]
    stats.add_rows(len(table), pieces[0].places.item(0), pieces[-1].places.item(-1))
    if not is_time_to_seal(stats, now):
        stats.open_since = stats.open_since or now
        sql.add(connection, schema.readings, [_segment(feed.id, pieces, sealed=False)])
        return
    if stats.open_from < first:
        pieces = [*_decoded(SEGMENTS.by_row(connection, feed.id, stats.open_from, first)), *pieces]
        SEGMENTS.drop_from(connection, feed.id, stats.open_from)
    add_sealed(connection, feed.id, pieces)
    stats.open_from, stats.open_since = stats.rows, None


def add_sealed(connection: Connection, feed_id: int, pieces: Sequence[Piece]) -> None:
    for group in groups([len(piece.values) for piece in pieces], [piece.arrived_at for piece in pieces]):
        alike = groupby(pieces[group], key=lambda piece: piece.values.shape[1])
        sql.add(connection, schema.readings, [_segment(feed_id, [_joined(list(same)) for _, same in alike], True)])


def by_row(connection: Connection, feed_id: int, low: int, high: int) -> list[Piece]:
    """The pieces that hold some rows, perhaps with others."""
    return _decoded(SEGMENTS.by_row(connection, feed_id, low, high))


def table_of(pieces: Sequence[Piece], tags: Sequence[str], first: int, count: int) -> Table:
    """Consecutive rows from some pieces, which must hold them."""
    values, times = np.full((count, len(tags)), np.nan), None
    for piece in pieces:
        start, stop = max(first, piece.first), min(first + count, piece.first + len(piece.values))
        if start < stop:
            theirs, width = slice(start - piece.first, stop - piece.first), min(piece.values.shape[1], len(tags))
            values[start - first : stop - first, :width] = piece.values[theirs, :width]
            if piece.times is not None:
                times = np.empty(count, np.int64) if times is None else times
                times[start - first : stop - first] = piece.times[theirs]
    return Table(tuple(tags), values, times)


def between(connection: Connection, feed: Feed, first: int, end: int) -> Table:
    """The rows numbered from `first` up to `end`, which retention must not have reached."""
    return table_of(by_row(connection, feed.id, first, end - 1), feed.stats.tags, first, end - first)


def of_rows(connection: Connection, feed: Feed, rows: Sequence[int]) -> Floats:
    """The readings of some ascending rows, however far apart. NaN for those that retention has dropped."""
    values, at = np.full((len(rows), len(feed.stats.tags)), np.nan), 0
    while at < len(rows):
        stop = bisect_left(rows, rows[at] + SEALED_ROWS)
        for piece in by_row(connection, feed.id, rows[at], rows[stop - 1]):
            low, high = bisect_left(rows, piece.first), bisect_left(rows, piece.first + len(piece.values))
            values[low:high, : piece.values.shape[1]] = piece.values[[row - piece.first for row in rows[low:high]]]
            stop = max(stop, high)
        at = stop
    return values


def row_at(connection: Connection, feed: Feed, time: int) -> int | None:
    """The number of the latest row up to a time."""
    extents = SEGMENTS.extents(connection, feed.id, time, time) or SEGMENTS.around(connection, feed.id, time, 1)
    found = [
        (piece.places.item(stop - 1), piece.first + stop - 1)
        for extent in extents
        for piece in by_row(connection, feed.id, extent.first_row, extent.last_row)
        if (stop := int(piece.places.searchsorted(time, "right")))
    ]
    return max(found)[1] if found else None


def at_times(connection: Connection, feed: Feed, wanted: Ints) -> Table:
    """Those rows that exist at some ascending times."""
    tags = tuple(feed.stats.tags)
    times, values = [np.empty(0, np.int64)], [np.empty((0, len(tags)))]
    extents = SEGMENTS.extents(connection, feed.id, wanted.item(0), wanted.item(-1)) if len(wanted) else []
    touched = [e for e in extents if wanted.searchsorted(e.first_place) < wanted.searchsorted(e.last_place, "right")]
    for extent in touched:
        for piece in by_row(connection, feed.id, extent.first_row, extent.last_row):
            hits = wanted.take(wanted.searchsorted(piece.places), mode="clip") == piece.places
            times.append(piece.places[hits])
            values.append(table_of([piece], tags, piece.first, len(hits)).values[hits])
    order = (joined := np.concatenate(times)).argsort()
    return Table(tags, np.concatenate(values)[order], joined[order])


def _joined(pieces: Sequence[Piece]) -> Piece:
    times = None if pieces[0].times is None else np.concatenate([piece.places for piece in pieces])
    return Piece(pieces[0].first, times, np.concatenate([piece.values for piece in pieces]), pieces[-1].arrived_at)


def _segment(feed_id: int, pieces: Sequence[Piece], sealed: bool) -> dict[str, int | bytes]:
    return {
        "feed_id": feed_id,
        "first_row": pieces[0].first,
        "last_row": pieces[-1].first + len(pieces[-1].values) - 1,
        "first_place": min(int(piece.places.min()) for piece in pieces),
        "last_place": max(int(piece.places.max()) for piece in pieces),
        "arrived_at": pieces[-1].arrived_at,
        "data": codec.encode([sql.as_row(piece) for piece in pieces], sealed),
    }


def _decoded(segments: Iterable[bytes]) -> list[Piece]:
    return [Piece(**item) for data in segments for item in codec.decode(data)]

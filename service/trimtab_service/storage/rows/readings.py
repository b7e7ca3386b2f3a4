"""A feed's rows, with every tag that came, before any model has screened them."""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

import numpy as np
from cachetools import LRUCache, cached
from sqlalchemy import Connection

from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import HELD, Ages, Table
from trimtab.feed.late import no_rows, overlaid
from trimtab_service.storage import schema, sql
from trimtab_service.storage.records import Feed
from trimtab_service.storage.rows import codec
from trimtab_service.storage.rows.segments import SEALED_ROWS, Segments, groups, is_time_to_seal

SEGMENTS = Segments(schema.readings, "feed_id")
_CACHED_BYTES = 16 * 2**20


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive rows. A feed's tags only ever grow at the end, so the width tells which they were."""

    first: int
    times: Ints | None
    values: Floats
    arrived_at: int
    ages: Ages | None = None
    silences: Ints | None = None

    @property
    def places(self) -> Ints:
        return np.arange(self.first, self.first + len(self.values)) if self.times is None else self.times

    @classmethod
    def of(cls, first: int, table: Table, arrived_at: int) -> "Piece":
        """Ages and silences are kept only where they say something, which for most polled feeds is nowhere."""
        is_plain = table.ages is None or np.array_equal(table.ages, replace(table, ages=None).cell_ages)
        silences = table.silences if table.silences is not None and table.silences.any() else None
        return cls(first, table.times, table.values, arrived_at, None if is_plain else table.ages, silences)


def append(connection: Connection, feed: Feed, table: Table, now: int) -> None:
    """Store the feed's next rows, which are in time order."""
    stats, first = feed.stats, feed.stats.rows
    pieces = [
        Piece.of(first + start, table.take(slice(start, start + SEALED_ROWS)), now)
        for start in range(0, len(table), SEALED_ROWS)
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
    ages = np.full(values.shape, HELD, np.uint16) if any(piece.ages is not None for piece in pieces) else None
    silences = np.zeros(count, np.int64) if any(piece.silences is not None for piece in pieces) else None
    for piece in pieces:
        start, stop = max(first, piece.first), min(first + count, piece.first + len(piece.values))
        if start < stop:
            theirs, width = slice(start - piece.first, stop - piece.first), min(piece.values.shape[1], len(tags))
            ours, cells = slice(start - first, stop - first), piece.values[theirs, :width]
            values[ours, :width] = cells
            if piece.times is not None:
                times = np.empty(count, np.int64) if times is None else times
                times[ours] = piece.times[theirs]
            if ages is not None:
                ages[ours, :width] = Table((), cells).cell_ages if piece.ages is None else piece.ages[theirs, :width]
            if silences is not None and piece.silences is not None:
                silences[ours] = piece.silences[theirs]
    return Table(tuple(tags), values, times, ages=ages, silences=silences)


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


def in_spans(connection: Connection, feed: Feed, starts: Ints, ends: Ints) -> Table:
    """Those rows that lie in some ascending spans of time, in time order."""
    pieces, count = [], 0
    for piece in _decoded(data for _, data in SEGMENTS.touching(connection, feed.id, starts, ends)):
        inside = ends.searchsorted(piece.places) < starts.searchsorted(piece.places, "right")
        rows = _as_table(piece, feed.stats.tags).take(np.flatnonzero(inside))
        pieces.append(Piece(count, rows.times, rows.values, piece.arrived_at, rows.ages, rows.silences))
        count += len(rows)
    table = table_of(pieces, feed.stats.tags, 0, count)
    return no_rows(table.tags) if table.times is None else table.take(table.times.argsort())


def amend(connection: Connection, feed: Feed, rows: Table) -> None:
    """Put rows with all the feed's tags in place of those of the same times."""
    times = rows.times
    assert times is not None

    def changed(data: bytes) -> bytes:
        pieces = [
            Piece.of(piece.first, overlaid(_as_table(piece, rows.tags), rows), piece.arrived_at)
            if np.isin(piece.places, times).any()
            else piece
            for piece in _decoded([data])
        ]
        return _encoded(pieces, codec.is_sealed(data))

    SEGMENTS.rewrite(connection, feed.id, times, changed)


def _as_table(piece: Piece, tags: Sequence[str]) -> Table:
    return table_of([piece], tags, piece.first, len(piece.values))


def _joined(pieces: Sequence[Piece]) -> Piece:
    first, count = pieces[0].first, sum(len(piece.values) for piece in pieces)
    return Piece.of(first, table_of(pieces, [""] * pieces[0].values.shape[1], first, count), pieces[-1].arrived_at)


def _segment(feed_id: int, pieces: Sequence[Piece], sealed: bool) -> dict[str, int | bytes]:
    return {
        "feed_id": feed_id,
        "first_row": pieces[0].first,
        "last_row": pieces[-1].first + len(pieces[-1].values) - 1,
        "first_place": min(int(piece.places.min()) for piece in pieces),
        "last_place": max(int(piece.places.max()) for piece in pieces),
        "arrived_at": pieces[-1].arrived_at,
        "data": _encoded(pieces, sealed),
    }


def _encoded(pieces: Sequence[Piece], sealed: bool) -> bytes:
    items = (sql.as_row(piece).items() for piece in pieces)
    return codec.encode(
        [{name: part for name, part in item if part is not None or name == "times"} for item in items], sealed
    )


def _decoded(segments: Iterable[bytes]) -> list[Piece]:
    return list(chain.from_iterable(_sealed_pieces(x) if codec.is_sealed(x) else _pieces(x) for x in segments))


def _pieces(data: bytes) -> list[Piece]:
    return [Piece(**item) for item in codec.decode(data)]


def _size(pieces: list[Piece]) -> int:
    return 2 * sum(piece.values.nbytes for piece in pieces)


@cached(LRUCache(_CACHED_BYTES, _size), lock=threading.Lock())
def _sealed_pieces(data: bytes) -> list[Piece]:
    """Each new label's baselines need the rows of the dozen before it, and a feed's models all read the same rows."""
    return _pieces(data)

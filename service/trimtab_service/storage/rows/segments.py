"""What a feed's readings and a model's blocks share: how their segments are found, and when they are sealed."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam, delete, func, select

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND
from trimtab_service.storage import sql
from trimtab_service.storage.stats import RowStats

SEALED_ROWS = 512
# Retention drops whole segments, so one holds no more than a day's arrivals.
SEALED_WITHIN = 86_400 * SECOND


class Extent(NamedTuple):
    first_row: int
    last_row: int
    first_place: int
    last_place: int
    arrived_at: int


def is_time_to_seal(stats: RowStats, now: int) -> bool:
    is_old = stats.open_since is not None and now - stats.open_since >= SEALED_WITHIN
    return is_old or stats.rows - stats.open_from >= SEALED_ROWS


def groups(sizes: Sequence[int], arrivals: Sequence[int]) -> Iterator[slice]:
    """Which of some consecutive pieces go into one segment."""
    start = count = 0
    for index, size in enumerate(sizes):
        if index > start and (count >= SEALED_ROWS or arrivals[index] - arrivals[start] >= SEALED_WITHIN):
            yield slice(start, index)
            start, count = index, 0
        count += size
    if sizes:
        yield slice(start, len(sizes))


class Segments:
    def __init__(self, table: Table, owner: str) -> None:
        self.table, self._owner = table, owner
        column = table.c
        self.owned = owned = column[owner] == bindparam("owner")
        holder = select(func.max(column.first_row)).where(owned, column.first_row <= bindparam("low")).correlate(None)
        rows = column.first_row.between(func.coalesce(holder.scalar_subquery(), 0), bindparam("high"))
        touching = owned, column.last_place >= bindparam("low"), column.first_place <= bindparam("high")
        extents = select(*(column[name] for name in Extent._fields))
        self._by_row = (
            select(column.data).where(owned, rows, column.last_row >= bindparam("low")).order_by(column.first_row)
        )
        self._by_place = select(column.first_row, column.data).where(*touching)
        among = column.first_row.in_(bindparam("firsts", expanding=True))
        self._among = select(column.first_row, column.data).where(owned, among).order_by(column.first_row)
        self._extents = extents.where(*touching).limit(bindparam("limit"))
        earlier = extents.where(owned, column.last_place < bindparam("place")).order_by(column.last_place.desc())
        later = extents.where(owned, column.last_place > bindparam("place")).order_by(column.last_place)
        self._before, self._after = earlier.limit(bindparam("limit")), later.limit(bindparam("limit"))
        self._arrived = extents.where(owned, column.arrived_at < bindparam("horizon")).order_by(column.first_row)
        self._drop_from = delete(table).where(owned, column.first_row >= bindparam("low"))

    def by_row(self, connection: Connection, owner: int, low: int, high: int) -> Sequence[bytes]:
        return connection.execute(self._by_row, {"owner": owner, "low": low, "high": high}).scalars().all()

    def by_place(self, connection: Connection, owner: int, low: int, high: int) -> list[bytes]:
        found = connection.execute(self._by_place, {"owner": owner, "low": low, "high": high})
        return [row.data for row in sorted(found, key=lambda row: row.first_row)]

    def extents(self, connection: Connection, owner: int, low: int, high: int, limit: int = 2**31 - 1) -> list[Extent]:
        """Those that touch a span of places."""
        return sql.read(connection, Extent, self._extents, owner=owner, low=low, high=high, limit=limit)

    def touching(self, connection: Connection, owner: int, starts: Ints, ends: Ints) -> Iterator[tuple[int, bytes]]:
        """The first row and the data of those that touch any of some ascending spans of places."""
        extents = self.extents(connection, owner, starts.item(0), ends.item(-1)) if len(starts) else []
        firsts = [
            e.first_row
            for e in extents
            if ends.searchsorted(e.first_place) < starts.searchsorted(e.last_place, "right")
        ]
        for some in sql.chunks(sorted(firsts)):
            found = connection.execute(self._among, {"owner": owner, "firsts": some}).all()
            yield from ((row.first_row, row.data) for row in found)

    def rewrite(self, connection: Connection, owner: int, places: Ints, change: Callable[[bytes], bytes]) -> None:
        """Change what some rows hold, but not which rows there are."""
        for first, data in self.touching(connection, owner, places, places):
            if (changed := change(data)) != data:
                sql.change(connection, self.table, {"data": changed}, first_row=first, **{self._owner: owner})

    def around(self, connection: Connection, owner: int, place: int, before: int) -> list[Extent]:
        """Those that hold at least `before` rows up to a place, if there are as many, and the next one."""
        chosen, count = [], 0
        for extent in sql.read(connection, Extent, self._before, owner=owner, place=place + 1, limit=before):
            if count < before:
                chosen.append(extent)
                count += extent.last_row - extent.first_row + 1
        return [*chosen, *sql.read(connection, Extent, self._after, owner=owner, place=place, limit=1)]

    def arrived_before(self, connection: Connection, owner: int, horizon: int) -> list[Extent]:
        return sql.read(connection, Extent, self._arrived, owner=owner, horizon=horizon)

    def drop_from(self, connection: Connection, owner: int, first_row: int) -> None:
        connection.execute(self._drop_from, {"owner": owner, "low": first_row})

    def drop(self, connection: Connection, owner: int, extents: Sequence[Extent]) -> None:
        firsts = [extent.first_row for extent in extents]
        sql.remove_among(connection, self.table, "first_row", firsts, **{self._owner: owner})

"""What a source of timed data hands over, and how it becomes a request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from trimtab.base.config import SECOND
from trimtab_service.times import iso_time

Row = Sequence[Any]
"""A time, and then a cell for each column. A lab result has one cell, which maps names to values."""
Reading = dict[str, Any]
"""`timestamp`, `tag`, `value` and any quality columns."""
LONG = ("tag", "value")
BEHIND = 300 * SECOND
"""Sending what is older than this is a back-fill."""


@dataclass(frozen=True, kw_only=True)
class Page:
    columns: tuple[str, ...] = ()
    """Tags; or `LONG`, which qualities may follow."""
    rows: Sequence[Row] = ()
    """In time order."""
    through: int
    """Nothing up to this time is still to come, apart from what is stored late."""
    more: bool = False
    """Whether to read again at once."""
    behind: bool = False
    """Whether a back-fill is under way."""
    lost: bool = False
    """The source cannot be reached, and this is all that it gave before."""
    zoned: bool = True
    """Otherwise the times are of a clock whose zone nobody has stated, and are sent as such."""

    @property
    def is_long(self) -> bool:
        return self.columns[:2] == LONG

    def values_of(self, tag: str) -> list[tuple[int, Any]]:
        """The times and values of a tag, which is given in lower case."""
        if self.is_long:
            cells = [(row[0], row[2]) for row in self.rows if str(row[1]).casefold() == tag]
        else:
            places = [place for place, name in enumerate(self.columns, 1) if name.casefold() == tag]
            cells = [(row[0], row[place]) for place in places for row in self.rows]
        return [(time, cell) for time, cell in cells if cell not in (None, "") and cell == cell]

    def readings(self) -> Iterator[Reading]:
        if self.is_long:
            keys = ("timestamp", *self.columns)
            return (dict(zip(keys, row, strict=True)) for row in self.rows)
        return (
            {"timestamp": row[0], "tag": tag, "value": value}
            for row in self.rows
            for tag, value in zip(self.columns, row[1:], strict=True)
        )


class Source(Protocol):
    rest_seconds: float

    def recall(self) -> None:
        """Go on from the position in the memory. It comes before the first `read`, and after a rewind."""

    def read(self) -> Page:
        """The next page. After a failure it connects anew."""

    def confirm(self) -> None:
        """The service has stored the last page."""

    def check(self) -> str: ...

    def close(self) -> None: ...


def body_of(pages: Sequence[Page], extra: Sequence[Reading] = (), *, zoned: bool = True) -> bytes:
    """One request: on a grid, a row closes with what its request holds. One source's table goes as it is."""
    if len(pages) == 1 and not extra:
        columns, rows = ["timestamp", *pages[0].columns], pages[0].rows
    else:
        readings = [*(reading for page in pages for reading in page.readings()), *extra]
        columns = list(dict.fromkeys(key for reading in readings for key in reading))
        rows = [[reading.get(key, "") for key in columns] for reading in readings]
    if not (zoned and all(page.zoned for page in pages)):
        rows = [(iso_time(time).removesuffix("Z"), *cells) for time, *cells in rows]
    return encoded({"columns": columns, "data": rows})


def encoded(content: object) -> bytes:
    return orjson.dumps(content, default=_plain)


def _plain(cell: Any) -> float | str:
    """A database's decimals are numbers. The service says what it makes of anything else."""
    return float(cell) if hasattr(cell, "__float__") else str(cell)

"""A database's times. `:since` is bound as the table spells them, or the comparison would lose rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal

from trimtab_service.connectors import clock
from trimtab_service.times import micros_of

_MICROSECOND = timedelta(microseconds=1)
_WESTMOST = timedelta(hours=-12)


def time_of(cell: object, zone: tzinfo) -> int | None:
    """None if the cell holds no time. In the hour that the clocks show twice, it is the first pass."""
    if isinstance(cell, int | float | Decimal):
        # Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size.
        size = float(cell)
        unit = next((unit for unit in (1, 10**3, 10**6, 10**9) if 1e8 <= size / unit < 1e10), None)
        return None if unit is None else int(cell * 10**6 // unit)
    if (moment := _moment(cell)) is None:
        return None
    return micros_of(moment if moment.tzinfo else moment.replace(tzinfo=zone))


def repeats_after(cell: object, zone: tzinfo) -> int:
    """How much later the clocks show this time again. 0 for a time that comes once, or states its zone."""
    if (moment := _moment(cell)) is None or moment.tzinfo:
        return 0
    first, second = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for fold in (0, 1))
    return max((first - second) // _MICROSECOND, 0)


def _moment(cell: object) -> datetime | None:
    try:
        if isinstance(cell, datetime):
            return cell
        return datetime.fromisoformat(str(cell).strip()) if isinstance(cell, str | date) else None
    except ValueError:
        return None


@dataclass(frozen=True)
class Spelling:
    """Text is compared letter by letter, so its order is that of the clock's face, whatever offset follows."""

    separator: str | None
    """Between date and time, where times are text."""
    offsets: frozenset[timedelta] = frozenset()
    """Those that have been seen. Empty where times state no zone."""

    @classmethod
    def of(cls, cells: Iterable[object], known: "Spelling | None" = None) -> "Spelling | None":
        """None as long as no date-time has been seen."""
        separators, offsets = ({known.separator}, set(known.offsets)) if known else (set(), set())
        for cell in cells:
            if moment := _moment(cell):
                is_text = isinstance(cell, str)
                separators.add(("T" if "T" in str(cell) else " ") if is_text else None)
                if (offset := moment.utcoffset()) is not None:
                    offsets.add(offset if is_text else timedelta())
        # A space sorts before a T, so it finds both.
        return cls(min(filter(None, separators), default=None), frozenset(offsets)) if separators else None

    @property
    def widest(self) -> "Spelling":
        """The one whose bound also finds the rows of a writer that has changed its habits."""
        if self.separator is None:
            return self
        return replace(self, separator=" ", offsets=self.offsets and self.offsets | {_WESTMOST})

    def bound(self, time: int, zone: tzinfo) -> datetime | str:
        """A value that the database puts before every row from this time on."""
        moment = clock.moment_of(time)
        if self.offsets and not self.separator:
            return moment
        face = (moment + min(self.offsets) if self.offsets else moment.astimezone(zone)).replace(tzinfo=None, fold=0)
        face -= _MICROSECOND * (0 if self.offsets else repeats_after(face, zone))
        return face.isoformat(self.separator, "seconds") if self.separator else face

    def whole_through(self, cell: object, zone: tzinfo) -> int:
        """The time up to which all rows have come, once the database has come to this cell."""
        if self.separator and self.offsets and (moment := _moment(cell)):
            return micros_of(moment.replace(tzinfo=UTC) - max(self.offsets))
        return (time_of(cell, zone) or 0) - repeats_after(cell, zone)

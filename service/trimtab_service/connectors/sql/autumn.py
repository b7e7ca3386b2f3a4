"""The hour that the clocks show twice, in a table of local times. Sorted by time, its two passes are interleaved."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from trimtab_service.times import DAY


class Repeated(NamedTuple):
    time: int
    """In the first pass."""
    length: int
    series: Hashable
    """The tag, in a long table."""
    content: str


class Passes:
    """A row keeps the pass that it was first given, because a database returns equal times in any order."""

    def __init__(self) -> None:
        self._given: dict[tuple[Repeated, int], int] = {}
        self._complete_at: int | None = None

    def place(self, rows: Sequence[Repeated]) -> tuple[list[int], int]:
        """Each row's time, and how many of those are guesses."""
        if rows:
            self._given = {key: time for key, time in self._given.items() if time > rows[0].time - DAY}
        taken = {(row.series, time) for (row, _), time in self._given.items()}
        twins = Counter((row.series, row.time) for row in rows)
        copies: Counter[Repeated] = Counter()
        newest: dict[Hashable, int] = {}
        gone_back: set[Hashable] = set()
        times, guessed = [], []
        for row in rows:
            copies[row] += 1
            night = row.series, row.time // DAY
            if row.time < newest.setdefault(night, row.time):
                gone_back.add(night)
            newest[night] = max(newest[night], row.time)
            if (key := (row, copies[row])) not in self._given:
                waited = None if self._complete_at is None else self._complete_at - row.time
                # A row that was not there half an hour after its first pass is of the second.
                is_late = waited is not None and waited > row.length // 2
                is_second = is_late or night in gone_back or (row.series, row.time) in taken
                self._given[key] = row.time + row.length * is_second
                taken.add((row.series, self._given[key]))
                if (waited is None or waited < -row.length // 2) and twins[row.series, row.time] == 1:
                    guessed.append(night)
            times.append(self._given[key])
        return times, sum(night not in gone_back for night in guessed)

    def caught_up(self, now: int) -> None:
        """Every row that the table had at this time has been placed."""
        self._complete_at = now

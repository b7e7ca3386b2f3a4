"""The labels in a column of the readings, where a historian may hold each lab result until the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND
from trimtab.base.readings import Events, Label, LabResult, Readings

LONG_RUN = 6
"""A value that comes so many times on end stands for many rows."""
_RUNS_KEPT, _LEAST_SHORT_RUNS = 15, 3
# Events have no blank cells, so a silence stands for one.
_SILENCE = 3600 * SECOND


@dataclass(kw_only=True)
class TargetColumn:
    """Where a regressor's target usually stands for many rows, only a change is a label.

    Each cell is judged by those before it, so it does not matter how rows are cut into requests. The names are stored.
    """

    value: Label | None = None
    place: int | None = None
    length: int = 0
    """These three are of the newest run of equal values."""
    blank_at: int | None = None
    long_runs: list[bool] = field(default_factory=list)
    undecided: list[tuple[int, Label]] = field(default_factory=list)
    """The first repeats, which wait until the column has shown what it is."""
    resent: tuple[int, Label] | None = None
    """The last of some older rows that are coming."""

    @property
    def is_held(self) -> bool | None:
        long = sum(self.long_runs)
        short = len(self.long_runs) - long
        return True if long >= max(short, 1) else False if short >= _LEAST_SHORT_RUNS else None

    def take(self, readings: Readings, first_row: int) -> list[tuple[LabResult, int]]:
        """Each label, with the time or row at which it proved to be one."""
        found: list[tuple[LabResult, int]] = []
        for place, value in _cells(readings, first_row):
            is_new = self.place is None or place > self.place
            if value is None:
                if is_new and self.blank_at is None and self.place is not None:
                    self.blank_at = place
                continue
            if isinstance(readings, Events) and self.place is not None and place - self.place > _SILENCE:
                self.blank_at = self.place
            cells = self._newer(place, value) if is_new else self._older(place, value)
            found += [(_label(readings, *cell), place) for cell in cells]
        return found

    def _newer(self, place: int, value: Label) -> Iterator[tuple[int, Label]]:
        follows_blank = self.blank_at is not None and self.blank_at < place
        repeats = value == self.value and (not follows_blank or self.is_held)
        if not repeats and 0 < self.length < LONG_RUN:
            self.long_runs = [*self.long_runs[1 - _RUNS_KEPT :], False]
        self.value, self.place, self.blank_at, self.resent = value, place, None, None
        self.length = self.length + 1 if repeats else 1
        if self.length == LONG_RUN:
            self.long_runs = [*self.long_runs[1 - _RUNS_KEPT :], True]
        if (is_held := self.is_held) is False:
            yield from self.undecided
        if is_held is not None or self.length >= LONG_RUN:
            self.undecided = []
        elif repeats:
            self.undecided.append((place, value))
        if is_held is False or not repeats:
            yield place, value

    def _older(self, place: int, value: Label) -> Iterator[tuple[int, Label]]:
        """Rows that come again, or late. In a held column the first of them may lie anywhere in a run."""
        if self.is_held:
            before, self.resent = self.resent, (place, value)
            if before is not None and before[0] < place and before[1] != value:
                yield place, value
        elif not any(cell[0] == place and cell[1] == value for cell in self.undecided):
            self.undecided = [cell for cell in self.undecided if cell[0] != place]
            yield place, value


def inline_labels(readings: Readings, first_row: int) -> list[LabResult]:
    """Every value in the target column, in row order."""
    cells = _cells(readings, first_row) if readings.targets is not None else []
    return [_label(readings, place, value) for place, value in cells if value is not None]


def proved_labels(
    column: TargetColumn, readings: Readings, first_row: int, regression: bool
) -> list[tuple[LabResult, int | None]]:
    """As `TargetColumn.take`, for any task: classes are never merged."""
    if regression:
        return [*column.take(readings, first_row)]
    return [(label, None) for label in inline_labels(readings, first_row)]


def rows_known_by(places: Ints, label: LabResult, proved_at: int | None) -> int:
    """How many of these rows come before a label in their target column is known."""
    own = int(places.searchsorted((label.row or 0) if label.sampled_at is None else label.sampled_at, "right"))
    return own if proved_at is None else max(own, int(places.searchsorted(proved_at, "right")) - 1)


def labelled_places(readings: Readings) -> Ints:
    """The time or row of each value in the target column, in order."""
    cells = _cells(readings, 0) if readings.targets else []
    return np.array([place for place, value in cells if value is not None], np.int64)


def _cells(readings: Readings, first_row: int) -> list[tuple[int, Label | None]]:
    """Each row's time or number, and its target."""
    if isinstance(readings, Events):
        return sorted(readings.targets, key=itemgetter(0))
    places = range(first_row, first_row + len(readings)) if readings.times is None else readings.times.tolist()
    targets = [None] * len(readings) if readings.targets is None else readings.targets
    return sorted(zip(places, targets, strict=True), key=itemgetter(0))


def _label(readings: Readings, place: int, value: Label) -> LabResult:
    return LabResult(value, row=place) if readings.times is None else LabResult(value, sampled_at=place)

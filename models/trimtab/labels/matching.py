"""Which rows a lab result describes."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND, ModelConfig, micros
from trimtab.base.errors import InputError
from trimtab.base.readings import LabResult
from trimtab.base.rows import STATUS_NAMES, Status, Statuses
from trimtab.labels.outcomes import MATCHED, NO_CLOCK, WAITING

SPACING_ROWS = 17
"""Without a grid, this many rows before a sample tell how far apart rows were at its time."""
_UNNAMED = "A lab result must name its row or its sample time."
_DAY = 86_400 * SECOND
_END_OF_DAY = time(23, 59, 59)


def _time_of_day(config: ModelConfig) -> time | None:
    """When a sample that has only a date was taken. One that covers its whole day ends with it."""
    if config.labels.sample_time is not None:
        return time.fromisoformat(config.labels.sample_time)
    return _END_OF_DAY if micros(config.labels.window) >= _DAY else None


def placed(result: LabResult, config: ModelConfig) -> LabResult:
    """With the time of day that the settings give a sample that has only a date."""
    if result.day is None:
        return result
    clock = _time_of_day(config) or time()
    midnight = datetime.fromtimestamp(result.day // SECOND, ZoneInfo(config.input.timezone or "UTC"))
    # This addition goes by the wall clock, so it is right on the days when the clocks change.
    taken = midnight + (datetime.combine(midnight, clock) - datetime.combine(midnight, time()))
    return replace(result, sampled_at=int(taken.astimezone(UTC).timestamp()) * SECOND)


@dataclass(frozen=True)
class Timeline:
    """Some or all of a model's rows, in the order of their places."""

    places: Ints
    numbers: Ints
    status: Statuses
    timestamped: bool
    row_count: int
    """How many rows the model has in all."""
    newest_time: int | None

    @cached_property
    def _by_number(self) -> Ints:
        return self.numbers.argsort(kind="stable")

    def index_of(self, row: int) -> int:
        if not 0 <= row < self.row_count:
            there = f"the rows are 0 to {self.row_count - 1}." if self.row_count else "none has come yet."
            raise InputError(f"There is no row {row}: {there}")
        if row < len(self.numbers) and self.numbers.item(row) == row:
            return row
        rank = int(self.numbers.searchsorted(row, sorter=self._by_number))
        if rank == len(self.numbers) or self.numbers[self._by_number[rank]] != row:
            raise InputError(f"Row {row} is past retention, so it cannot be labelled.")
        return int(self._by_number[rank])

    def identified(self, result: LabResult) -> LabResult:
        """With its row's time, because a label is the same label whether it names its row or that row's time."""
        if result.row is None:
            if result.sampled_at is None and result.sample_id is None:
                raise InputError(_UNNAMED)
            if result.sampled_at is not None and self.row_count and not self.timestamped:
                raise InputError(
                    "The lab results have sample times, but the readings have no times to match them to. "
                    "Name each label's `row`, or send {batch_id, values}."
                )
            return result
        index = self.index_of(result.row)
        return replace(result, sampled_at=self.places.item(index) if self.timestamped else None)


@dataclass(frozen=True, slots=True)
class Match:
    outcome: str
    first_place: int
    place: int
    rows: list[int]
    """The numbers of the rows to learn from; of an unfit window, all of them. Empty while the label waits."""


@dataclass(frozen=True)
class Matcher:
    """Finds a sample's rows: the window that ends one dead time before it was taken."""

    dead_time: int
    window: int
    interval: int
    """0 without a grid."""
    knows_time_of_day: bool = False
    """Whether the settings say when samples that have only a date are taken."""

    @classmethod
    def of(cls, config: ModelConfig) -> "Matcher":
        labels = config.labels
        return cls(
            dead_time=micros(labels.dead_time),
            window=micros(labels.window),
            interval=micros(config.input.interval),
            knows_time_of_day=_time_of_day(config) is not None,
        )

    def span(self, sampled_at: int) -> tuple[int, int]:
        """The times of the sample's window. Without a grid, the `SPACING_ROWS` before it count too."""
        end = sampled_at - self.dead_time
        return end - max(self.window, self.interval, 1) + 1, end

    def complete_at(self, sampled_at: int) -> int:
        """Once there is a row at this time or later, no row to come can belong to the sample."""
        return sampled_at - self.dead_time - max(self.interval - 1, 0)

    def lacks_clock(self, result: LabResult) -> bool:
        return result.day is not None and not self.knows_time_of_day

    def match(self, result: LabResult, timeline: Timeline) -> Match:
        if result.row is not None:
            index = timeline.index_of(result.row)
            return _of_window(timeline, index, index + 1)
        if result.sampled_at is None:
            raise InputError(_UNNAMED)
        times, end = timeline.places, result.sampled_at - self.dead_time
        stop = int(times.searchsorted(end, "right"))
        # A date says enough only where there is a row a day.
        if self.lacks_clock(result) and 0 < (self.interval or _spacing(times, stop)) <= _DAY // 2:
            return Match(NO_CLOCK, *self.span(result.sampled_at), rows=[])
        complete = timeline.newest_time is not None and timeline.newest_time >= self.complete_at(result.sampled_at)
        if not (complete and stop and self._reaches(times, stop, end)):
            return Match(WAITING, *self.span(result.sampled_at), rows=[])
        start = min(stop - 1, int(times.searchsorted(end - self.window, "right"))) if self.window else stop - 1
        return _of_window(timeline, start, stop)

    def _reaches(self, times: Ints, stop: int, end: int) -> bool:
        """Whether the row before `stop` still speaks for the time `end`."""
        age = end - times.item(stop - 1)
        if age < max(self.window, self.interval, 1):
            return True
        return not self.interval and age < 2 * _spacing(times, stop)


def _spacing(times: Ints, stop: int) -> int:
    """Of the rows before `stop`: those that come later, at another pace, must not change what became of a sample."""
    gaps = np.sort(np.diff(times[max(stop - SPACING_ROWS, 0) : max(stop, 2)]))
    return gaps.item(len(gaps) // 2) if len(gaps) else 0


def _of_window(timeline: Timeline, start: int, stop: int) -> Match:
    """A window is learned from if most of its rows are fit; otherwise the outcome is what was wrong with them."""
    if stop - start == 1:
        status, place = timeline.status.item(start), timeline.places.item(start)
        return Match(STATUS_NAMES[status] if status else MATCHED, place, place, [timeline.numbers.item(start)])
    window, outcome = np.arange(start, stop), MATCHED
    fit = timeline.status[window] == Status.OK
    if 2 * fit.sum() > len(window):
        window = window[fit]
    else:
        outcome = STATUS_NAMES[timeline.status[window[~fit][-1]]]
    first, last = timeline.places[window[[0, -1]]].tolist()
    return Match(outcome, first, last, timeline.numbers[window].tolist())

"""Irregular readings to evenly spaced rows.

A row takes each tag's last reading up to its time. A tag's first reading just after that time counts instead, because
collectors' clocks jitter. Both are known when the row closes, so how a feed is cut into requests changes no row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.config import SECOND, InputConfig, ModelConfig, micros
from trimtab.engine.rows import columns_by_name
from trimtab.errors import InputError, LimitError, Warnings
from trimtab.limits import MAX_CELLS, MAX_FREE_GRID_ROWS, MAX_GRID_ROWS_PER_READING, MAX_OPEN_READINGS, MAX_ROWS
from trimtab.readings import Events, Readings, Table
from trimtab.snapshot import record

_JITTER = 0.05
# Historians store a value that does not change about this often.
_DEFAULT_HOLD = 8 * 3600 * SECOND

CHANGED = "A tag and time came again with another value; the first value is kept."
REPEATED = "Data came again for times that already have a row; it counts once."
_LATE = "Readings came for rows that had closed, which stay as they are. A longer `input.lateness` waits for them."

Series = tuple[Ints, Floats]
StoredRows = Callable[[int, int], Table]
"""The rows that exist from one time to another, both included, in time order."""

_NO_SERIES: Series = (np.empty(0, np.int64), np.empty(0))


@record("grid")
class OpenRows:
    """Each tag's held reading and all later ones, end to end."""

    tags: tuple[str, ...]
    counts: Ints
    times: Ints
    values: Floats
    closed_through: int | None

    @classmethod
    def after(cls, through: int | None, tags: tuple[str, ...], series: Sequence[Series]) -> "OpenRows":
        """What is still needed of these readings once the rows up to `through` have closed."""
        if through is not None:
            starts = [max(0, int(times.searchsorted(through, "right")) - 1) for times, _ in series]
            series = [(times[start:], values[start:]) for (times, values), start in zip(series, starts, strict=True)]
        counts = np.array([len(times) for times, _ in series], np.int64)
        if counts.sum() > MAX_OPEN_READINGS:
            raise LimitError(f"Over {MAX_OPEN_READINGS:,} readings wait in open rows. Shorten `input.lateness`.")
        times, values = (np.concatenate(column) for column in zip(_NO_SERIES, *series, strict=True))
        return cls(tags, counts, times, values, through)

    def series(self) -> dict[str, Series]:
        ends = np.cumsum(self.counts).tolist()
        spans = zip(self.tags, [0, *ends], ends, strict=False)
        return {tag: (self.times[start:end], self.values[start:end]) for tag, start, end in spans}


@dataclass(frozen=True)
class Grid:
    interval: int
    jitter: int
    max_hold: int
    lateness: int

    @classmethod
    def of(cls, config: InputConfig) -> "Grid":
        interval = micros(config.interval)
        jitter = int(_JITTER * interval)
        max_hold = max(_DEFAULT_HOLD, 2 * interval) if config.max_hold is None else micros(config.max_hold)
        lateness = 2 * interval if config.lateness is None else micros(config.lateness)
        return cls(interval, jitter, max(max_hold, jitter), max(lateness, jitter + 1))

    def close(
        self,
        opened: OpenRows | None,
        events: Events,
        tags: tuple[str, ...],
        stored: StoredRows,
        warnings: Warnings,
        *,
        awaited: int | None,
        flush: bool = False,
    ) -> tuple[OpenRows, Table]:
        """Add readings, and return the rows that they close or backfill.

        A row waits for the first `awaited` of the tags, or for all if the features are not known yet. `flush` closes
        every row, as at the end of a file.
        """
        sent = dict(zip(events.tags, zip(events.times, events.values, strict=True), strict=True))
        held = opened.series() if opened else {}
        through = opened.closed_through if opened else None
        fresh = [sent.get(tag, _NO_SERIES) for tag in tags]
        series = [_merged(held.get(tag, _NO_SERIES), sent.get(tag, _NO_SERIES), warnings, through) for tag in tags]
        moments = _moments(fresh)
        parts = [(_NO_SERIES[0], np.empty((0, len(tags))))]
        if through is not None and (moments <= through).any():
            parts.append(self._backfill(fresh, tags, through, stored, warnings))
        if len(moments):
            # Data time is the request's own, so that one reading dated years ahead does not hurry every later row.
            now = int(moments.max())
            horizon = now + self.jitter if flush else self._horizon(series, now, awaited, is_first=through is None)
            times = self._row_times(series, through, horizon)
            parts.append((times, self._sample(series, times)))
            through = int(times[-1]) if len(times) else through
        times, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        return OpenRows.after(through, tags, series), Table(tags, values, times)

    def _horizon(self, series: Sequence[Series], now: int, awaited: int | None, *, is_first: bool) -> int:
        """The time up to which rows wait no longer."""
        overdue = now - self.lateness
        if not all(len(times) for times, _ in series[:awaited]):
            return overdue
        if is_first and awaited is None and np.ptp(_moments(series)) <= 2 * self.jitter:
            # Only one scan has come, and more of its tags may be on their way.
            return overdue
        return max(overdue, min(int(times[-1]) for times, _ in series[:awaited]))

    def _row_times(self, series: Sequence[Series], after: int | None, through: int) -> Ints:
        """The grid times in (after, through] at which some tag's reading still holds."""
        # The stable sort merges runs that are already in order.
        moments = np.sort(_moments(series), kind="stable")
        most = min(MAX_FREE_GRID_ROWS + MAX_GRID_ROWS_PER_READING * len(moments), MAX_ROWS, MAX_CELLS // len(series))
        moments = moments[np.concatenate([[True], moments[1:] > moments[:-1]])]
        first = self.row_of(moments)
        last = np.minimum(moments + self.max_hold, through) // self.interval
        first[1:] = np.maximum(first[1:], last[:-1] + 1)
        if after is not None:
            first = np.maximum(first, after // self.interval + 1)
        counts = np.maximum(last - first + 1, 0)
        total = int(counts.sum())
        if total > most:
            raise LimitError(
                f"These readings would make {total:,} rows of {len(series)} tags, and the limit for them is {most:,}. "
                "Send a shorter span, or check the times, `input.interval` and `input.max_hold`."
            )
        steps = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(total)
        return np.asarray(steps * self.interval, np.int64)

    def row_of(self, times: Ints) -> Ints:
        """The first row that each reading can count for, in intervals since 1970."""
        return -((self.jitter - times) // self.interval)

    def _sample(self, series: Sequence[Series], at: Ints) -> Floats:
        rows = np.full((len(at), len(series)), np.nan)
        for column, (times, values) in enumerate(series):
            if len(times) and len(at):
                following = times.searchsorted(at)
                on_time = (following < len(times)) & (times.take(following, mode="clip") <= at + self.jitter)
                chosen = np.where(on_time, following, following - 1)
                holds = (chosen >= 0) & (at - times[chosen] <= self.max_hold)
                rows[:, column] = np.where(holds, values[chosen], np.nan)
        return rows

    def _backfill(
        self, fresh: Sequence[Series], tags: tuple[str, ...], closed: int, stored: StoredRows, warnings: Warnings
    ) -> Series:
        """Rows for readings that lie before the open rows, where no row exists yet."""
        late = [(times[times <= closed], values[times <= closed]) for times, values in fresh]
        late = [_merged(_NO_SERIES, series, Warnings()) for series in late]
        moments = _moments(late)
        start, end = int(moments.min()), min(closed, int(self.row_of(moments).max()) * self.interval)
        existing = stored(start - self.max_hold, end)
        assert existing.times is not None
        self._warn_of_late_readings(late, tags, existing, warnings)
        times = np.setdiff1d(self._row_times(late, None, end), existing.times, assume_unique=True)
        if len(times) and (previous := int(existing.times.searchsorted(start - self.jitter))):
            # The row before the gap stands in for the holds that ran into it.
            row = dict(zip(existing.tags, existing.values[previous - 1], strict=True))
            at = existing.times[previous - 1 : previous]
            late = [
                _merged((at, np.array([row.get(tag, np.nan)])), new, Warnings())
                for tag, new in zip(tags, late, strict=True)
            ]
        return times, self._sample(late, times)

    def _warn_of_late_readings(
        self, late: Sequence[Series], tags: tuple[str, ...], existing: Table, warnings: Warnings
    ) -> None:
        assert existing.times is not None
        if not len(existing):
            return
        used = columns_by_name(existing.values, existing.tags, tags)
        for column, (times, values) in enumerate(late):
            due = self.row_of(times) * self.interval
            row = existing.times.searchsorted(due).clip(max=len(existing) - 1)
            has_row, kept = existing.times[row] == due, used[row, column]
            is_same = has_row & ((kept == values) | (np.isnan(kept) & np.isnan(values)))
            # Of several readings for one row only one was used, so a row that has any of them is unchanged.
            is_new = has_row & ~np.isin(row, row[is_same])
            is_changed = is_new & (due - times <= self.jitter) & np.isfinite(kept)
            warnings.add("repeated_row", REPEATED, int((has_row & ~is_new).sum()))
            warnings.add("changed_reading", CHANGED, int(is_changed.sum()))
            warnings.add("late_reading", _LATE, int((is_new & ~is_changed).sum()))


def _moments(series: Sequence[Series]) -> Ints:
    return np.concatenate([_NO_SERIES[0], *(times for times, _ in series)])


def _merged(old: Series, new: Series, warnings: Warnings, reported_through: int | None = None) -> Series:
    """In time order, with one reading a time: the first that came."""
    if not len(new[0]):
        return old
    times, values = np.concatenate([old[0], new[0]]), np.concatenate([old[1], new[1]])
    if (times[1:] > times[:-1]).all():
        return times, values
    unique, first, group = np.unique(times, return_index=True, return_inverse=True)
    kept = values[first]
    changed = times[np.isfinite(values) & (values != kept[group])]
    warnings.add("changed_reading", CHANGED, int((changed > (reported_through or -np.inf)).sum()))
    return unique, kept


def as_events(readings: Readings) -> Events:
    if isinstance(readings, Events):
        return readings
    if readings.times is None:
        raise InputError("`input.interval` is set, so rows need times. Add a `timestamp` column.")
    return Events.of(readings)


def in_time_order(readings: Readings, warnings: Warnings) -> Table:
    """One row for each distinct time. A table without times stays as it is."""
    if isinstance(readings, Table) and (readings.times is None or (readings.times[1:] > readings.times[:-1]).all()):
        return readings
    events = as_events(readings)
    series = [_merged(_NO_SERIES, pair, warnings) for pair in zip(events.times, events.values, strict=True)]
    # A table keeps its rows that are blank throughout.
    times = np.unique(
        readings.times if isinstance(readings, Table) and readings.times is not None else _moments(series)
    )
    if len(times) * len(series) > MAX_CELLS:
        raise LimitError(f"The tags have {len(times):,} different times. Set `input.interval` to put them on a grid.")
    values = np.full((len(times), len(series)), np.nan)
    for column, (at, readings_of_tag) in enumerate(series):
        values[times.searchsorted(at), column] = readings_of_tag
    if isinstance(readings, Events) and 2 * sum(len(at) for at, _ in series) < values.size:
        warnings.add("sparse_rows", "The tags do not share their times. Set `input.interval` to put them on a grid.")
    labels = dict(events.targets)
    return Table(events.tags, values, times, targets=[labels.get(time) for time in times.tolist()] if labels else None)


def no_stored_rows(start: int, end: int) -> Table:
    return Table((), np.empty((0, 0)), _NO_SERIES[0])


def as_rows(readings: Readings, config: ModelConfig, warnings: Warnings) -> Table:
    """A whole file as rows: on the grid if there is one, otherwise one for each time."""
    if config.input.interval is None:
        return in_time_order(readings, warnings)
    events, grid = as_events(readings), Grid.of(config.input)
    _, rows = grid.close(None, events, events.tags, no_stored_rows, warnings, awaited=None, flush=True)
    assert rows.times is not None
    due = grid.row_of(np.array([time for time, _ in events.targets], np.int64)) * grid.interval
    labels = dict(zip(due.tolist(), (label for _, label in events.targets), strict=True))
    targets = [labels.get(time) for time in rows.times.tolist()] if labels else None
    return Table(rows.tags, rows.values, rows.times, targets=targets)

"""Irregular readings to evenly spaced rows.

A row takes each tag's last reading up to its time. A tag's first reading just after that time counts instead, because
collectors' clocks jitter. Both are known when the row closes, so how a feed is cut into requests changes no row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.config import SECOND, InputConfig, ModelConfig, micros
from trimtab.errors import InputError, LimitError, Warnings
from trimtab.limits import MAX_CELLS, MAX_ROWS
from trimtab.readings import Events, Readings, Table
from trimtab.snapshot import record

_JITTER = 0.05
# Historians store a value that does not change about this often.
_DEFAULT_HOLD = 8 * 3600 * SECOND
_MOST_OPEN_READINGS = 2_000_000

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
        fresh = [sent.get(tag, _NO_SERIES) for tag in tags]
        series = [_merged(held.get(tag, _NO_SERIES), new, warnings) for tag, new in zip(tags, fresh, strict=True)]
        before = opened.closed_through if opened else None
        parts = [] if before is None else [self._backfill(fresh, tags, before, stored, warnings)]

        ends = [int(times[-1]) for times, _ in series if len(times)]
        through = before
        if ends:
            horizon = max(ends) - self.lateness
            if flush:
                horizon = max(ends) + self.jitter
            elif all(len(times) for times, _ in series[:awaited]):
                # Until a row has closed, more tags may be on their way.
                waits_for_tags = before is None and awaited is None
                if not waits_for_tags or max(ends) - min(int(times[0]) for times, _ in series) > 2 * self.jitter:
                    horizon = max(horizon, min(ends[:awaited]))
            times = self._row_times(series, before, horizon)
            parts.append((times, self._sample(series, times)))
            if len(times):
                through = int(times[-1])
        if through is not None:
            starts = [max(0, int(times.searchsorted(through, "right")) - 1) for times, _ in series]
            series = [(times[start:], values[start:]) for (times, values), start in zip(series, starts, strict=True)]
        counts = np.array([len(times) for times, _ in series], np.int64)
        if counts.sum() > _MOST_OPEN_READINGS:
            raise LimitError(f"Over {_MOST_OPEN_READINGS:,} readings wait in open rows. Shorten `input.lateness`.")
        kept = [np.concatenate(column) for column in zip(_NO_SERIES, *series, strict=True)]
        parts.append((_NO_SERIES[0], np.empty((0, len(tags)))))
        times, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        return OpenRows(tags, counts, kept[0], kept[1], through), Table(tags, values, times)

    def _row_times(self, series: Sequence[Series], after: int | None, through: int) -> Ints:
        """The grid times in (after, through] at which some tag's reading still holds."""
        moments = np.unique(np.concatenate([times for times, _ in series]))
        first = -((self.jitter - moments) // self.interval)
        last = np.minimum(moments + self.max_hold, through) // self.interval
        first[1:] = np.maximum(first[1:], last[:-1] + 1)
        if after is not None:
            first = np.maximum(first, after // self.interval + 1)
        counts = np.maximum(last - first + 1, 0)
        total = int(counts.sum())
        if total > MAX_ROWS or total * len(series) > MAX_CELLS:
            raise LimitError(
                f"These readings would make {total:,} rows of {len(series)} tags; the limit is {MAX_ROWS:,} rows and "
                f"{MAX_CELLS:,} cells at a time. Send a shorter span, or check `input.interval`."
            )
        steps = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(total)
        return np.asarray(steps * self.interval, np.int64)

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
        moments = np.concatenate([_NO_SERIES[0], *(times for times, _ in late)])
        if not len(moments):
            return _NO_SERIES[0], np.empty((0, len(tags)))
        late = [_merged(_NO_SERIES, series, Warnings()) for series in late]
        start, end = int(moments.min()), min(closed, int(moments.max()) + self.interval - 1 - self.jitter)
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
        columns = {tag: column for column, tag in enumerate(existing.tags)}
        for tag, (times, values) in zip(tags, late, strict=True):
            if tag in columns and len(times) and len(existing):
                row = existing.times.searchsorted(times - self.jitter).clip(max=len(existing) - 1)
                on_row = np.abs(existing.times[row] - times) <= self.jitter
                # Of several readings near one row only one was used, so a row that has any of them is unchanged.
                same = on_row & (existing.values[row, columns[tag]] == values)
                changed = np.setdiff1d(row[on_row & np.isfinite(values)], row[same])
                warnings.add("changed_reading", CHANGED, len(changed))
        ignored = sum(len(times) for times, _ in late) if len(existing) else 0
        warnings.add("late_reading", "Readings came for times before the open rows; existing rows are kept.", ignored)


CHANGED = "A tag and time came again with another value; the first value is kept."


def _merged(old: Series, new: Series, warnings: Warnings) -> Series:
    """In time order, with one reading a time: the first that came."""
    if not len(new[0]):
        return old
    times, values = np.concatenate([old[0], new[0]]), np.concatenate([old[1], new[1]])
    if (times[1:] > times[:-1]).all():
        return times, values
    unique, first, group = np.unique(times, return_index=True, return_inverse=True)
    kept = values[first]
    warnings.add("changed_reading", CHANGED, int((np.isfinite(values) & (values != kept[group])).sum()))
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
    moments = [readings.times] if isinstance(readings, Table) else [times for times, _ in series]
    times = np.unique(np.concatenate([_NO_SERIES[0], *moments]))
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
    labels = {-((grid.jitter - time) // grid.interval) * grid.interval: label for time, label in events.targets}
    targets = [labels.get(time) for time in rows.times.tolist()] if labels else None
    return Table(rows.tags, rows.values, rows.times, targets=targets)

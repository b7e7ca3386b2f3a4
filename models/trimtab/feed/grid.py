"""Irregular readings to evenly spaced rows.

A row takes each tag's last reading up to its time. A tag's first reading just after that time counts instead, because
collectors' clocks jitter. Both are known when the row closes, so how a feed is cut into requests changes no row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import SECOND, ModelConfig, ReadingConfig, micros
from trimtab.base.errors import Warnings
from trimtab.base.limits import MAX_HELD_ROWS, MAX_OPEN_READINGS
from trimtab.base.readings import Events, Readings, Table
from trimtab.base.rows import columns_by_name
from trimtab.feed.allowance import FILE_ALLOWANCE, Allowance
from trimtab.feed.clocks import Pace, without_wrong_clocks
from trimtab.feed.series import CHANGED, NO_SERIES, OpenRows, Series, as_events, in_time_order, merged, moments_of

_JITTER = 0.05
# Historians store a value that does not change about this often.
_DEFAULT_HOLD = 8 * 3600 * SECOND

REPEATED = "Data came again for times that already have a row; it counts once."
_LATE = "Readings came for rows that had closed, which stay as they are. A longer `input.lateness` waits for them."

StoredRows = Callable[[Ints], Table]
"""Those rows that exist at some ascending times."""
_NEVER = 2**62
_GAP = "No tag had a reading for a long time. That is left as a gap, which readings sent later can fill."


@dataclass(frozen=True)
class Columns:
    """The tags of the rows to make, the important ones first."""

    tags: tuple[str, ...]
    leading: int
    """Only this many make rows. The rest are kept where a row is made anyway."""
    awaited: int | None
    """A row waits for this many, or for all leading ones while the features are not known yet."""


@dataclass(frozen=True)
class Grid:
    interval: int
    jitter: int
    max_hold: int
    lateness: int
    outage: float
    """When every tag is silent for longer than this, the feed was down, and no rows are made for that time."""

    @classmethod
    def of(cls, config: ReadingConfig) -> "Grid":
        interval = micros(config.interval)
        jitter = int(_JITTER * interval)
        max_hold = max(_DEFAULT_HOLD, 2 * interval) if config.max_hold is None else micros(config.max_hold)
        lateness = 2 * interval if config.lateness is None else micros(config.lateness)
        longest = MAX_HELD_ROWS * interval
        # A hold that was set runs its course, unless that would take a great many rows.
        outage = min(max_hold, longest) if config.max_hold is None or max_hold > longest else np.inf
        return cls(interval, jitter, max(max_hold, jitter), max(lateness, jitter + 1), outage)

    def close(
        self,
        opened: OpenRows | None,
        events: Events,
        columns: Columns,
        stored: StoredRows,
        warnings: Warnings,
        *,
        allowance: Allowance = FILE_ALLOWANCE,
        flush: bool = False,
    ) -> tuple[OpenRows, Table]:
        """Add readings, and return the rows that they close or backfill. `flush` closes all, as at a file's end."""
        tags, leading = columns.tags, columns.leading
        sent = dict(zip(events.tags, zip(events.times, events.values, strict=True), strict=True))
        held = opened.series() if opened else {}
        through = opened.closed_through if opened else None
        fresh = [sent.get(tag, NO_SERIES) for tag in tags]
        series = [merged(held.get(tag, NO_SERIES), sent.get(tag, NO_SERIES), warnings, through) for tag in tags]
        moments = moments_of(fresh[:leading])
        parts = [(NO_SERIES[0], np.empty((0, len(tags))))]
        if through is not None and (moments <= through).any():
            parts.append(self._backfill(fresh, columns, through, stored, warnings, allowance))
        if len(moments):
            # Data time is the request's own, so that one reading dated years ahead does not hurry every later row.
            now, is_first = int(moments.max()), through is None
            horizon = now + self.jitter if flush else self._horizon(series[:leading], now, columns.awaited, is_first)
            times = self._row_times(moments_of(series[:leading]), through, horizon, len(tags), allowance, warnings)
            parts.append((times, self._sample(series, times)))
            through = int(times[-1]) if len(times) else through
        times, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        # Tags that make no rows may come for ever without those that do, and must not fill the open rows.
        spare = MAX_OPEN_READINGS // (2 * len(tags) or 1)
        series[leading:] = [(times[-spare:], values[-spare:]) for times, values in series[leading:]]
        return OpenRows.after(through, tags, series), Table(tags, values, times)

    def close_scans(
        self, opened: OpenRows | None, scans: Table, warnings: Warnings, allowance: Allowance
    ) -> tuple[OpenRows, Table] | None:
        """`close` for the usual request: whole scans of the same tags as before, in order. None for any other."""
        if opened is None or opened.closed_through is None or opened.tags != scans.tags or scans.times is None:
            return None
        if not len(scans) or (scans.silent is not None and scans.silent.any()) or np.ptp(opened.counts):
            return None
        width = len(scans.tags)
        held = opened.times.reshape(width, -1)
        times = np.concatenate([held[0], scans.times])
        if (held != held[0]).any() or (times[1:] <= times[:-1]).any() or scans.times[0] <= opened.closed_through:
            return None
        values = np.concatenate([opened.values.reshape(width, -1).T, scans.values])
        at = self._row_times(times, opened.closed_through, times.item(-1), width, allowance, warnings)
        chosen, holds = self._chosen(times, at)
        through = at.item(-1) if len(at) else opened.closed_through
        start = max(0, int(times.searchsorted(through, "right")) - 1)
        still_open = OpenRows(
            tags=scans.tags,
            counts=np.full(width, len(times) - start),
            times=np.tile(times[start:], width),
            values=values[start:].T.flatten(),
            closed_through=through,
        )
        return still_open, Table(scans.tags, np.where(holds[:, None], values[chosen], np.nan), at)

    def closing_times(self, events: Events, columns: Columns, rows: Ints) -> Ints:
        """For each row, the time of the reading that closes it when the readings are sent in order."""
        sent = dict(zip(events.tags, events.times, strict=True))
        own = [np.sort(sent.get(tag, NO_SERIES[0])) for tag in columns.tags[: columns.leading]]

        def first_from(times: Ints, moments: Ints) -> Ints:
            return np.append(times, _NEVER)[times.searchsorted(moments)]

        answered = reduce(np.maximum, (first_from(times, rows) for times in own[: columns.awaited]))
        return np.minimum(answered, first_from(np.unique(np.concatenate(own)), rows + self.lateness))

    def _horizon(self, series: Sequence[Series], now: int, awaited: int | None, is_first: bool) -> int:
        """The time up to which rows wait no longer."""
        overdue = now - self.lateness
        if not all(len(times) for times, _ in series[:awaited]):
            return overdue
        if is_first and awaited is None and np.ptp(moments_of(series)) <= 2 * self.jitter:
            # Only one scan has come, and more of its tags may be on their way.
            return overdue
        return max(overdue, min(int(times[-1]) for times, _ in series[:awaited]))

    def _row_times(
        self, moments: Ints, after: int | None, through: int, width: int, allowance: Allowance, warnings: Warnings
    ) -> Ints:
        """The grid times in (after, through] at which some reading, of those taken at `moments`, still holds."""
        readings = len(moments)
        # The stable sort merges runs that are already in order.
        moments = np.sort(moments, kind="stable")
        moments = moments[np.concatenate([[True], moments[1:] > moments[:-1]])]
        first = self.row_of(moments)
        last = np.minimum(moments + self.max_hold, through) // self.interval
        outages = np.flatnonzero(moments[1:] - moments[:-1] > self.outage)
        if len(outages):
            last[outages] = np.minimum(last[outages], first[outages])
            new = outages if after is None else outages[moments[outages + 1] > after]
            warnings.add("feed_gap", _GAP, len(new))
        first[1:] = np.maximum(first[1:], last[:-1] + 1)
        if after is not None:
            first = np.maximum(first, after // self.interval + 1)
        counts = np.maximum(last - first + 1, 0)
        total = int(counts.sum())
        allowance.check(total, width, readings)
        steps = np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(total)
        return np.asarray(steps * self.interval, np.int64)

    def row_of(self, times: Ints) -> Ints:
        """The first row that each reading can count for, in intervals since 1970."""
        return -((self.jitter - times) // self.interval)

    def _chosen(self, times: Ints, at: Ints) -> tuple[Ints, Bools]:
        """Which reading each row takes, and whether that still holds."""
        following = times.searchsorted(at)
        on_time = (following < len(times)) & (times.take(following, mode="clip") <= at + self.jitter)
        chosen = np.where(on_time, following, following - 1)
        return chosen, (chosen >= 0) & (at - times[chosen] <= self.max_hold)

    def _sample(self, series: Sequence[Series], at: Ints) -> Floats:
        rows = np.full((len(at), len(series)), np.nan)
        for column, (times, values) in enumerate(series):
            if len(times) and len(at):
                chosen, holds = self._chosen(times, at)
                rows[:, column] = np.where(holds, values[chosen], np.nan)
        return rows

    def _backfill(
        self,
        fresh: Sequence[Series],
        columns: Columns,
        closed: int,
        stored: StoredRows,
        warnings: Warnings,
        allowance: Allowance,
    ) -> Series:
        """Rows for readings that lie before the open rows, where no row exists yet."""
        tags = columns.tags
        late = [(times[times <= closed], values[times <= closed]) for times, values in fresh]
        late = [merged(NO_SERIES, series, Warnings()) for series in late]
        moments = moments_of(late[: columns.leading])
        start, end = int(moments.min()), min(closed, int(self.row_of(moments).max()) * self.interval)
        wanted = self._row_times(moments, None, end, len(tags), allowance, Warnings())
        existing = stored(np.union1d(wanted, self.row_of(moments) * self.interval))
        assert existing.times is not None
        self._warn_of_late_readings(late, tags, existing, warnings)
        times = np.setdiff1d(wanted, existing.times, assume_unique=True)
        reach = min(self.max_hold, self.outage) // self.interval
        previous = (start - self.jitter - 1) // self.interval - np.arange(min(reach, MAX_HELD_ROWS))[::-1]
        if len(times) and len(before := stored(previous * self.interval)):
            # The row before the gap stands in for the holds that ran into it.
            assert before.times is not None
            row = dict(zip(before.tags, before.values[-1], strict=True))
            late = [
                merged((before.times[-1:], np.array([row.get(tag, np.nan)])), new, Warnings())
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


def no_stored_rows(times: Ints) -> Table:
    return Table((), np.empty((0, 0)), NO_SERIES[0])


def as_rows(readings: Readings, config: ModelConfig, warnings: Warnings) -> Table:
    """A whole file as rows: on the grid if there is one, otherwise one for each time."""
    readings, _ = without_wrong_clocks(readings, Pace(first=None, newest=None, spacing=0, jump=None), None, warnings)
    if config.input.interval is None:
        return in_time_order(readings, warnings)
    events, grid = as_events(readings), Grid.of(config.input)
    columns = Columns(tags=events.tags, leading=len(events.tags), awaited=None)
    _, rows = grid.close(None, events, columns, no_stored_rows, warnings, flush=True)
    assert rows.times is not None
    due = grid.row_of(np.array([time for time, _ in events.targets], np.int64)) * grid.interval
    labels = dict(zip(due.tolist(), (label for _, label in events.targets), strict=True))
    targets = [labels.get(time) for time in rows.times.tolist()] if labels else None
    return Table(rows.tags, rows.values, rows.times, targets=targets)

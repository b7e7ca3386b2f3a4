"""Irregular readings to evenly spaced rows: which rows there are, and when each closes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND, ModelConfig, ReadingConfig, micros
from trimtab.base.errors import Warnings
from trimtab.base.limits import MAX_HELD_ROWS, MAX_OPEN_READINGS
from trimtab.base.readings import HELD, Events, Readings, Table
from trimtab.base.rows import with_tags
from trimtab.feed.allowance import FILE_ALLOWANCE, Allowance
from trimtab.feed.clocks import Pace, without_wrong_clocks
from trimtab.feed.late import StoredRows, amended, is_any_new, no_rows
from trimtab.feed.sampling import NEVER, Sampling
from trimtab.feed.series import NO_SERIES, OpenRows, Series, as_events, in_time_order, merged, moments_of

_JITTER = 0.05
# Historians store a value that does not change about this often.
_DEFAULT_HOLD = 8 * 3600 * SECOND
_GAP = "No tag had a reading for a long time. That is left as a gap, which readings sent later can fill."


class Closed(NamedTuple):
    open_rows: OpenRows | None
    rows: Table
    amended: Table
    """Rows that had closed before, as late readings have changed them."""


@dataclass(frozen=True)
class Columns:
    """The tags of the rows to make, the important ones first."""

    tags: tuple[str, ...]
    leading: int
    """Only this many make rows. The rest are kept where a row is made anyway."""
    awaited: int | None
    """A row waits for this many, or for all leading ones while the features are not known yet."""
    retiring: bool = False
    """Whether rows stop waiting for a tag that has long been silent."""


@dataclass(frozen=True)
class Grid(Sampling):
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
    ) -> Closed:
        """Add readings, which may close, backfill or amend rows. `flush` closes all, as at a file's end."""
        tags, leading = columns.tags, columns.leading
        sent = dict(zip(events.tags, zip(events.times, events.values, strict=True), strict=True))
        held = opened.series() if opened else {}
        through = opened.closed_through if opened else None
        fresh = [sent.get(tag, NO_SERIES) for tag in tags]
        series = [merged(held.get(tag, NO_SERIES), sent.get(tag, NO_SERIES), warnings, through) for tag in tags]
        moments = moments_of(fresh[:leading])
        backfilled = changed = rows = no_rows(tags)
        if through is not None and any(len(times) and times.min() <= through + self.jitter for times, _ in fresh):
            late = [self._late(held.get(tag, NO_SERIES), new, through) for tag, new in zip(tags, fresh, strict=True)]
            known = moments_of(series[:leading])
            backfilled, changed = self._take_late(late, columns, known, stored, warnings, allowance)
        if len(moments):
            # Data time is the request's own, so that one reading dated years ahead does not hurry every later row.
            now, known = int(moments.max()), moments_of(series[:leading])
            horizon = now + self.jitter if flush else self._horizon(series[:leading], now, columns, through)
            times = self._row_times(known, through, horizon, len(tags), allowance, warnings)
            rows = self.sample(tags, series, times, known)
            through = int(times[-1]) if len(times) else through
        # Tags that make no rows may come for ever without those that do, and must not fill the open rows.
        spare = MAX_OPEN_READINGS // (2 * len(tags) or 1)
        series[leading:] = [(times[-spare:], values[-spare:]) for times, values in series[leading:]]
        return Closed(OpenRows.after(through, tags, series), _joined(backfilled, rows), changed)

    def close_scans(
        self, opened: OpenRows | None, scans: Table, warnings: Warnings, allowance: Allowance
    ) -> Closed | None:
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
        chosen, holds = self.chosen(times, at)
        through = at.item(-1) if len(at) else opened.closed_through
        start = max(0, int(times.searchsorted(through, "right")) - 1)
        still_open = OpenRows(
            tags=scans.tags,
            counts=np.full(width, len(times) - start),
            times=np.tile(times[start:], width),
            values=values[start:].T.flatten(),
            closed_through=through,
        )
        ages = np.where(holds, self.ages(times[chosen], at), HELD)[:, None].repeat(width, axis=1)
        silences = self.silences(times, at) if HELD in ages else None
        rows = Table(scans.tags, np.where(holds[:, None], values[chosen], np.nan), at, ages=ages, silences=silences)
        return Closed(still_open, rows, no_rows(scans.tags))

    def closing_times(self, events: Events, columns: Columns, rows: Ints) -> Ints:
        """For each row, the time of the reading that closes it when the readings are sent in order."""
        sent = dict(zip(events.tags, events.times, strict=True))
        own = [np.sort(sent.get(tag, NO_SERIES[0])) for tag in columns.tags[: columns.leading]]

        def first_from(times: Ints, moments: Ints) -> Ints:
            return np.append(times, NEVER)[times.searchsorted(moments)]

        answered = reduce(np.maximum, (first_from(times, rows) for times in own[: columns.awaited]))
        return np.minimum(answered, first_from(np.unique(np.concatenate(own)), rows + self.lateness))

    def _horizon(self, series: Sequence[Series], now: int, columns: Columns, through: int | None) -> int:
        """The time up to which rows wait no longer."""
        overdue, awaited = now - self.lateness, series[: columns.awaited]
        if not all(len(times) for times, _ in awaited):
            return overdue
        if through is None and columns.awaited is None and np.ptp(moments_of(series)) <= 2 * self.jitter:
            # Only one scan has come, and more of its tags may be on their way.
            return overdue
        heard = [int(times[-1]) for times, _ in awaited]
        if columns.retiring:
            # Up to the last closed row: after an outage, the first tag that is back must not retire the others.
            heard = [time for time in heard if through is None or through - time <= max(self.max_hold, _DEFAULT_HOLD)]
        return max(overdue, min(heard, default=overdue))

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

    def _late(self, held: Series, new: Series, closed: int) -> Series:
        """Those of a tag's new readings that a closed row would have taken."""
        is_late = new[0] <= (closed if len(held[0]) and held[0][-1] >= closed else closed + self.jitter)
        return merged(NO_SERIES, (new[0][is_late], new[1][is_late]), Warnings())

    def _take_late(
        self,
        late: Sequence[Series],
        columns: Columns,
        known: Ints,
        stored: StoredRows,
        warnings: Warnings,
        allowance: Allowance,
    ) -> tuple[Table, Table]:
        """The rows that late readings make where there are none yet, and the rows that they change."""
        tags, due = columns.tags, np.unique(self.due(moments_of(late)))
        existing, changed = with_tags(stored(due, due), tags), no_rows(tags)
        moments, reach = moments_of(late[: columns.leading]), int(min(self.max_hold, self.outage))
        wanted = moments
        if len(moments):
            wanted = self._row_times(moments, None, int(self.due(moments).max()), len(tags), allowance, Warnings())
        if is_any_new(self, late, existing, warnings) or len(wanted) > len(existing):
            existing = with_tags(stored(due - reach - self.interval, due + self.max_hold + self.jitter), tags)
            changed = amended(self, late, existing, np.concatenate([known, moments]))
        assert existing.times is not None
        if not len(times := np.setdiff1d(wanted, existing.times, assume_unique=True)):
            return no_rows(tags), changed
        start = int(self.due(moments).min())
        if (before := int(existing.times.searchsorted(start)) - 1) >= 0 and start - existing.times[before] <= reach:
            # The row before the gap stands in for the holds that ran into it.
            at = existing.times[before : before + 1]
            late = [
                merged((at, np.array([value])), new, Warnings())
                for value, new in zip(existing.values[before], late, strict=True)
            ]
        return self.sample(tags, late, times, moments), changed


def _joined(first: Table, second: Table) -> Table:
    if not len(first):
        return second
    assert first.times is not None and second.times is not None
    return replace(
        first,
        values=np.concatenate([first.values, second.values]),
        times=np.concatenate([first.times, second.times]),
        ages=np.concatenate([first.cell_ages, second.cell_ages]),
        silences=np.concatenate([first.row_silences, second.row_silences]),
    )


def no_stored_rows(starts: Ints, ends: Ints) -> Table:
    return no_rows(())


def as_rows(readings: Readings, config: ModelConfig, warnings: Warnings) -> Table:
    """A whole file as rows: on the grid if there is one, otherwise one for each time."""
    readings, _ = without_wrong_clocks(readings, Pace(first=None, newest=None, spacing=0, jump=None), None, warnings)
    if config.input.interval is None:
        return in_time_order(readings, warnings)
    events, grid = as_events(readings), Grid.of(config.input)
    columns = Columns(tags=events.tags, leading=len(events.tags), awaited=None)
    rows = grid.close(None, events, columns, no_stored_rows, warnings, flush=True).rows
    assert rows.times is not None
    due = grid.due(np.array([time for time, _ in events.targets], np.int64))
    labels = dict(zip(due.tolist(), (label for _, label in events.targets), strict=True))
    targets = [labels.get(time) for time in rows.times.tolist()] if labels else None
    return Table(rows.tags, rows.values, rows.times, targets=targets)

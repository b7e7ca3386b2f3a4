"""Rows without a grid: one for each distinct time that is sent, or without times, one for each line."""

from dataclasses import replace

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.errors import Warnings
from trimtab.base.readings import Events, Readings, Table
from trimtab.base.rows import columns_by_name, with_tags
from trimtab.feed.allowance import Allowance
from trimtab.feed.grid import Closed, Columns
from trimtab.feed.late import LATE, REPEATED, StoredRows, no_rows
from trimtab.feed.series import CHANGED, in_time_order, moments_of

_SPLIT = f"{LATE} If rows are split across requests, set `input.interval`."


def rows_as_sent(
    readings: Readings,
    columns: Columns,
    newest: int | None,
    stored: StoredRows,
    warnings: Warnings,
    allowance: Allowance,
) -> Closed:
    table, changed = in_time_order(_at_leading_times(readings, columns), warnings, allowance), no_rows(columns.tags)
    times = np.empty(0, np.int64) if newest is None else _times_up_to(readings, newest)
    if not len(times):
        return Closed(None, table, changed)
    existing = with_tags(stored(times, times), columns.tags)
    assert existing.times is not None and table.times is not None
    again = in_time_order(_at_times(readings, existing.times), Warnings(), allowance)
    old, new = existing.values, columns_by_name(again.values, again.tags, columns.tags)
    fills = np.isfinite(new) & np.isnan(old)
    warnings.add("repeated_row", REPEATED, len(existing))
    warnings.add("changed_reading", CHANGED, int((np.isfinite(new) & np.isfinite(old) & (new != old)).sum()))
    warnings.add("late_reading", _SPLIT, int(fills.sum()))
    changed = replace(existing, values=np.where(fills, new, old)).take(np.flatnonzero(fills.any(axis=1)))
    return Closed(None, table.take(np.flatnonzero(~np.isin(table.times, existing.times))), changed)


def _times_up_to(readings: Readings, newest: int) -> Ints:
    times = np.concatenate([np.empty(0, np.int64), *readings.times]) if isinstance(readings, Events) else readings.times
    assert times is not None
    return np.unique(times[times <= newest]) if times.min(initial=newest + 1) <= newest else times[:0]


def _at_leading_times(readings: Readings, columns: Columns) -> Readings:
    """Other tags and labels make no rows: an empty row would take the place of the readings for its time."""
    leading = set(columns.tags[: columns.leading])
    if isinstance(readings, Table):
        return readings if readings.times is None or not leading.isdisjoint(readings.tags) else readings.take(slice(0))
    if leading.issuperset(readings.tags):
        return Events(readings.tags, readings.times, readings.values)
    series = list(zip(readings.times, readings.values, strict=True))
    rows = np.unique(moments_of([own for tag, own in zip(readings.tags, series, strict=True) if tag in leading]))
    return _at_times(readings, rows)


def _at_times(readings: Readings, rows: Ints) -> Readings:
    if isinstance(readings, Table):
        assert readings.times is not None
        return readings.take(np.flatnonzero(np.isin(readings.times, rows)))
    kept = [np.isin(times, rows) for times in readings.times]
    return Events(
        readings.tags,
        tuple(times[keep] for times, keep in zip(readings.times, kept, strict=True)),
        tuple(values[keep] for values, keep in zip(readings.values, kept, strict=True)),
    )

"""Rows without a grid: one for each distinct time that is sent, or without times, one for each line."""

import numpy as np

from trimtab.base.errors import Warnings
from trimtab.base.readings import Events, Readings, Table
from trimtab.base.rows import columns_by_name
from trimtab.feed.allowance import Allowance
from trimtab.feed.grid import REPEATED, Columns, StoredRows
from trimtab.feed.series import CHANGED, in_time_order, moments_of

_LATE = "Readings came for a row that was already predicted. If rows are split across requests, set `input.interval`."


def rows_as_sent(
    readings: Readings,
    columns: Columns,
    newest: int | None,
    stored: StoredRows,
    warnings: Warnings,
    allowance: Allowance,
) -> Table:
    table = in_time_order(_at_leading_times(readings, columns), warnings, allowance)
    if table.times is None or newest is None or not len(table) or table.times[0] > newest:
        return table
    existing = stored(table.times)
    assert existing.times is not None
    again = table.times.searchsorted(existing.times)
    old, new = columns_by_name(existing.values, existing.tags, table.tags), table.values[again]
    warnings.add("repeated_row", REPEATED, len(again))
    warnings.add("changed_reading", CHANGED, int((np.isfinite(new) & np.isfinite(old) & (new != old)).sum()))
    leading = set(columns.tags[: columns.leading]).intersection(existing.tags)
    wanted = [column for column, tag in enumerate(table.tags) if tag in leading]
    warnings.add("late_reading", _LATE, int((np.isfinite(new) & np.isnan(old))[:, wanted].sum()))
    return table.take(np.delete(np.arange(len(table)), again))


def _at_leading_times(readings: Readings, columns: Columns) -> Readings:
    """Other tags and labels make no rows: an empty row would take the place of the readings for its time."""
    leading = set(columns.tags[: columns.leading])
    if isinstance(readings, Table):
        return readings if readings.times is None or not leading.isdisjoint(readings.tags) else readings.take(slice(0))
    if leading.issuperset(readings.tags):
        return Events(readings.tags, readings.times, readings.values)
    series = list(zip(readings.times, readings.values, strict=True))
    rows = np.unique(moments_of([own for tag, own in zip(readings.tags, series, strict=True) if tag in leading]))
    kept = [np.isin(times, rows) for times in readings.times]
    return Events(
        readings.tags,
        tuple(times[keep] for times, keep in zip(readings.times, kept, strict=True)),
        tuple(values[keep] for values, keep in zip(readings.values, kept, strict=True)),
    )

"""Readings for rows that have closed. The rows become what they would have been, had the readings come in time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.errors import Warnings
from trimtab.base.readings import HELD, Ages, Table
from trimtab.feed.sampling import NEVER, Sampling
from trimtab.feed.series import CHANGED, Series

REPEATED = "Data came again for times that already have a row; it counts once."
LATE = "Readings came for rows that had closed. They are stored and learned from; the predictions stay as issued."

StoredRows = Callable[[Ints, Ints], Table]
"""The rows that exist in some spans of time, given by their ascending starts and ends. Both ends are included."""


def no_rows(tags: tuple[str, ...]) -> Table:
    return Table(tags, np.empty((0, len(tags))), np.empty(0, np.int64))


def is_any_new(sampling: Sampling, late: Sequence[Series], existing: Table, warnings: Warnings) -> bool:
    """Whether the readings are more than a repeat of the rows that they are due in. Warns of what becomes of each."""
    assert existing.times is not None
    if not len(existing):
        return any(len(times) for times, _ in late)
    any_new, ages = False, existing.cell_ages
    for column, (times, values) in enumerate(late):
        due = sampling.due(times)
        row = existing.times.searchsorted(due).clip(max=len(existing) - 1)
        has_row, kept, age = existing.times[row] == due, existing.values[row, column], sampling.ages(times, due)
        # Of several readings for one row only one is used, and the others share its fate.
        is_new = has_row & np.isin(row, row[has_row & _is_better(values, age, kept, ages[row, column])])
        is_changed = has_row & ~is_new & (age == ages[row, column]) & np.isfinite(kept) & (values != kept)
        warnings.add("repeated_row", REPEATED, int((has_row & ~is_new & ~is_changed).sum()))
        warnings.add("changed_reading", CHANGED, int(is_changed.sum()))
        warnings.add("late_reading", LATE, int(is_new.sum()))
        any_new |= bool(is_new.any() or not has_row.all())
    return any_new


def amended(sampling: Sampling, late: Sequence[Series], existing: Table, moments: Ints) -> Table:
    """Those of the rows that the readings change. `moments` are the times of all known readings that make rows."""
    assert existing.times is not None
    at, values, ages = existing.times, existing.values.copy(), existing.cell_ages.copy()
    for column, (times, readings) in enumerate(late):
        if len(times) and len(at):
            chosen, holds = sampling.chosen(times, at)
            age = sampling.ages(times[chosen], at)
            wins = holds & _is_better(readings[chosen], age, values[:, column], ages[:, column])
            # A held cell goes with the last row that had a reading of its own, unless a late reading lies between.
            source = np.maximum.accumulate(np.where(wins | (ages[:, column] < HELD), np.arange(len(at)), -1))
            is_later = sampling.due(times[chosen]) > np.where(source < 0, -NEVER, at[source])
            wins |= holds & (ages[:, column] == HELD) & (is_later | wins[source])
            values[wins, column], ages[wins, column] = readings[chosen][wins], age[wins]
    before = existing.row_silences
    silences = np.minimum(before, sampling.silences(np.concatenate([moments, at[before == 0]]), at))
    after = replace(existing, values=values, ages=ages, silences=silences)
    return after.take(np.flatnonzero(differing(existing, after).any(axis=1) | (silences != before)))


def differing(before: Table, after: Table) -> Bools:
    """The cells in which two states of the same rows differ."""
    is_same = (before.values == after.values) | (np.isnan(before.values) & np.isnan(after.values))
    return np.asarray(~is_same | (before.cell_ages != after.cell_ages))


def overlaid(rows: Table, changed: Table) -> Table:
    """Some rows, with `changed` in place of those that it has too. Both have the same tags."""
    assert rows.times is not None and changed.times is not None
    _, ours, theirs = np.intersect1d(rows.times, changed.times, assume_unique=True, return_indices=True)
    values, ages, silences = rows.values.copy(), rows.cell_ages.copy(), rows.row_silences.copy()
    values[ours], ages[ours] = changed.values[theirs], changed.cell_ages[theirs]
    silences[ours] = changed.row_silences[theirs]
    if rows.ages is None and changed.ages is None:
        return replace(rows, values=values)
    return replace(rows, values=values, ages=ages, silences=silences)


def _is_better(values: Floats, ages: Ages, kept: Floats, kept_ages: Ages) -> Bools:
    """A reading that is nearer the row, or a good one in place of a bad one of the same time."""
    mends = (ages == kept_ages) & (ages < HELD) & np.isnan(kept) & ~np.isnan(values)
    return np.asarray((ages < kept_ages) | mends)

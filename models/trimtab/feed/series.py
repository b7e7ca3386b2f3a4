"""Each tag's readings at times of its own."""

from collections.abc import Sequence

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.errors import InputError, LimitError, Warnings
from trimtab.base.limits import MAX_OPEN_READINGS
from trimtab.base.readings import Events, Readings, Table
from trimtab.base.snapshot import record
from trimtab.feed.allowance import FILE_ALLOWANCE, Allowance

CHANGED = "A tag and time came again with another value; the first value is kept."

Series = tuple[Ints, Floats]
NO_SERIES: Series = (np.empty(0, np.int64), np.empty(0))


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
        times, values = (np.concatenate(column) for column in zip(NO_SERIES, *series, strict=True))
        return cls(tags, counts, times, values, through)

    def series(self) -> dict[str, Series]:
        ends = np.cumsum(self.counts).tolist()
        spans = zip(self.tags, [0, *ends], ends, strict=False)
        return {tag: (self.times[start:end], self.values[start:end]) for tag, start, end in spans}


def moments_of(series: Sequence[Series]) -> Ints:
    return np.concatenate([NO_SERIES[0], *(times for times, _ in series)])


def merged(old: Series, new: Series, warnings: Warnings, reported_through: int | None = None) -> Series:
    """In time order, with one reading a time: the first good one that came."""
    if not len(new[0]):
        return old
    times, values = np.concatenate([old[0], new[0]]), np.concatenate([old[1], new[1]])
    if (times[1:] > times[:-1]).all():
        return times, values
    good_first = np.isnan(values).argsort(kind="stable")
    times, values = times[good_first], values[good_first]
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


def in_time_order(readings: Readings, warnings: Warnings, allowance: Allowance = FILE_ALLOWANCE) -> Table:
    """One row for each distinct time. A table without times stays as it is."""
    if isinstance(readings, Table) and (readings.times is None or (readings.times[1:] > readings.times[:-1]).all()):
        return readings
    events = as_events(readings)
    series = [merged(NO_SERIES, pair, warnings) for pair in zip(events.times, events.values, strict=True)]
    # A table keeps its rows that are blank throughout.
    times = np.unique(
        readings.times if isinstance(readings, Table) and readings.times is not None else moments_of(series)
    )
    if not allowance.has_room(len(times) * len(series), sum(len(at) for at, _ in series)):
        raise LimitError(f"The tags have {len(times):,} different times. Set `input.interval` to put them on a grid.")
    values = np.full((len(times), len(series)), np.nan)
    for column, (at, readings_of_tag) in enumerate(series):
        values[times.searchsorted(at), column] = readings_of_tag
    if isinstance(readings, Events) and 2 * sum(len(at) for at, _ in series) < values.size:
        warnings.add("sparse_rows", "The tags do not share their times. Set `input.interval` to put them on a grid.")
    labels = dict(events.targets)
    return Table(events.tags, values, times, targets=[labels.get(time) for time in times.tolist()] if labels else None)

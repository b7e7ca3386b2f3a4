"""Local clock times to UTC, across both clock changes."""

from datetime import timedelta, tzinfo

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab_service.ingest.columns import grouped
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.values.dates import DAY, EPOCH, MICROSECOND, NONE


def to_utc(clocks: Ints, series: Ints | None, context: Context) -> Ints:
    """UTC for each local time, or NONE for one that the clocks skipped.

    The order within each of `series` tells the two passes of the autumn hour apart. None means that it says nothing.
    """
    name = context.zone
    if name is None:
        message = "The times state no zone, so they were taken as UTC. Set `input.timezone` to the plant's zone."
        context.warn("no_timezone", message)
        return clocks
    before, after = _offsets(clocks, name)
    times = clocks - before
    skipped, repeated = before < after, before > after
    if skipped.any():
        times[skipped] = NONE
        message = f"The clocks of {name} skipped {_text(clocks[skipped][0])}, so data at such times was left out."
        context.warn("skipped_time", f"{message} Check `input.timezone`.", int(skipped.sum()))
    if repeated.any():
        second, open_ = _passes(clocks, repeated, series)
        times[second] = (clocks - after)[second]
        if open_.any():
            message = f"The clocks of {name} showed {_text(clocks[open_][0])} twice, and the data does not say which"
            context.warn("repeated_time", f"{message}. The first was taken. Send times with offsets.", int(open_.sum()))
    return times


def _text(clock: int) -> str:
    return f"{EPOCH + timedelta(microseconds=int(clock)):%Y-%m-%d %H:%M}"


def _offsets(clocks: Ints, zone: tzinfo) -> tuple[Ints, Ints]:
    """Each time's offset by the rules before and after a clock change. They differ only within the change."""

    def offsets(times: Ints, fold: int) -> Ints:
        local = ((EPOCH + timedelta(microseconds=time)).replace(fold=fold) for time in times.tolist())
        return np.array([(zone.utcoffset(time) or timedelta()) // MICROSECOND for time in local], np.int64)

    first = clocks.min() // DAY
    day = clocks // DAY - first
    days = np.flatnonzero(np.bincount(day))
    early, late = np.zeros((2, days[-1] + 1), np.int64)
    early[days], late[days] = offsets((first + days) * DAY, 0), offsets((first + days + 1) * DAY, 1)
    before, after = early[day], early[day]
    near = (early != late)[day]
    if near.any():
        times, which = np.unique(clocks[near], return_inverse=True)
        before[near], after[near] = offsets(times, 0)[which], offsets(times, 1)[which]
    return before, after


def _passes(clocks: Ints, repeated: Bools, series: Ints | None) -> tuple[Bools, Bools]:
    """Which of the repeated times are in the second pass, and which the order leaves open."""
    second, open_ = np.zeros(len(clocks), bool), repeated.copy()
    for members in [] if series is None else grouped(series, int(series.max()) + 1):
        if not repeated[members].any():
            continue
        if np.sign(np.diff(clocks[members])).sum() < 0:
            members = members[::-1]
        inside = members[repeated[members]]
        for night in np.split(inside, np.flatnonzero(np.abs(np.diff(clocks[inside])) > DAY) + 1):
            steps = np.diff(clocks[night])
            back = np.flatnonzero(steps < 0)
            if len(back) == 1:
                second[night[back[0] + 1 :]] = True
            elif len(back) == 0 and len(night) % 2 == 0 and not steps[::2].any():
                # Hourly data, or data sorted by local time: each time comes twice in a row.
                second[night[1::2]] = True
            else:
                continue
            open_[night] = False
    return second, open_

"""Local clock times to UTC, across both clock changes."""

from datetime import UTC, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest.columns import grouped
from trimtab_service.ingest.context import Context, Repeat
from trimtab_service.ingest.times.dates import DAY, EPOCH, MICROSECOND, MINUTE, NONE

_THROUGH = "readings: zoneless through"
_FIX = "Set `input.timezone` to the zone of those that state none, such as Europe/Amsterdam or UTC."


def keep_one_clock(zoned: bool, context: Context) -> None:
    """Times that all lack a zone are one clock. Beside times that have one, they could be hours off."""
    memory = context.memory
    if not context.input.timezone and memory.zoned is (not zoned):
        theirs = "zoneless" if zoned else "zoned"
        whose = "the readings" if theirs in memory.answers("readings: times") else "the lab results"
        whose = f"{whose} before them" if theirs in context.answers("times") else whose
        these, those = ("a zone", "do not") if zoned else ("no zone", "do")
        message = f"These times state {these}, but those of {whose} {those}, so they could be hours apart. {_FIX}"
        raise InputError(message, setting="input.timezone")
    if context.input.timezone and memory.answers("readings: times") == ["zoneless"] and not memory.answers(_THROUGH):
        memory.prove(_THROUGH, str(memory.position.newest or NONE))
    context.prove("times", "zoned" if zoned else "zoneless")


def as_stored(times: Ints, context: Context) -> Ints:
    """Rows that came before `input.timezone` was set stay on their own clock, so their samples must be put on it."""
    if not (through := context.memory.answers(_THROUGH)) or not context.input.timezone:
        return times
    zone, clocks = ZoneInfo(context.input.timezone), times.copy()
    rows = np.flatnonzero((times != NONE) & (times < int(through[0]) + DAY))
    clocks[rows] = [clock_at(time, zone) for time in times[rows].tolist()]
    return np.where(clocks <= int(through[0]), clocks, times)


def clock_at(time: int, zone: tzinfo | None) -> int:
    moment = (EPOCH + time * MICROSECOND).replace(tzinfo=UTC).astimezone(zone or UTC)
    return (moment.replace(tzinfo=None) - EPOCH) // MICROSECOND


def mixed_zones(zoned: str, zoneless: str) -> InputError:
    return InputError(
        f"The time in {zoned} states a zone, but that in {zoneless} does not. {_FIX}", setting="input.timezone"
    )


def to_utc(clocks: Ints, zone: tzinfo, series: Ints | None, context: Context) -> Ints:
    """UTC for each local time, or NONE for one that the clocks skipped.

    The order within each of `series` tells the two passes of the autumn hour apart. None means that it says nothing.
    """
    before, after = _offsets(clocks, zone)
    times = clocks - before
    skipped, repeated = before < after, before > after
    if skipped.any():
        times[skipped] = NONE
        message = f"The clocks of {zone} skipped {_text(clocks[skipped][0])}, so data at such times was left out."
        context.warn("skipped_time", f"{message} Check `input.timezone`.", int(skipped.sum()))
    left = repeated.copy()
    while left.any():
        row = int(np.flatnonzero(left)[clocks[left].argmin()])
        night, length = left & (clocks < clocks[row] + DAY), int(before[row] - after[row])
        second, open_ = _passes(clocks, night, series, length)
        is_open = bool(open_[night].all())
        # A tag that changed once, while the others show both passes, had its new value by the second at the latest.
        times[second if is_open else second | open_] += length
        repeat = Repeat(
            change=_end_of_repeat(int(clocks[row]), length, zone) - int(before[row]),
            length=length,
            open_times=times[open_],
            is_open=is_open,
            doubt=f"The clocks of {zone} showed {_text(clocks[open_.argmax()])} twice, and either could be meant.",
        )
        context.found.repeats.append(repeat)
        left &= ~night
    return times


def _end_of_repeat(clock: int, length: int, zone: tzinfo) -> int:
    minutes = np.arange(clock - clock % MINUTE, clock + length + MINUTE, MINUTE)
    before, after = _offsets(minutes, zone)
    return int(minutes[(before > after).argmin()])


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


def _passes(clocks: Ints, night: Bools, series: Ints | None, length: int) -> tuple[Bools, Bools]:
    """Which of one night's repeated times are in the second pass, and which the order leaves open."""
    second, open_ = np.zeros(len(clocks), bool), night.copy()
    if series is None:
        return second, open_
    near = np.flatnonzero(np.abs(clocks - clocks[night.argmax()]) < DAY)
    for members in grouped(series[near], int(series[near].max()) + 1):
        rows = near[members]
        if night[rows].any() and (shown := _second_pass(clocks[rows], night[rows], length)) is not None:
            second[rows], open_[rows] = shown, False
    if open_.any() and second.any():
        # A tag that seldom changes shows nothing itself, but may stand in time order among those that do.
        shown = _second_pass(clocks[near], night[near], length)
        if shown is not None and (shown == second[near])[~open_[near]].all():
            second[near], open_[near] = shown, False
    return second, open_


def _second_pass(clocks: Ints, repeated: Bools, length: int) -> Bools | None:
    """Which times of one series are in the second pass. None if their order does not say."""
    steps = np.diff(clocks)
    is_change = repeated[1:] & repeated[:-1] & (2 * np.abs(steps) >= length)
    order = np.arange(len(clocks))[:: -1 if np.sign(steps[~is_change]).sum() < 0 else 1]
    inside, second = order[repeated[order]], np.zeros(len(clocks), bool)
    steps = np.diff(clocks[inside])
    back = np.flatnonzero(steps < 0)
    if len(back) == 1:
        second[inside[back[0] + 1 :]] = True
    elif len(back):
        return None
    elif len(inside) % 2 == 0 and not steps[::2].any():
        # Hourly data, or data sorted by local time: each time comes twice in a row.
        second[inside[1::2]] = True
    else:
        # One pass only: the first if it goes on from earlier times, and the second if it leads into later ones.
        outside, first, last = clocks[~repeated], clocks[inside[0]], clocks[inside[-1]]
        leads = ((outside > last) & (outside <= last + length)).any()
        if leads == ((outside < first) & (outside >= first - length)).any():
            return None
        second[inside] = leads
    return second

"""Readings from a wrong clock. One of them would become the feed's present, and make every real reading late."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND
from trimtab.base.errors import Warnings
from trimtab.base.readings import Events, Readings
from trimtab.base.snapshot import record

_MINUTE = 60 * SECOND
_YEAR = 365 * 1440 * _MINUTE
_TOLERANCE = 10 * _MINUTE
_JUMP_SPACINGS = 10
_STRAY_DISTANCE, _MOST_STRAYS = 10 * _YEAR, 2
_STEADY = 3
_OUTRUNNING_TIMES, _OUTRUN = 30, 60 * _MINUTE


@record("feed.jump")
class Jump:
    """Readings that have been dropped, one request after another, for lying in the future."""

    first: int
    last: int
    count: int
    began_at: int
    """By the wall clock."""


@dataclass(frozen=True)
class Pace:
    """What a feed's own readings say about the time."""

    first: int | None
    newest: int | None
    spacing: int
    jump: Jump | None


def times_of(readings: Readings) -> Ints:
    if isinstance(readings, Events):
        return np.concatenate([np.array([time for time, _ in readings.targets], np.int64), *readings.times])
    return np.empty(0, np.int64) if readings.times is None else readings.times


def within(readings: Readings, low: float, high: float) -> Readings:
    """The readings and labels from one time to another, both included."""
    if not isinstance(readings, Events):
        assert readings.times is not None
        return readings.take(np.flatnonzero((readings.times >= low) & (readings.times <= high)))
    kept = [(times >= low) & (times <= high) for times in readings.times]
    return replace(
        readings,
        times=tuple(times[keep] for times, keep in zip(readings.times, kept, strict=True)),
        values=tuple(values[keep] for values, keep in zip(readings.values, kept, strict=True)),
        targets=[target for target in readings.targets if low <= target[0] <= high],
    )


def without_wrong_clocks(
    readings: Readings, pace: Pace, now: int | None, warnings: Warnings
) -> tuple[Readings, Jump | None]:
    """`now` is the wall clock. Without it, as in a backtest, only times that are years from all others are wrong."""
    times = times_of(readings)
    if not len(times):
        return readings, pace.jump
    earliest, latest = int(times.min()), int(times.max())
    anchor = earliest if pace.first is None else pace.first
    if earliest and anchor - earliest < _STRAY_DISTANCE > latest - earliest and (now is None or latest <= now):
        return readings, None

    distinct = np.unique(times)
    low, high = _without_strays(distinct, pace.first, now is None)
    slip, jump = (None, None) if now is None else _first_slip(distinct[distinct >= low], pace, now)
    high = high if slip is None else slip - 1
    for code, wrong, where in (("stray_reading", times < low, "past"), ("future_reading", times > high, "future")):
        if wrong.any():
            first = np.datetime_as_string(times[wrong].min().astype("datetime64[us]"), "s", "UTC")
            message = f"Readings that jump to {first}, far in the {where}, were dropped. Check the sender's clock."
            warnings.add(code, message, int(wrong.sum()))
    return (readings if low <= earliest and latest <= high else within(readings, low, high)), jump


def is_ahead(time: int, now: int) -> bool:
    return time > now + _TOLERANCE


def was_ahead_throughout(readings: Readings, pace: Pace, now: int) -> bool:
    """Whether the feed began on a wrong clock, which these readings show to have been put right."""
    if pace.first is None or not is_ahead(pace.first, now):
        return False
    times = times_of(readings)
    return bool(len(times) and not is_ahead(times.max(), now))


def _without_strays(times: Ints, feed_first: int | None, both_ends: bool) -> tuple[float, float]:
    """The span that leaves out a time or two lying years from the rest, such as a reset clock's 1970."""
    known = times if feed_first is None else np.union1d(times, [feed_first])
    if known.tolist() == [0] and not both_ends:
        return 1, np.inf
    low, high = -np.inf, np.inf
    for gap in np.flatnonzero(np.diff(known) > _STRAY_DISTANCE).tolist():
        before, beyond = gap + 1, len(known) - gap - 1
        # Between equals, the one that sits at the epoch is the stray.
        is_earlier = before < beyond or known[gap] < _YEAR
        if before <= _MOST_STRAYS and (is_earlier if feed_first is None else known[gap] < feed_first):
            low = known[gap + 1]
        elif both_ends and beyond <= _MOST_STRAYS < before:
            high = min(high, known[gap])
    return low, high


def _first_slip(times: Ints, pace: Pace, now: int) -> tuple[int | None, Jump | None]:
    """The first time that jumps into the future. A feed that runs ahead steadily, as a simulator does, is let be."""
    known = times if pace.newest is None else np.append(pace.newest, times[times > pace.newest])
    if not len(known):
        return None, None
    if pace.newest is None and known[0] > now + _YEAR:
        landings = [0]
    else:
        gaps = np.diff(known)
        spacing = pace.spacing or (int(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) > 1 else 0)
        # With no pace to go by, a feed that is already ahead may be a slow one.
        usual = _JUMP_SPACINGS * spacing or (_YEAR if known[0] > now + _TOLERANCE else 0)
        landings = (np.flatnonzero((gaps > max(usual, _TOLERANCE)) & (known[1:] > now + _TOLERANCE)) + 1).tolist()
    for landing, end in zip(landings, [*landings[1:], len(known)], strict=False):
        jump = Jump(first=known.item(landing), last=known.item(end - 1), count=end - landing, began_at=now)
        nothing_else = known[landing] == times[0]
        if nothing_else and (earlier := pace.jump) and 0 <= jump.first - earlier.last < _YEAR:
            jump = replace(earlier, last=jump.last, count=earlier.count + jump.count - (jump.first == earlier.last))
        if not _is_simulated(jump, known.item(landing - 1) if landing else None, now):
            return known.item(landing), jump
    return None, None


def _is_simulated(jump: Jump, before: int | None, now: int) -> bool:
    if before is not None and jump.first - before > _YEAR:
        return False
    if before is None or before > now + _TOLERANCE:
        return jump.count >= _STEADY
    # A clock that is merely set wrong ticks no faster than the wall clock.
    return jump.count >= _OUTRUNNING_TIMES and jump.last - jump.first > now - jump.began_at + _OUTRUN

"""The hour that the clocks show twice in autumn. Where a request does not say which pass it is in, its feed may."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab.base.readings import Events, Readings
from trimtab.feed.clocks import times_of, within
from trimtab_service.ingest.context import Context, Repeat
from trimtab_service.ingest.memory import LayoutMemory, Position
from trimtab_service.ingest.times.dates import DAY, MINUTE

_KEPT_FOR, _MOST_MOMENTS = 7 * DAY, 1_000
_LIVE = 10 * MINUTE
_SLACK = 1.5
_FIX = "Send them with the readings around them, or with offsets."
_MIXER = 0x9E37_79B9_7F4A_7C15


@dataclass(frozen=True, kw_only=True)
class _Sent:
    """What came in the two passes. It is stored as JSON."""

    change: int
    newest: dict[str, int]
    """By tag."""
    moments: list[list[int]]
    """Each time that a request held, with a digest of its readings."""


def in_their_pass(readings: Readings, context: Context) -> Readings:
    """The readings, in the pass that the feed has come to if the body left that open. If nothing says, they go."""
    memory, repeats = context.memory, context.found.repeats
    known = _Sent(**memory.repeated_hour) if memory.repeated_hour else None
    if not repeats:
        if known and times_of(readings).max(initial=0) > known.change + _KEPT_FOR:
            memory.repeated_hour = None
        return readings
    hour = repeats[-1]
    if known is None or known.change != hour.change:
        known = _Sent(change=hour.change, newest={}, moments=[])
    is_first_reading = not memory.passes
    if is_first_reading:
        memory.passes = [_verdict(readings, known, hour, memory) if hour.is_open else None]
    for each in repeats:
        verdict = memory.passes[0] if each is hour else None
        if verdict is None and each.is_open:
            context.warn("repeated_time", f"{each.doubt} Such readings were left out. {_FIX}", len(each.open_times))
            readings = _without(readings, each)
        elif verdict is None:
            context.warn(
                "repeated_time", f"{each.doubt} Such readings count from the later. {_FIX}", len(each.open_times)
            )
        elif verdict:
            readings = _moved(readings, each)
    if is_first_reading:
        memory.repeated_hour = vars(_joined(known, _summary(readings, hour)))
    return readings


def _verdict(readings: Readings, known: _Sent, hour: Repeat, memory: LayoutMemory) -> bool | None:
    """Whether they are of the second pass."""
    if not (sent := _summary(readings, hour)).moments:
        return None
    resent = _is_resent(sent, known, hour)
    return _follows(sent, known, hour, memory.position) if resent is None else resent


def _is_resent(sent: _Sent, known: _Sent, hour: Repeat) -> bool | None:
    """Whether these very readings came in the second pass, or in the first. None if they are new."""
    seen = {(time, digest) for time, digest in known.moments}
    times, counts = {time for time, _ in seen}, Counter(digest for _, digest in seen)
    newest = _own_newest(sent, known)
    for shift in (hour.length, 0):
        met = [(time + shift, digest) for time, digest in sent.moments if time + shift in times]
        same = [moment for moment in met if moment in seen]
        # A plant at rest reads the same in both passes, so only a retry or readings that move prove anything.
        if 2 * len(same) > len(met) and any(counts[digest] == 1 or time == newest for time, digest in same):
            return shift > 0
    return None


def _follows(sent: _Sent, known: _Sent, hour: Repeat, position: Position) -> bool | None:
    """Whether new readings go on from the feed's in the second pass, or in the first. None if they do neither."""
    first, last = sent.moments[0][0], sent.moments[-1][0]
    times = sorted({time for time, _ in known.moments})
    step = _SLACK * (np.median(np.diff(times)) if len(times) > 1 else hour.length)
    if (own := _own_newest(sent, known)) is not None:
        fills_gap = first not in times and first + hour.length in times and last + hour.length <= own
        if fills_gap or own < first <= own + step:
            return False
        if own + step >= hour.change:
            return True
    if position.now is not None and abs(last + hour.length - position.now) < _LIVE:
        return True
    if position.now is not None and first - _LIVE < position.now < hour.change:
        return False
    newest = max(known.newest.values(), default=position.newest)
    if newest is None or not first - max(hour.length, _SLACK * position.spacing) <= newest < hour.change + hour.length:
        return None
    return 2 * (newest - last) >= hour.length


def _own_newest(sent: _Sent, known: _Sent) -> int | None:
    return max((known.newest[tag] for tag in sent.newest if tag in known.newest), default=None)


def _summary(readings: Readings, hour: Repeat) -> _Sent:
    inside = within(readings, hour.change - hour.length, hour.change + hour.length - 1)
    events = inside if isinstance(inside, Events) else Events.of(inside)
    moments = np.unique(times_of(events))
    digests, newest = np.zeros(len(moments), np.uint64), {}
    for tag, times, values in zip(events.tags, events.times, events.values, strict=True):
        if len(times):
            bits = np.ascontiguousarray(values).view(np.uint64) ^ np.uint64(zlib.crc32(tag.encode()))
            for _ in range(2):
                bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(_MIXER)
            np.add.at(digests, moments.searchsorted(times), bits)
            newest[tag] = int(times.max())
    pairs = zip(moments.tolist(), (digests >> np.uint64(24)).tolist(), strict=True)
    return _Sent(change=hour.change, newest=newest, moments=list(map(list, pairs)))


def _joined(known: _Sent, sent: _Sent) -> _Sent:
    newest = known.newest | {tag: max(time, known.newest.get(tag, time)) for tag, time in sent.newest.items()}
    moments = sorted(set(map(tuple, [*known.moments, *sent.moments])))[-_MOST_MOMENTS:]
    return replace(known, newest=newest, moments=list(map(list, moments)))


def _moved(readings: Readings, hour: Repeat) -> Readings:
    def later(times: Ints) -> Ints:
        return times + hour.length * ((times >= hour.change - hour.length) & (times < hour.change))

    if not isinstance(readings, Events):
        return replace(readings, times=later(times_of(readings)))
    targets = [(later(np.array([time])).item(), label) for time, label in readings.targets]
    return replace(readings, times=tuple(map(later, readings.times)), targets=targets)


def _without(readings: Readings, hour: Repeat) -> Readings:
    def outside(times: Ints) -> Bools:
        return (times < hour.change - hour.length) | (times >= hour.change)

    if not isinstance(readings, Events):
        return readings.take(np.flatnonzero(outside(times_of(readings))))
    return replace(
        readings,
        times=tuple(times[outside(times)] for times in readings.times),
        values=tuple(values[outside(times)] for times, values in zip(readings.times, readings.values, strict=True)),
        targets=[target for target in readings.targets if outside(np.array(target[0]))],
    )

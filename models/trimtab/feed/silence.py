"""Telling an outage from the silences that a compressed feed has anyway, by what the feed has done before."""

from bisect import bisect_left, insort
from collections import deque
from dataclasses import field, replace

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab.base.snapshot import record

_REMEMBERED = 500
_LEAST_TO_JUDGE = 10
# A feed is polled if nearly every row has a reading, and one tag has been in each of the last so many that had.
_POLLED_FOR, _MOST_SILENT = 100, 0.1
# Otherwise a silence may last this many times as long as all but one in so many.
_TOLERANCE, _RARE = 3, 100


def _none() -> Ints:
    return np.empty(0, np.int64)


@record("silences")
class Silences:
    """Rows in which none of a model's tags has a new reading are silent. All others are counted here as fresh."""

    fresh: int = 0
    lengths: Ints = field(default_factory=_none)
    ends: Ints = field(default_factory=_none)
    """The recent silences: how many rows each lasted, and how many fresh rows came before it."""
    running: int = 0
    """The length so far of a silence that is going on."""
    missed: Ints = field(default_factory=_none)
    """For each tag, the count of fresh rows as of the last in which it had no reading."""


def find_outages(state: Silences, held: Bools, whole: Ints) -> tuple[Silences, Bools]:
    """Which rows lie in a silence that is unusual for the feed.

    `held` has a column for each of the model's tags. `whole` is `Table.silences`, by which an outage of the whole feed
    is known from its first row on.
    """
    stale = np.zeros(len(held), bool)
    if len(state.missed) != held.shape[1]:
        state = replace(state, missed=np.zeros(held.shape[1], np.int64))
    if not state.running and not held.any():
        return replace(state, fresh=state.fresh + len(held)), stale

    silent: Bools = np.asarray(held.all(axis=1))
    counts = state.fresh + np.cumsum(~silent)
    missed, oldest_miss = state.missed.copy(), np.full(len(held), state.fresh + len(held))
    for tag in range(held.shape[1]):
        own = np.maximum.accumulate(np.where(held[:, tag] & ~silent, counts, missed[tag]))
        missed[tag], oldest_miss = own[-1], np.minimum(oldest_miss, own)

    memory, running = _Memory(state), state.running
    if running and not silent[0]:
        memory.add(running, state.fresh)
        running = 0
    for start, stop in np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2).tolist():
        fresh, length = counts.item(start), running + stop - start
        usual = memory.longest_usual(fresh, streak=fresh - oldest_miss.item(start))
        if max(length, whole.item(start), whole.item(stop - 1)) > usual:
            stale[start:stop] = np.maximum(np.arange(running + 1, length + 1), whole[start:stop]) > usual
        running = length if stop == len(held) else 0
        if not running:
            memory.add(length, fresh)
    lengths, ends = np.array(memory.recent, np.int64).reshape(-1, 2).T.copy()
    return Silences(fresh=counts.item(-1), lengths=lengths, ends=ends, running=running, missed=missed), stale


class _Memory:
    def __init__(self, state: Silences) -> None:
        self.recent = deque(zip(state.lengths.tolist(), state.ends.tolist(), strict=True))
        self._by_length = sorted(state.lengths.tolist())

    def add(self, length: int, fresh: int) -> None:
        self._forget(fresh)
        self.recent.append((length, fresh))
        insort(self._by_length, length)

    def longest_usual(self, fresh: int, streak: int) -> float:
        self._forget(fresh)
        if (known := min(fresh, _REMEMBERED)) < _LEAST_TO_JUDGE:
            return np.inf
        if streak >= min(fresh, _POLLED_FOR) and len(self.recent) <= _MOST_SILENT * known:
            return 0
        rank = 1 + known // _RARE
        return _TOLERANCE * int(self._by_length[-rank] if rank <= len(self._by_length) else 1)

    def _forget(self, fresh: int) -> None:
        while self.recent and self.recent[0][1] <= fresh - _REMEMBERED:
            del self._by_length[bisect_left(self._by_length, self.recent.popleft()[0])]

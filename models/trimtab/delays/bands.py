"""Each tag's mean over bands of lags that widen with age.

A lag counts steps of the usual row interval, so a gap in time does not make old readings look recent.
"""

from itertools import pairwise
from operator import sub

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record

REACH = 544
"""The number of lags, from 0."""
BANDS = 32
FIXED_EDGES = (0, 1, 2, 4, 7, 10, 14, 19, 25, 32, 41, 52, 65, 81, 100, 123, 151, 185, 226, 275, 333, 400, 470, REACH)
"""The remaining edges go where a model wants to look more closely."""

_INTERVALS = 15
"""The usual row interval is the median of this many."""
_GAP = 1.5
_SEALED_STEPS = 16
_CACHED_CELLS, _SHARING_ROWS = 1024, 40


@record("delays.past")
class Past:
    """The readings of the last steps, in two parts, so that a store need not write them all for every row."""

    older: Floats
    newer: Floats
    places: tuple[int, ...]
    """The times or numbers of the last rows."""

    @classmethod
    def of(cls, rows: Floats) -> "Past":
        """A past in which the first of the rows had always been read."""
        return cls(np.concatenate([np.repeat(rows[:1], REACH + _SEALED_STEPS, axis=0), rows[1:]]), rows[:0], ())

    def newest(self, count: int) -> Floats:
        return np.concatenate([self.older, self.newer])[-count:]


def banded(past: Past, x: Floats, places: Ints, edges: Ints | None) -> tuple[Floats, Past]:
    """For each row, a block of tags for each band but the first, which is the row itself; and the next past.

    Without `edges`, only the past is wanted.
    """
    means = np.empty((len(x), 0 if edges is None else (BANDS - 1) * x.shape[1]))
    known = [*past.places, *places.tolist()]
    intervals = list(map(sub, known[1:], known))
    skipped = _skipped_steps(intervals, len(past.places))
    before = [past.older, past.newer]
    for start, stop in pairwise(sorted({0, *skipped, len(x)})):
        if start in skipped:
            before.append(_bridge(np.concatenate([part[-1:] for part in before])[-1], x[start], skipped[start]))
        steps = np.concatenate([*before, x[start:stop]])
        if edges is not None:
            _band_means(steps, edges, means[start:stop])
        before = [steps[-REACH - _SEALED_STEPS :]]
    kept = before[0].copy() if len(steps) > 2 * REACH else before[0]
    cut = len(kept) - known[-1] // _usual(intervals[-_INTERVALS:]) % _SEALED_STEPS
    return means, Past(kept[max(cut - REACH, 0) : cut], kept[cut:], tuple(known[-_INTERVALS - 1 :]))


def _usual(intervals: list[int]) -> int:
    return max(sorted(intervals)[(len(intervals) - 1) // 2], 1) if intervals else 1


def _skipped_steps(intervals: list[int], earlier_rows: int) -> dict[int, int]:
    """How many steps are missing before each new row that follows a gap."""
    skipped: dict[int, int] = {}
    if not intervals or max(intervals) < (least_gap := _GAP * min(intervals)):
        return skipped
    for end in range(max(earlier_rows, 1), len(intervals) + 1):
        if intervals[end - 1] >= least_gap:
            steps = intervals[end - 1] / _usual(intervals[max(end - _INTERVALS, 0) : end])
            if steps >= _GAP:
                skipped[end - earlier_rows] = int(steps - 0.5)
    return skipped


def _bridge(last: Floats, following: Floats, steps: int) -> Floats:
    """A straight line across a gap, as far back as it matters."""
    ages = np.arange(min(steps, REACH + _SEALED_STEPS), 0, -1)[:, None]
    bridge: Floats = following + (last - following) * (ages / (steps + 1))
    return bridge


@compiled
def _band_means(steps: Floats, edges: Ints, means: Floats) -> None:
    """Each mean is summed afresh: a running sum would make rounding depend on how the feed was cut into requests."""
    count, tags = len(means), steps.shape[1]
    cells, together = steps.reshape(-1), max(_CACHED_CELLS // tags, 1)
    # Unsigned indices spare the check for negative ones, without which the loops are not vectorised.
    one, two, three = np.uint64(tags), np.uint64(2 * tags), np.uint64(3 * tags)
    # Many rows share their sums of four steps.
    total, fours = np.empty(together * tags), np.empty(len(cells) - 3 * tags if count >= _SHARING_ROWS else 0)
    for at in range(np.uint64(len(fours))):
        fours[at] = (cells[at] + cells[at + one]) + (cells[at + two] + cells[at + three])
    for first in range(0, count, together):
        rows = min(together, count - first)
        size = np.uint64(rows * tags)
        for band in range(1, len(edges) - 1):
            for at in range(size):
                total[at] = 0.0
            step, stop = len(steps) - count + first - edges[band + 1] + 1, len(steps) - count + first - edges[band] + 1
            while len(fours) and step + 12 <= stop:
                a, b, c = np.uint64(step * tags), np.uint64((step + 4) * tags), np.uint64((step + 8) * tags)
                for at in range(size):
                    total[at] = total[at] + fours[a + at] + fours[b + at] + fours[c + at]
                step += 12
            while step + 4 <= stop:
                a = np.uint64(step * tags)
                for at in range(size):
                    total[at] += (cells[a + at] + cells[a + one + at]) + (cells[a + two + at] + cells[a + three + at])
                step += 4
            for rest in range(step, stop):
                a = np.uint64(rest * tags)
                for at in range(size):
                    total[at] += cells[a + at]
            share, b = 1 / (edges[band + 1] - edges[band]), np.uint64((band - 1) * tags)
            for row in range(rows):
                a = np.uint64(row * tags)
                for at in range(one):
                    means[first + row, b + at] = total[a + at] * share

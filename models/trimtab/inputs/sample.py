"""The rows that the input model is fitted to: good ones, evenly spread over the last few hundred lab intervals."""

from dataclasses import field
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints, Singles, compiled
from trimtab.base.snapshot import record
from trimtab.base.window import Window

_ROWS = 800


class SampledRows(NamedTuple):
    numbers: Floats
    x: Floats
    steps: Floats
    """The change since the row before."""
    slow: Floats
    """The moving mean."""
    runs: Floats
    """As in `Mended`."""


@record("inputs.sample")
class RowSample:
    readings: Window = field(default_factory=lambda: Window(_ROWS))
    """[row number, readings]."""
    motion: Window = field(default_factory=lambda: Window(_ROWS))
    """[steps, readings less their moving mean, runs], in single precision."""
    latest: Floats | None = None
    """The last good row, and the moving mean there."""
    seen: int = 0
    """The good rows so far."""
    taken: int = 0

    def extended(self, rows: Ints, x: Floats, runs: Floats, good: Bools, span: int, gain: float) -> "RowSample":
        """`span` is the number of rows to stand for, and `gain` that of the moving mean."""
        latest = np.full((2, x.shape[1]), np.nan) if self.latest is None else self.latest.copy()
        readings, motion = np.empty((len(x), 1 + x.shape[1])), np.empty((len(x), 3 * x.shape[1]), np.float32)
        seen, count = _take(rows, x, runs, good, self.seen, span, gain, latest, readings, motion)
        return RowSample(
            readings=self.readings.extended(readings[:count].copy()) if count else self.readings,
            motion=self.motion.extended(motion[:count].copy()) if count else self.motion,
            latest=latest,
            seen=seen,
            taken=self.taken + count,
        )

    def rows(self) -> SampledRows:
        table = self.readings.newest()
        x, (steps, departures, runs) = table[:, 1:], np.hsplit(self.motion.newest().astype(np.float64), 3)
        return SampledRows(numbers=table[:, 0], x=x, steps=steps, slow=x - departures, runs=runs)


@compiled
def _take(
    rows: Ints,
    x: Floats,
    runs: Floats,
    good: Bools,
    seen: int,
    span: int,
    gain: float,
    latest: Floats,
    readings: Floats,
    motion: Singles,
) -> tuple[int, int]:
    width, count = x.shape[1], 0
    for row in range(len(x)):
        if not good[row]:
            continue
        wanted = seen % (1 + min(2 * seen, span) // _ROWS) == 0
        seen += 1
        for tag in range(width):
            reading = x[row, tag]
            if seen == 1:
                latest[0, tag] = latest[1, tag] = reading
            latest[1, tag] += max(gain, 1 / seen) * (reading - latest[1, tag])
            if wanted:
                readings[count, 1 + tag], motion[count, tag] = reading, reading - latest[0, tag]
                motion[count, width + tag], motion[count, 2 * width + tag] = reading - latest[1, tag], runs[row, tag]
            latest[0, tag] = reading
        if wanted:
            readings[count, 0] = rows[row]
            count += 1
    return seen, count

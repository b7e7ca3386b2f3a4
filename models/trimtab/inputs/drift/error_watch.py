"""River's ADWIN on a model's errors.

Errors of neighbouring rows move together, so each run of a few rows gives one value. The detector is rebuilt from a
bounded window at each check: that lets every check scale the errors afresh, and keeps River's objects, which load only
under the version that wrote them, out of the state.
"""

from typing import Self

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record

_RUN_ROWS = 10
_CHECK_ROWS = 250
_WINDOW = 200
_SHORTEST = 8
_GROWTH = 1.5
_RECOVERED = 1.25
_FULL_SCALE = 3.0


@record("monitor-errors")
class ErrorWatch:
    means: Floats
    """The mean error of each run since the last change."""
    run: Floats
    """The open run: its number, its summed error and its labels."""
    checked: int = 0
    """The run at the last check."""
    usual: float | None = None
    """While errors are raised, their mean before that."""

    @classmethod
    def start(cls) -> Self:
        return cls(np.empty(0), np.zeros(3))

    def after(self, rows: Ints, errors: Floats) -> Self:
        means, run = _extend(self.means, self.run, rows, errors)
        if abs(run[0] - self.checked) * _RUN_ROWS < _CHECK_ROWS or len(means) < 2 * _SHORTEST:
            return type(self)(means, run, self.checked, self.usual)
        return type(self)(means, run, int(run[0]), self.usual)._check()

    @property
    def settled(self) -> bool:
        return len(self.means) == _WINDOW

    def _check(self) -> Self:
        latest, older = self.means[-2 * _SHORTEST :], self.means[: len(self.means) // 2]
        level, earlier = float(latest.sum()) / len(latest), float(older.sum()) / len(older)
        if self.usual is not None:
            if level <= _RECOVERED * self.usual:
                return replace(self, means=latest, usual=None)
            return replace(self, usual=None) if self.settled else self
        # ADWIN's bound assumes values from 0 to 1.
        if level > _GROWTH * earlier and _changes(np.minimum(self.means / (_FULL_SCALE * earlier + 1e-100), 1.0)):
            return replace(self, means=self.means[-_SHORTEST:], usual=earlier)
        return self


def _changes(values: Floats) -> bool:
    from river.drift import ADWIN

    detector = ADWIN(clock=4)
    for value in values.tolist():
        detector.update(value)
        if detector.drift_detected:
            return True
    return False


@compiled
def _extend(means: Floats, run: Floats, rows: Ints, errors: Floats) -> tuple[Floats, Floats]:
    extended, size, run = np.empty(len(means) + len(rows)), len(means), run.copy()
    for i in range(size):
        extended[i] = means[i]
    for i in range(len(rows)):
        if not np.isfinite(errors[i]):
            continue
        if rows[i] // _RUN_ROWS != run[0] and run[2] > 0:
            extended[size] = run[1] / run[2]
            size += 1
            run[1] = run[2] = 0.0
        run[0] = rows[i] // _RUN_ROWS
        run[1] += errors[i]
        run[2] += 1
    return extended[max(size - _WINDOW, 0) : size], run

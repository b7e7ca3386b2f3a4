"""Missing inputs: repeat a tag's last reading for a few rows, then infer it from the other tags."""

from functools import cached_property

import numpy as np

from trimtab.arrays import Bools, Floats, Ints, compiled
from trimtab.snapshot import record

REPEAT_ROWS = 5
_BLOCK = 50
_FORGETTING = 0.98
_LEAST_ROWS = 100
# The matrix grows with the square of the tags. Wider models only repeat.
_MOST_TAGS = 1000


@record("filling.moments")
class Moments:
    """Fading sums of z·zᵀ, for z = [1, x - origin]."""

    origin: Floats
    matrix: Floats
    rows: int

    @cached_property
    def _gaussian(self) -> tuple[Floats, Floats, Floats]:
        mean = self.matrix[0, 1:] / self.matrix[0, 0]
        covariance = self.matrix[1:, 1:] / self.matrix[0, 0] - np.outer(mean, mean)
        variance = np.diag(covariance)
        varies = variance > 1e-12 * np.diag(self.matrix)[1:] / self.matrix[0, 0]
        scale = np.sqrt(np.where(varies, variance, 1.0))
        correlation = np.where(np.outer(varies, varies), covariance / np.outer(scale, scale), 0.0)
        np.fill_diagonal(correlation, 1.001)
        return mean + self.origin, scale, np.asarray(np.linalg.inv(correlation), np.float64)

    def infer(self, x: Floats, dead: Bools) -> None:
        """Overwrite the dead cells of `x` by their conditional mean given the rest of the row."""
        mean, scale, precision = self._gaussian
        for row in np.flatnonzero(dead.any(axis=1)):
            gone = np.flatnonzero(dead[row])
            departure = np.where(dead[row], 0.0, (x[row] - mean) / scale)
            implied = np.linalg.solve(precision[np.ix_(gone, gone)], -precision[gone] @ departure)
            x[row, gone] = mean[gone] + scale[gone] * implied


@record("filling.filler")
class Filler:
    moments: Moments | None = None
    waiting: Floats | None = None

    @property
    def ready(self) -> Moments | None:
        return self.moments if self.moments and self.moments.rows >= _LEAST_ROWS else None

    def observed(self, x: Floats) -> "Filler":
        if x.shape[1] > _MOST_TAGS:
            return self
        if self.waiting is not None:
            x = np.concatenate([self.waiting, x])
        moments = self.moments
        whole = len(x) - len(x) % _BLOCK
        for start in range(0, whole, _BLOCK):
            origin = moments.origin if moments else x[0].copy()
            z = np.ones((_BLOCK, x.shape[1] + 1))
            np.subtract(x[start : start + _BLOCK], origin, out=z[:, 1:])
            matrix = z.T @ z
            if moments:
                matrix += _FORGETTING * moments.matrix
            moments = Moments(origin, matrix, _BLOCK + (moments.rows if moments else 0))
        return Filler(moments, x[whole:].copy() if whole < len(x) else None)


@compiled
def repeat_last(readings: Floats, last: Floats, silent_for: Ints) -> tuple[Floats, Bools, Floats, Ints]:
    """The filled rows, the cells that were repeated for too long, and the next `last` and `silent_for`."""
    x = np.empty(readings.shape)
    dead = np.zeros(readings.shape, np.bool_)
    last = last.copy()
    silent_for = silent_for.copy()
    for row in range(readings.shape[0]):
        for tag in range(readings.shape[1]):
            if readings[row, tag] == readings[row, tag]:
                last[tag] = readings[row, tag]
                silent_for[tag] = 0
            else:
                silent_for[tag] += 1
                dead[row, tag] = silent_for[tag] > REPEAT_ROWS
            x[row, tag] = last[tag]
    return x, dead, last, silent_for

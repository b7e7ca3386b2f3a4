"""Missing inputs: repeat a tag's last reading for a few rows, then infer it from the other tags."""

from functools import cached_property

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.base.window import Window

REPEAT_ROWS = 5
_BLOCK = 50
_FORGETTING = 0.98
_LEAST_ROWS = 100
_TAGS_PER_BLOCK = 100
_SPIKES = 2
_FARTHEST = 10
"""In standard deviations from its mean, for an inferred reading."""
# The matrix grows with the square of the tags. Wider models only repeat.
_MOST_TAGS = 1000


@record("filling.moments")
class Moments:
    """Fading sums of z·zᵀ, for z = [1, x - origin]."""

    origin: Floats
    matrix: Floats
    rows: int

    def mean_and_covariance(self) -> tuple[Floats, Floats]:
        mean = self.matrix[0, 1:] / self.matrix[0, 0]
        return mean + self.origin, self.matrix[1:, 1:] / self.matrix[0, 0] - np.outer(mean, mean)

    @cached_property
    def _gaussian(self) -> tuple[Floats, Floats, Floats]:
        mean, covariance = self.mean_and_covariance()
        variance = np.diag(covariance)
        varies = variance > 1e-12 * np.diag(self.matrix)[1:] / self.matrix[0, 0]
        scale = np.sqrt(np.where(varies, variance, 1.0))
        correlation = np.where(np.outer(varies, varies), covariance / np.outer(scale, scale), 0.0)
        np.fill_diagonal(correlation, 1.001)
        return mean, scale, np.asarray(np.linalg.inv(correlation), np.float64)

    def infer(self, x: Floats, dead: Bools) -> None:
        """Overwrite the dead cells of `x` by their conditional mean given the rest of the row."""
        mean, scale, precision = self._gaussian
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(dead.any(axis=1)).tolist():
            patterns.setdefault(dead[row].tobytes(), []).append(row)
        for rows in patterns.values():
            gone = np.flatnonzero(dead[rows[0]])
            gains = -np.linalg.solve(precision[gone][:, gone], precision[gone])
            departures = np.where(dead[rows[0]], 0.0, (x[rows] - mean) / scale)
            # Unlike a matrix product, einsum rounds a row the same way whatever rows come with it.
            implied = np.einsum("ij,kj->ik", departures, gains, order="C").clip(-_FARTHEST, _FARTHEST)
            x[np.array(rows)[:, None], gone] = mean[gone] + scale[gone] * implied


@record("filling.filler")
class Filler:
    moments: Moments | None = None
    waiting: Window | None = None
    """The rows that do not yet make a block."""

    @property
    def ready(self) -> Moments | None:
        return self.moments if self.moments and self.moments.rows >= _LEAST_ROWS else None

    def observed(self, x: Floats) -> "Filler":
        if x.shape[1] > _MOST_TAGS:
            return self
        # Wider models take longer blocks, so that their large matrix is stored and inverted less often.
        length = _BLOCK * (1 + x.shape[1] // _TAGS_PER_BLOCK)
        moments, waiting = self.moments, self.waiting or Window(length)
        if waiting.size + len(x) < length:
            return Filler(moments, waiting.extended(x.copy()))
        x = np.concatenate([*waiting.chunks, x])
        whole = len(x) - len(x) % length
        for start in range(0, whole, length):
            block = _without_spikes(x[start : start + length])
            origin = moments.origin if moments else block[0].copy()
            z = np.ones((length, x.shape[1] + 1))
            np.subtract(block, origin, out=z[:, 1:])
            matrix = z.T @ z
            if moments:
                matrix += _FORGETTING ** (length / _BLOCK) * moments.matrix
            moments = Moments(origin, matrix, length + (moments.rows if moments else 0))
        return Filler(moments, Window(length).extended(x[whole:].copy()) if whole < len(x) else None)


def _without_spikes(block: Floats) -> Floats:
    """One wild reading would hide its tag's correlations for many thousands of rows."""
    ordered = np.sort(block, axis=0)
    low, high = ordered[_SPIKES], ordered[-1 - _SPIKES]
    return np.asarray(np.minimum(np.maximum(block, 2 * low - high), 2 * high - low))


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

"""How far each grade lies from the others, at the same readings.

A ridge regression of the label on the readings and the grade, with each labelled row taken relative to a moving mean of
those before. So drift does not count, and an offset rests on the labels around the changes of grade.
"""

from dataclasses import replace

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record

_GAIN = 0.1
_NEAR_A_CHANGE = 50
_CONFIRMED = 3
"""Until a grade has this many labels its offset is their median, so that one wild label leaves no trace."""
_USUAL, _WILD = 200, 10
_MOST_INPUTS = 200
_PENALTIES = np.logspace(-8, 2, 21)


@record("categories.offsets")
class Offsets:
    values: Floats
    counts: Ints
    gains: Floats
    mean: Floats
    """Of z = [label, readings, a flag for each grade]."""
    moments: Floats
    unconfirmed: Floats
    """Rows of [label, readings, grade]."""
    levels: Floats
    """The latest labels, less their offsets."""
    grade: int = -1
    since_change: int = 0

    @classmethod
    def start(cls, inputs: int) -> "Offsets":
        size, none = 1 + min(inputs, _MOST_INPUTS), np.empty(0)
        return cls(
            values=none,
            counts=np.empty(0, np.int64),
            gains=np.zeros(size - 1),
            mean=np.zeros(size),
            moments=np.zeros((size, size)),
            unconfirmed=np.empty((0, size + 1)),
            levels=none,
        )

    def of(self, grades: Ints) -> Floats:
        """The grade -1 gets the mean offset."""
        return np.append(self.values, self.values @ self.counts / max(self.counts.sum(), 1))[grades]

    def after(self, x: Floats, grades: Ints, y: Floats) -> "Offsets":
        if not (known := grades >= 0).any():
            return self
        rows = np.vstack([self.unconfirmed, np.column_stack([y, x[:, -_MOST_INPUTS:], grades])[known]])
        state = self._with_room(int(grades.max()) + 1)._guessed(rows)
        grades = rows[:, -1].astype(np.int64)
        confirmed = (state.counts[grades] > 0) | (np.bincount(grades)[grades] >= _CONFIRMED)
        if confirmed.any():
            state = state._counted(rows[confirmed, :-1], grades[confirmed])
        return replace(state._guessed(rows[~confirmed]), unconfirmed=rows[~confirmed])

    def _with_room(self, grades: int) -> "Offsets":
        if (more := grades - len(self.values)) <= 0:
            return self
        room = (0, more)
        return replace(
            self,
            values=np.pad(self.values, room),
            counts=np.pad(self.counts, room),
            mean=np.pad(self.mean, room),
            moments=np.pad(self.moments, room),
        )

    def _guessed(self, rows: Floats) -> "Offsets":
        new = [grade for grade in np.unique(rows[:, -1]).astype(np.int64).tolist() if not self.counts[grade]]
        if not new:
            return self
        residuals, values = rows[:, 0] - rows[:, 1:-1] @ self.gains, self.values.copy()
        level = self.mean[0] - self.mean[1:] @ np.r_[self.gains, values] if self.counts.any() else np.median(residuals)
        values[new] = [np.median(residuals[rows[:, -1] == grade]) - level for grade in new]
        return replace(self, values=values)

    def _counted(self, rows: Floats, grades: Ints) -> "Offsets":
        own = rows[:, 0] - self.values[grades]
        levels = np.concatenate([self.levels, own])[-_USUAL:]
        low, middle, high = np.percentile(levels, [25, 50, 75])
        credible = np.abs(own - middle) <= (_WILD * (high - low) or np.inf)
        z = np.hstack([rows, np.eye(len(self.values))[grades]])[credible]
        mean, grade, since, near = self.mean, self.grade, self.since_change, False
        for index, (row, its_grade) in enumerate(zip(z, grades[credible].tolist(), strict=True)):
            before = int(self.counts.sum()) + index
            row -= mean
            mean = mean + max(_GAIN, 1 / (before + 1)) * row
            row *= np.sqrt(before / (before + 1))
            grade, since = its_grade, since + 1 if its_grade == grade else 0
            near |= since < _NEAR_A_CHANGE
        counts = self.counts + np.bincount(grades[credible], minlength=len(self.counts))
        state = replace(
            self,
            counts=counts,
            mean=mean,
            moments=self.moments + z.T @ z,
            levels=levels,
            grade=grade,
            since_change=since,
        )
        return state._solved(self.counts if self.counts.any() else counts) if near else state

    def _solved(self, weights: Ints) -> "Offsets":
        """`weights` say how much the algorithm has learned of each grade. On the whole, those offsets stay put."""
        size = 1 + len(self.gains)
        flags, mixed = self.moments[size:, size:], self.moments[size:, :size]
        by_grade = np.linalg.solve(flags + 1e-9 * max(np.trace(flags), 1) * np.eye(len(flags)), mixed)
        within = self.moments[:size, :size] - mixed.T @ by_grade
        variances = np.diag(self.moments)[1:size]
        varies = variances > 1e-20 * self.mean[1:size] ** 2 * self.counts.sum() + 1e-300
        scales = np.divide(1, np.sqrt(variances), out=np.zeros(size - 1), where=varies)
        strengths, directions = np.linalg.eigh(within[1:, 1:] * np.outer(scales, scales))
        along = directions.T @ (within[1:, 0] * scales)
        # The penalty with the highest marginal likelihood.
        totals = np.maximum(strengths, 0) + _PENALTIES[:, None]
        squares = np.maximum(within[0, 0] - (along**2 / totals).sum(axis=1), 1e-12 * self.moments[0, 0] + 1e-300)
        free_labels = self.counts.sum() - np.count_nonzero(self.counts)
        costs = free_labels * np.log(squares) + np.log(totals / _PENALTIES[:, None]).sum(axis=1)
        gains = scales * (directions @ (along / totals[costs.argmin()]))
        values = by_grade @ np.r_[1, -gains]
        return replace(self, gains=gains, values=values - np.average(values - self.values, weights=weights))

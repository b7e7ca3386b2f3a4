"""The regression bank's members, and how they predict."""

import numpy as np
from numpy.typing import NDArray

from trimtab.algorithms.banks import Member
from trimtab.algorithms.regression_bank.ridge import PENALTIES
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record

_MEMORIES = (
    ("short memory", "the last few labels"),
    ("short memory", "about the last 10 labels"),
    ("medium memory", "about the last 100 labels"),
    ("long memory", "all labels"),
)
_FADING = 0.9
_FITS = [
    (Member(family, f"linear fit to {labels}, on {inputs}{bias}"), penalty)
    for bias in ("", ", with a fading bias update", ", with a bias update")
    for family, labels in _MEMORIES
    for penalty in PENALTIES
    for inputs in ("current readings", "current and earlier readings")
]
_NAIVE = ("the last label", "the smoothed last labels", "the median of recent labels")

MEMBERS = (*(member for member, _ in _FITS), *(Member("labels only", description) for description in _NAIVE))
PRIOR_LOSSES = np.array([1.0 if penalty >= 1 else 1.2 for _, penalty in _FITS] + [1.0] * len(_NAIVE))
"""Until labels say otherwise, cautious members are trusted more."""


@record("regression_bank.model")
class Model:
    columns: Ints
    """The features in use, among [readings, context]."""
    limits: Floats
    """(2, features): features are clipped to these."""
    origin: Floats
    """All features of the newest labelled row."""
    row: int
    """That row's number."""
    slopes: Floats
    levels: Floats
    """Each fit's value at the origin."""
    naive: Floats
    """The members that ignore the readings. The first is the origin's label."""
    lowest: float
    highest: float
    weights: Floats

    def predict(self, features: Floats, rows: Ints) -> tuple[Floats, NDArray[np.float32]]:
        """The values, and each member's difference from them, which single precision holds at any offset."""
        values, members = np.empty(len(rows)), np.empty((len(rows), len(self.weights)), np.float32)
        steps = features.take(self.columns, axis=1).clip(*self.limits) - self.origin[self.columns]
        fading = _FADING ** np.abs(rows - self.row)
        _predict(
            steps,
            fading,
            self.slopes,
            self.levels,
            self.naive,
            self.lowest,
            self.highest,
            self.weights,
            values,
            members,
        )
        return values, members


@compiled
def _predict(
    steps: Floats,
    fading: Floats,
    slopes: Floats,
    levels: Floats,
    naive: Floats,
    lowest: float,
    highest: float,
    weights: Floats,
    values: Floats,
    members: NDArray[np.float32],
) -> None:
    fits, last = len(levels), naive[0]
    changes, member = np.empty(fits), np.empty(len(weights))
    for row in range(len(steps)):
        changes[:] = 0
        for feature in range(len(slopes)):
            for fit in range(fits):
                changes[fit] += steps[row, feature] * slopes[feature, fit]
        for fit in range(fits):
            member[fit] = levels[fit] + changes[fit]
            member[fits + fit] = member[fit] + fading[row] * (last - levels[fit])
            member[2 * fits + fit] = last + changes[fit]
        for i in range(len(naive)):
            member[3 * fits + i] = naive[i]
        change = 0.0
        for i in range(len(member)):
            member[i] = min(max(member[i], lowest), highest)
            change += weights[i] * (member[i] - last)
        values[row] = last + change
        for i in range(len(member)):
            members[row, i] = member[i] - values[row]

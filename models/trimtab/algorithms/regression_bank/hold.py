"""The hold rule: a label far from both its prediction and the label before waits until a later one confirms it."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.snapshot import record

RESIDUALS = 200
_QUANTILE = 0.8
_MULTIPLE = 5


@record("regression_bank.labels")
class Labels:
    features: Floats
    y: Floats
    rows: Ints
    errors: Floats
    """(n, members): how far each member was off before it had seen the label."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: slice | Ints | list[int]) -> "Labels":
        return Labels(*(getattr(self, field.name)[which] for field in fields(Labels)))


def suspect_beyond(residuals: Floats, last: float) -> float:
    rank = round(_QUANTILE * (len(residuals) - 1))
    usual: float = np.partition(residuals, rank).item(rank)
    # Errors that are only rounding give no scale to judge by.
    return _MULTIPLE * usual if usual > 1e-13 * abs(last) else np.inf


def judged(
    labels: Floats,
    predictions: Floats,
    vouched: Bools,
    waiting: int,
    last: float,
    limit: float,
    credible: Callable[[list[float]], bool] = lambda run: True,
) -> tuple[list[int], list[int]]:
    """Which labels are accepted, and which form the run that waits on. The first `waiting` are the run so far."""
    y, predicted, trusted = labels.tolist(), predictions.tolist(), vouched.tolist()
    accepted, run = list[int](), list(range(waiting))
    for i in range(waiting, len(y)):
        if trusted[i] or abs(y[i] - predicted[i]) <= limit or abs(y[i] - last) <= limit:
            run = [i]
        else:
            run = [*run, i] if run and abs(y[i] - y[run[-1]]) < abs(y[i] - last) else [i]
            if len(run) < (3 if _looks_slipped(y[i], predicted[i], limit) else 2) or not credible([y[j] for j in run]):
                continue
        accepted += run
        last, run = y[i], []
    return accepted, run


def _looks_slipped(y: float, predicted: float, limit: float) -> bool:
    """Two slipped decimal points in a row would confirm each other, so these need a third label."""
    return min(abs(y / 10 - predicted), abs(y * 10 - predicted)) <= min(limit, abs(y - predicted) / 3)

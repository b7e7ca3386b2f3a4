"""The soft sensor that a careful engineer would build: a linear equation in a few tags, with a bias update.

It is a function of the labels that have come so far, so a live model and a backtest find the same one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.rows import columns_by_name

BIAS_GAIN = 0.3
BIAS_LABELS = 12
"""Older labels would have about a hundredth of the weight."""
_FIRST_FIT, _MOST_FITTED = 10, 640
_FOLDS = 5
_SIZES = (0, 1, 2, 3, 5, 8, 12)
_TAG_PRICE = 0.01
"""The share of the error that each tag must save."""
_PENALTIES = np.logspace(-3, 4, 15)
_WEIGHTS = (1 - BIAS_GAIN) ** np.arange(BIAS_LABELS)


def fitted_labels(known: int) -> slice:
    """Which labels the equation is from, once so many are known. It is fitted anew whenever their number has doubled.

    >>> [fitted_labels(known).stop for known in (9, 10, 39, 40, 100)]
    [0, 10, 20, 40, 80]
    """
    stop = _FIRST_FIT * (1 << (known // _FIRST_FIT).bit_length() >> 1)
    return slice(max(stop - _MOST_FITTED, 0), stop)


@dataclass(frozen=True, kw_only=True)
class StaticModel:
    """Without tags, only the bias is left: a smoothed lab result."""

    tags: list[str] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)
    lows: list[float] = field(default_factory=list)
    highs: list[float] = field(default_factory=list)
    """A reading beyond these counts as missing."""

    def inputs(self, readings: Floats, tags: Sequence[str]) -> Floats:
        x = columns_by_name(readings, tuple(tags), tuple(self.tags))
        return np.where((x >= self.lows) & (x <= self.highs), x, np.nan)

    def predict(self, x: Floats, known_x: Floats, known_y: Floats, counts: Ints) -> Floats:
        """The recent labels' level, plus what the inputs have moved since. One that is missing has not moved.

        Each row of `x` knows as many of the labels as `counts` says, and at least one.
        """
        levels = _levels(np.column_stack([known_x, known_y]))[counts - 1]
        return np.asarray(levels[:, -1] + np.nan_to_num(x - levels[:, :-1], copy=False) @ np.array(self.gains))


def fit_static(readings: Floats, y: Floats, tags: Sequence[str]) -> StaticModel:
    """Ridge regression on as many tags as cross-validation bears out, leaving out wild readings and labels."""
    usable = np.flatnonzero(2 * np.isfinite(readings).sum(axis=0) > len(y))
    if len(y) < _FIRST_FIT or not len(usable):
        return StaticModel()
    values = np.column_stack([readings[:, usable], y])
    low, high = _believable(values)
    values = np.where((values >= low) & (values <= high), values, np.nan)
    moves = values[1:] - _levels(values[:-1])
    varies = high - low > 1e-9 * np.abs(high)
    if not varies[-1]:
        return StaticModel()
    # The bias takes care of the level, so the gains are fitted to what has moved, and drift cannot mislead them.
    moves = np.nan_to_num(moves[np.isfinite(moves[:, -1])]) * varies
    x, y = moves[:, :-1], moves[:, -1]
    errors = sum(
        np.abs(y[fold] - _ridge_path(np.delete(x, fold, axis=0), np.delete(y, fold)) @ x[fold].T).sum(axis=1)
        for fold in np.array_split(np.arange(len(y)), _FOLDS)
    )
    fits = _ridge_path(x, y)
    gains = fits[np.argmin(errors * (1 + _TAG_PRICE * np.count_nonzero(fits, axis=1)))]
    chosen = np.flatnonzero(gains)
    return StaticModel(
        tags=[tags[column] for column in usable[chosen].tolist()],
        gains=gains[chosen].tolist(),
        lows=low[chosen].tolist(),
        highs=high[chosen].tolist(),
    )


def _levels(known: Floats) -> Floats:
    """After each line, each column as the bias update weighs it; NaN if it has no recent value."""
    present = known == known
    both = np.stack([np.where(present, known, 0), present], axis=1)
    sums = np.zeros_like(both)
    for age, weight in enumerate(_WEIGHTS[: len(known)].tolist()):
        sums[age:] += weight * both[: len(known) - age]
    return np.asarray(sums[:, 0] / np.where(sums[:, 1], sums[:, 1], np.nan))


def _believable(values: Floats) -> tuple[Floats, Floats]:
    """Each column's middle 80%, and three times that span to either side."""
    low, high = (np.nanquantile if np.isnan(values).any() else np.quantile)(values, [0.1, 0.9], axis=0)
    return low - 3 * (high - low), high + 3 * (high - low)


def _ridge_path(x: Floats, y: Floats) -> Floats:
    """A line of gains for each of `_SIZES`, using so many of the best columns."""
    order = _forward_selection(x, y)
    gains = np.zeros((len(_SIZES), x.shape[1]))
    for size in {min(size, len(order)) for size in _SIZES} - {0}:
        gains[np.ix_(np.minimum(_SIZES, len(order)) == size, order[:size])] = _ridge(x[:, order[:size]], y)
    return gains


def _forward_selection(x: Floats, y: Floats) -> list[int]:
    """Each next column is the one that explains most of what the earlier ones leave."""
    order: list[int] = []
    sizes, least = (x**2).sum(axis=0), 1e-12 * (y @ y)
    while len(order) < min(_SIZES[-1], len(y) // 2):
        left = (x**2).sum(axis=0)
        explained = (y @ x) ** 2 / np.where(left > 1e-6 * sizes, left, np.inf)
        if explained[best := int(explained.argmax())] <= least:
            break
        order.append(best)
        direction = x[:, best] / np.sqrt(left[best])
        x, y = x - np.outer(direction, direction @ x), y - direction * (direction @ y)
    return order


def _ridge(x: Floats, y: Floats) -> Floats:
    """With the penalty that has the least leave-one-out error."""
    scale = np.sqrt((x**2).mean(axis=0))
    left, singular, right = np.linalg.svd(x / scale, full_matrices=False)
    projected, kept = left.T @ y, singular**2 / (singular**2 + _PENALTIES[:, None])
    left_out = (y - (kept * projected) @ left.T) / np.maximum(1 - kept @ (left**2).T, 1e-9)
    penalty = _PENALTIES[(left_out**2).sum(axis=1).argmin()]
    return np.asarray(right.T @ (singular / (singular**2 + penalty) * projected) / scale)

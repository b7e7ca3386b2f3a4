"""Forward selection of columns, by the error on stretches of time that a fit has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.strategies.xvselect import contiguous_blocks

_FOLDS = 5
MOST_STEPS = 30
_LEAST_FALL = 0.01
_SPENT = 1e-6
"""The share of a column's variance below which the chosen ones have left nothing of it."""


@dataclass(frozen=True)
class Selection:
    """Errors are root mean squares, as shares of that without any column."""

    steps: list[tuple[int, float]]
    """Each chosen column, and by how much it lowered the error beside those before it."""
    alone: Floats
    """By how much each column would lower the error by itself."""
    left: float


def select(x: Floats, y: Floats, most: int = MOST_STEPS, order: Sequence[int] = ()) -> Selection:
    """`y` has one column or several. Neither has a level left, so the fits need no intercept.

    The columns in `order` are taken first, whether they help or not.
    """
    blocks, width = contiguous_blocks(len(y), _FOLDS), x.shape[1]
    folds = [np.hstack([x, y]) for _ in blocks]
    floor, whole = _SPENT * (x * x).sum(axis=0) + 1e-300, float((y * y).sum()) + 1e-300
    # The best of many useless columns lowers the squared error by about this share.
    chance = max(2 * np.log(width + 1) / len(y), _LEAST_FALL)
    steps: list[tuple[int, float]] = []
    errors, alone = np.array([(y[block] ** 2).sum() for block in blocks]), None
    while len(steps) < most:
        after = np.array([_errors_with(fold, block, floor) for fold, block in zip(folds, blocks, strict=True)])
        totals = after.sum(axis=0)
        alone = 1 - np.sqrt(totals / whole) if alone is None else alone
        helps = (totals < (1 - chance) * errors.sum()) & ((after < errors[:, None]).sum(axis=0) > _FOLDS // 2)
        if len(steps) < len(order):
            column = order[len(steps)]
        elif helps.any() and errors.sum() >= 1e-12 * whole:
            column = int(np.where(helps, totals, np.inf).argmin())
        else:
            break
        steps.append((column, float(np.sqrt(errors.sum() / whole) - np.sqrt(totals[column] / whole))))
        errors = after[:, column]
        for fold, block in zip(folds, blocks, strict=True):
            chosen = fold[:, column].copy()
            products = chosen @ fold - chosen[block] @ fold[block]
            fold -= np.outer(chosen, products / (products[column] + floor[column]))
    assert alone is not None
    return Selection(steps=steps, alone=np.maximum(alone, 0), left=float(np.sqrt(errors.sum() / whole)))


def _errors_with(fold: Floats, block: slice, floor: Floats) -> Floats:
    """The squared error on the block with each column added, fitted on the other rows."""
    x, y = np.hsplit(fold, [len(floor)])
    squares, products = np.einsum("ij,ij->j", x[block], x[block]), x[block].T @ y[block]
    rest = np.einsum("ij,ij->j", x, x) - squares
    gains = np.where((rest > floor)[:, None], (x.T @ y - products) / np.maximum(rest, floor)[:, None], 0.0)
    errors = (y[block] ** 2).sum() + (gains * (gains * squares[:, None] - 2 * products)).sum(axis=1)
    return np.asarray(np.maximum(errors, 0))

"""Recursive partial least squares (Qin, 1998).

Scores have unit length, so the loadings have nearly the same cross-products as the rows that they were fitted to, and
can stand in for them. An update is a new fit to the new rows stacked on the old loadings, scaled down to forget.
"""

import math

import numpy as np

from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record

_ROUNDING = 1e-13
# A direction that holds less than this share of the inputs' variation is rounding error or exact collinearity.
_FAINTEST = 1e-5
# In rows of standardised data. It is felt only where a direction is backed by very few rows or very little movement.
_RIDGE = 0.1
# In reaches. A reading this far out belongs to another state of the plant, about which the model knows nothing.
_FADE = 3.0
# The caller's spread is out of date if the rows themselves vary this many times as much.
_OUTGROWN = 20.0


@record("pls")
class Pls:
    """A linear model. Its arrays have a column for each input, then one for the constant 1."""

    projection: Floats
    """A row for each latent score, then the row that gives the prediction."""
    loadings: Floats
    """What stands in for the rows learned so far, with the target in an extra last column."""
    reach: Floats
    """How far each input may lie from its mean and still be taken at its word."""

    @property
    def latent(self) -> int:
        return len(self.projection) - 1

    @property
    def typical_target(self) -> float:
        """The mean of the targets learned, as far as they are remembered."""
        ones, targets = self.loadings[:, -2], self.loadings[:, -1]
        return float(ones @ targets / (ones @ ones or 1))

    def project(self, x: Floats) -> Floats:
        """(latent + 1, n): each row's scores, then its prediction. Not even its rounding depends on other rows."""
        x = np.ascontiguousarray(x, np.float64)
        return _project(self.projection, _within_reach(x, self.loadings[0], self.reach))


class RecursivePls:
    """PLS on data in any units.

    The first component is the constant column, and taking it out centres the rest. `spread`, each input's standard
    deviation, only weighs the inputs against each other, so it may change from one update to the next.

    A slope that was fitted to an input's jitter is noise, and would be multiplied without limit once the input really
    moves. So a model follows an input for only `reach` spreads. `caution` pulls the slopes towards zero as that many
    rows without any effect would, if the fit explains nothing, and not at all if it explains everything.
    """

    def __init__(self, latent: int, reach: float = 10.0, caution: float = 0.0) -> None:
        self.latent = latent
        self.reach = reach
        self.caution = caution

    def fit(self, x: Floats, y: Floats, spread: Floats) -> Pls:
        return self._fit(_with_ones(x, y), spread, len(y))

    def update(self, model: Pls, x: Floats, y: Floats, spread: Floats, forgetting: float) -> Pls:
        """What `model` has learned keeps `forgetting` squared of its weight."""
        return self._fit(np.concatenate((_with_ones(x, y), forgetting * model.loadings)), spread, len(y))

    def _fit(self, rows: Floats, spread: Floats, new: int) -> Pls:
        """The first `new` rows are real ones, in time order."""
        projection, loadings, spread = _fit_centred(rows, new, spread, min(self.latent, len(spread)), self.caution)
        return Pls(projection=projection, loadings=loadings, reach=self.reach * spread)


class UnscaledPls(RecursivePls):
    """As in the SABLE paper: nothing is centred or scaled, and the constant is an input like any other."""

    def update(self, model: Pls, x: Floats, y: Floats, spread: Floats, forgetting: float) -> Pls:
        if len({row.tobytes() for row in x}) <= model.latent:
            return model
        _, loadings = _fit_unscaled(_with_ones(x, y), model.latent)
        return self._fit(np.concatenate((loadings, forgetting * model.loadings)), spread, 0)

    def _fit(self, rows: Floats, spread: Floats, new: int) -> Pls:
        rotations, loadings = _fit_unscaled(rows, min(self.latent, len(spread) + 1))
        scores = np.linalg.pinv(loadings[:, :-1]).T
        projection = np.ascontiguousarray(np.vstack((scores, loadings[:, -1] @ rotations)))
        return Pls(projection=projection, loadings=loadings, reach=np.full(len(spread), np.inf))


def _with_ones(x: Floats, y: Floats) -> Floats:
    rows = np.empty((len(x), x.shape[1] + 2))
    rows[:, :-2], rows[:, -2], rows[:, -1] = x, 1, y
    return rows


@compiled
def _within_reach(x: Floats, sums: Floats, reach: Floats) -> Floats:
    """The rows with each reading held at its reach, and faded to the mean if it lies many times further out."""
    held = x.copy()
    for j in range(len(reach)):
        mean = sums[j] / sums[len(reach)]
        for i in range(len(x)):
            distance = abs(x[i, j] - mean)
            if distance > reach[j]:
                held[i, j] = mean + math.copysign(reach[j], x[i, j] - mean) * min(1, _FADE * reach[j] / distance)
    return held


@compiled
def _project(projection: Floats, x: Floats) -> Floats:
    projected = np.empty((len(projection), len(x)))
    for a in range(len(projection)):
        for i in range(len(x)):
            total = projection[a, -1]
            for j in range(x.shape[1]):
                total += projection[a, j] * x[i, j]
            projected[a, i] = total
    return projected


@compiled
def _moments(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's product with itself, and with the last column."""
    squares, products = np.zeros(rows.shape[1]), np.zeros(rows.shape[1])
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            squares[j] += rows[i, j] * rows[i, j]
            products[j] += rows[i, j] * rows[i, -1]
    return squares, products


@compiled
def _extract(rows: Floats, weights: Floats, least: float, rotations: Floats, loadings: Floats, a: int) -> bool:
    """Take component `a` out of `rows`, unless its scores are no longer than `least`.

    Fills in its loadings, and the rotation that gives its scores from rows that nothing was taken out of.
    """
    inputs = rotations.shape[1]
    scores, length = np.zeros(len(rows)), 0.0
    for i in range(len(rows)):
        for j in range(inputs):
            scores[i] += rows[i, j] * weights[j]
        length += scores[i] * scores[i]
    length = math.sqrt(length)
    if not length > least:
        return False
    for i in range(len(rows)):
        scores[i] /= length
        for j in range(inputs + 1):
            loadings[a, j] += rows[i, j] * scores[i]
    for i in range(len(rows)):
        for j in range(inputs + 1):
            rows[i, j] -= scores[i] * loadings[a, j]
    for j in range(inputs):
        rotations[a, j] = weights[j] / length
    for earlier in range(a):
        overlap = 0.0
        for j in range(inputs):
            overlap += loadings[earlier, j] * weights[j] / length
        for j in range(inputs):
            rotations[a, j] -= overlap * rotations[earlier, j]
    return True


@compiled
def _fit_unscaled(rows: Floats, latent: int) -> tuple[Floats, Floats]:
    """Rotations and loadings, using up `rows`. Components that the rows cannot give stay zero."""
    inputs = rows.shape[1] - 1
    rotations, loadings = np.zeros((latent, inputs)), np.zeros((latent, inputs + 1))
    exhausted = _ROUNDING**2 * _moments(rows)[0][:inputs].sum()
    for a in range(latent):
        squares, products = _moments(rows)
        if squares[:inputs].sum() <= exhausted or not _extract(rows, products, 0.0, rotations, loadings, a):
            break
    return rotations, loadings


@compiled
def _fit_centred(rows: Floats, new: int, spread: Floats, latent: int, caution: float) -> tuple[Floats, Floats, Floats]:
    """The projection, loadings and spreads in use, using up `rows`. Components that the rows cannot give stay zero."""
    tags = len(spread)
    rotations, loadings = np.zeros((latent + 1, tags + 1)), np.zeros((latent + 1, tags + 2))
    weights, metric = np.zeros(tags + 1), np.zeros(tags)
    weights[tags] = 1
    raw, _ = _moments(rows)
    _extract(rows, weights, 0.0, rotations, loadings, 0)
    centred, _ = _moments(rows)
    weights[tags] = variation = 0.0
    spread = spread.copy()
    for j in range(tags):
        own = math.sqrt(centred[j] / raw[tags])
        if own > _OUTGROWN * spread[j] > 0:
            spread[j] = own
        if centred[j] > _ROUNDING**2 * raw[j] and spread[j] > 1e-100:
            metric[j] = 1 / (spread[j] * spread[j])
            variation += metric[j] * centred[j]
    for a in range(1, latent + 1):
        squares, products = _moments(rows)
        size = 0.0
        for j in range(tags):
            weights[j] = metric[j] * products[j]
            size += weights[j] * products[j]
        least = _FAINTEST * math.sqrt(variation * size)
        if squares[-1] <= _ROUNDING**2 * raw[-1] or not _extract(rows, weights, least, rotations, loadings, a):
            break
    ridge = _RIDGE + caution * _unexplained(rows[:new, -1], centred[-1] / raw[tags])
    projection = np.zeros_like(rotations)
    for a in range(latent + 1):
        damping = 1.0
        for j in range(tags):
            damping += ridge * (rotations[a, j] * spread[j]) ** 2
        for j in range(tags + 1):
            projection[latent, j] += loadings[a, -1] / damping * rotations[a, j]
            if a:
                projection[a - 1, j] = rotations[a, j]
    return projection, loadings, spread


@compiled
def _unexplained(errors: Floats, variance: float) -> float:
    """The errors' share of the target's variance, times the number of rows over which an error persists."""
    squares = products = 0.0
    for i in range(len(errors)):
        squares += errors[i] * errors[i]
        products += errors[i] * errors[i - 1] if i else 0.0
    if not (squares > 0 and variance > 0):
        return 0.0
    likeness = max(products / squares, 0.0)
    return min(squares / len(errors) / variance, 1.0) * (1 + likeness) / (1 - likeness)

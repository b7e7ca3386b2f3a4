"""Gains from labelled rows: ridge regression within bounds, beside a level that may wander.

    y = level + gains · x + noise,    level = the level before + a random step

How fast the level wanders, and how hard the gains are shrunk, are both chosen by marginal likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trimtab.base.arrays import Bools, Floats

_WANDERINGS = (0.0, 0.003, 0.1)
"""The variance of the level's step, over that of the noise."""
_PENALTIES = np.logspace(-6, 4, 21)
_WILD = 8
_PROOF = 3
"""In standard errors."""
_AMPLE, _NEARLY_ALL = 4, 0.98
"""Labels for each tag, and a share of the labels' variance."""
_HARDLY = 1e-3
_FEW = 8
"""Of more inputs than this, only those that earn their place get a gain."""


@dataclass(frozen=True)
class Bounds:
    low: Floats
    high: Floats

    @property
    def least(self) -> Floats:
        """The allowed gains that are nearest to zero: what a tag gets until the data says more."""
        return np.minimum(np.maximum(0.0, self.low), self.high)


@dataclass(frozen=True)
class Fit:
    gains: Floats
    kept: Bools
    """The labels that were not wild."""


def fit_gains(x: Floats, y: Floats, bounds: Bounds) -> Fit:
    gains, kept = bounds.least, None
    for _ in range(3):
        before, kept = kept, _credible(y - x @ gains)
        if before is not None and (before == kept).all():
            break
        gains = _bounded(x[kept], y[kept], bounds)
    assert kept is not None
    return Fit(gains=gains, kept=kept)


def _credible(residuals: Floats) -> Bools:
    distances = np.abs(residuals - np.median(sliding_window_view(np.pad(residuals, 3, "reflect"), 7), axis=1))
    usual = np.median(np.abs(np.diff(residuals))) if len(residuals) > 1 else 0
    return distances <= (_WILD * usual or np.inf)


def without_level(columns: Floats, wandering: float) -> tuple[Floats, float]:
    """One row fewer, free of the level and with white noise; and the log determinant that was divided out."""
    from scipy import linalg

    # Differences of a random walk plus noise have a tridiagonal covariance.
    count = len(columns) - 1
    factor = linalg.cholesky_banded(np.repeat([[2 + wandering], [-1.0]], count, axis=1), lower=True)
    white = linalg.solve_banded((1, 0), factor, np.diff(columns, axis=0))
    return np.asarray(white, np.float64), 2 * float(np.log(factor[0]).sum())


@dataclass(frozen=True)
class _Ridge:
    z: Floats
    y: Floats
    penalty: float
    cost: float

    @classmethod
    def likeliest(cls, z: Floats, y: Floats) -> "_Ridge":
        fits = []
        for wandering in _WANDERINGS:
            white, determinant = without_level(np.column_stack([z, y]), wandering)
            left, singular, _ = np.linalg.svd(white[:, :-1], full_matrices=False)
            along = left.T @ white[:, -1]
            rest = np.sum((white[:, -1] - left @ along) ** 2)
            growth = 1 + singular**2 / _PENALTIES[:, None]
            squares = rest + (along**2 / growth).sum(axis=1) + 1e-300
            costs = len(white) * np.log(squares) + np.log(growth).sum(axis=1) + determinant
            fits.append(cls(white[:, :-1], white[:, -1], _PENALTIES[costs.argmin()], costs.min()))
        return min(fits, key=lambda fit: fit.cost)

    def left_by(self, columns: Bools) -> Floats:
        return np.asarray(self.y - self.z[:, columns] @ np.linalg.lstsq(self.z[:, columns], self.y)[0])

    def proven(self) -> Bools:
        """The columns whose gain is clearly not zero, or that explain what those leave, as either of two twins does."""
        inverse = np.linalg.inv(self.z.T @ self.z + self.penalty * np.eye(self.z.shape[1]))
        gains = inverse @ (self.z.T @ self.y)
        noise = (np.sum((self.y - self.z @ gains) ** 2) + self.penalty * gains @ gains) / len(self.y)
        clear = gains**2 > _PROOF**2 * noise * np.diag(inverse)
        while True:
            left = self.left_by(clear)
            explained = (self.z.T @ left) ** 2 / ((self.z**2).sum(axis=0) + 1e-300)
            more = ~clear & (explained * (len(left) - 1) > _PROOF**2 * (left @ left - explained))
            if not more.any() or left @ left < 1e-20 * (self.y @ self.y):
                return np.asarray(clear)
            clear |= more

    def few(self, given: Bools, allowed: Bools) -> Bools:
        """Forward selection by the extended BIC, which charges for each input and for the choice among so many."""
        chosen, count = given.copy(), len(self.y)
        charge = np.log(count) + np.log(max(allowed.sum(), 1))
        while chosen.sum() < count // _AMPLE and (allowed & ~chosen).any():
            basis = np.linalg.qr(self.z[:, chosen])[0]
            left, rest = self.y - basis @ (basis.T @ self.y), self.z - basis @ (basis.T @ self.z)
            sizes = (rest**2).sum(axis=0)
            saved = np.where(allowed & ~chosen & (sizes > 1e-9), (rest.T @ left) ** 2 / (sizes + 1e-300), 0)
            if not saved.max() > (left @ left) * -np.expm1(-charge / count) > 1e-20 * (self.y @ self.y):
                break
            chosen[saved.argmax()] = True
        return chosen


def _bounded(x: Floats, y: Floats, bounds: Bounds) -> Floats:
    # SciPy is slow to import, and every command would wait for it.
    from scipy import optimize

    gains, size, spread = bounds.least, np.abs(x).max(axis=0), x.std(axis=0)
    free = np.flatnonzero((bounds.low < bounds.high) & (spread > 1e-12 * size + 1e-150))
    residuals = y - x @ gains
    unit = residuals.std()
    if len(y) < 3 or not len(free) or not unit > 0:
        return gains
    ridge = _Ridge.likeliest(x[:, free] / spread[free], residuals / unit)
    # A chance gain on a tag that only jitters, as a standby pump's does, is enormous once the tag moves.
    jitters = (spread < _HARDLY * size) | (spread < 10 * _HARDLY * np.median(spread))
    proven = ridge.proven()
    # Other small gains that prove nothing often help together, unless the proven ones leave nothing to explain.
    explained = 1 - np.sum(ridge.left_by(proven) ** 2) / (ridge.y @ ridge.y)
    complete = len(y) >= _AMPLE * len(free) and explained > _NEARLY_ALL
    trusted = ~jitters & (np.isfinite(bounds.low) | np.isfinite(bounds.high) | (not complete))
    used = trusted[free] | proven
    if len(free) > _FEW:
        used = ridge.few((np.isfinite(bounds.low) | np.isfinite(bounds.high))[free] & used, used)
        ridge = _Ridge.likeliest(x[:, free[used]] / spread[free[used]], residuals / unit) if used.any() else ridge
    else:
        ridge = replace(ridge, z=ridge.z[:, used])
    free, scale = free[used], spread[free[used]] / unit
    if len(free):
        design = np.vstack([ridge.z, np.sqrt(ridge.penalty) * np.eye(len(free))])
        limits = ((bounds.low - gains)[free] * scale, (bounds.high - gains)[free] * scale)
        solution = optimize.lsq_linear(design, np.r_[ridge.y, np.zeros(len(free))], limits, method="bvls")
        gains[free] += solution.x / scale
    return np.clip(gains, bounds.low, bounds.high)

"""A Gaussian process on the last few hundred labels."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from trimtab.algorithms.banks import Candidate
from trimtab.algorithms.regressor.gaussian.kernel import Tables, covariances
from trimtab.algorithms.regressor.gaussian.tuning import KERNEL_TERMS, NOISE_FLOOR, Tuning
from trimtab.algorithms.regressor.member import Opinion
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.base.window import Window

_FARTHEST, _ABSURD = 6.0, 100.0
"""In standard deviations: a feature is clipped at the first, and ignored beyond the second."""
_NEGLIGIBLE = 2e-4
_NEVER_FULL = 10_000
_DOUBT = 0.5
"""In standard deviations of a label."""
_DESCRIBED = Candidate("Gaussian process", "Gaussian process on the last few hundred labels, at all lags")


class _Solution(NamedTuple):
    """What prediction needs. It follows from the points, so it is not stored."""

    points: Floats
    """A line for each label: the row number, the squared length of the features, then the features."""
    whitener: Floats
    """The inverse of the covariance's Cholesky factor."""
    whitened: Floats
    """The labels, whitened."""


@record("regressor.process")
class Process:
    columns: Ints
    """The features that matter."""
    scaling: Floats
    """(3, columns): the centre, the inverse spread, and the root of the weight."""
    terms: Floats
    level: float
    unit: float
    """The labels' mean and spread."""
    points: Window
    """Rows of [label, row number, weighted features]."""
    tuned_on: int
    """How many of the points there were at the start."""

    @classmethod
    def fitted(
        cls, features: Floats, tags: Ints, width: int, y: Floats, rows: Ints, tuning: Tuning
    ) -> tuple["Process", Tuning]:
        """Tune the kernel, from where it stood. `features` has blocks of `width` tags, of which `tags` are used."""
        columns = (tags + width * np.arange(features.shape[1] // width)[:, None]).ravel()
        centres, inverse_spreads = _standardisation(features[:, columns])
        standard = (features[:, columns] - centres) * inverse_spreads
        standard = np.where(np.abs(standard) > _ABSURD, 0, standard.clip(-_FARTHEST, _FARTHEST))
        level, unit = float(y.mean()), float((y - y[0]).std()) or 1.0
        tuning = tuning.improved(standard, tags, (y - level) / unit, rows)
        weights = tuning.weights(tags) * (inverse_spreads > 0)
        used = weights >= _NEGLIGIBLE * weights.sum()
        scaling = np.stack([centres, inverse_spreads, np.sqrt(weights)]).compress(used, axis=1)
        process = cls(columns[used], scaling, tuning.terms, level, unit, Window(_NEVER_FULL), len(y))
        return replace(process, points=process.points.extended(process._points(features, y, rows))), tuning

    def extended(self, features: Floats, y: Floats, rows: Ints) -> "Process":
        points = self._points(features, y, rows)
        process = replace(self, points=self.points.extended(points))
        # Fill the cache: only a process that was loaded has to go through its points again.
        vars(process)["_solution"] = reduce(self._with_point, points, self._solution)
        return process

    def shares(self) -> Sequence[tuple[Candidate, float]]:
        return [(_DESCRIBED, 1.0)]

    def opinion(self, features: Floats, rows: Ints) -> Opinion:
        mean, deviation = self.predict(features, rows)
        return Opinion(value=mean, doubt=_DOUBT * deviation, variants=np.empty((len(rows), 0), np.float32))

    def predict(self, features: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """Each row's mean, and the standard deviation of its label."""
        mean, variance = self._tables.answer(self._placed(features, rows), self.terms)
        return self.level + self.unit * mean, self.unit * np.sqrt(np.maximum(variance, 0) + self._noise)

    @property
    def _noise(self) -> float:
        return float(self.terms[KERNEL_TERMS.index("noise")] + NOISE_FLOOR)

    @cached_property
    def _tables(self) -> Tables:
        return Tables.of(*self._solution)

    def _placed(self, features: Floats, rows: Ints) -> Floats:
        placed = np.empty((len(rows), 2 + len(self.columns)))
        _place(features, rows, self.columns, self.scaling, placed)
        return placed

    def _points(self, features: Floats, y: Floats, rows: Ints) -> Floats:
        return np.concatenate([(y[:, None] - self.level) / self.unit, self._placed(features, rows)], axis=1)

    @cached_property
    def _solution(self) -> _Solution:
        table = self.points.newest()
        first = table[: self.tuned_on]
        points = first[:, 1:].copy()
        covariance = covariances(points, points, self.terms)
        covariance.flat[:: len(first) + 1] += self._noise
        inverse = np.ascontiguousarray(lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0])
        opening = _Solution(points, inverse, inverse @ first[:, 0].copy())
        return reduce(self._with_point, table[self.tuned_on :], opening)

    def _with_point(self, old: _Solution, point: Floats) -> _Solution:
        count, points = len(old.whitened), np.concatenate([old.points, point[None, 1:]])
        line = covariances(points[-1:], points, self.terms)[0]
        explained = old.whitener @ line[:-1]
        spread = np.sqrt(max(line[-1] - explained @ explained, 0) + self._noise)
        whitener = np.empty((count + 1, count + 1))
        whitener[:-1, :-1], whitener[:, -1] = old.whitener, 0
        whitener[-1, :-1], whitener[-1, -1] = explained @ old.whitener / -spread, 1 / spread
        return _Solution(points, whitener, np.append(old.whitened, (point[0] - explained @ old.whitened) / spread))


def _standardisation(features: Floats) -> tuple[Floats, Floats]:
    """Centres and inverse spreads that a few wild readings do not move. A constant feature gets 0."""
    ordered, extreme = np.sort(features, axis=0), len(features) // 50 + 1
    low, high = ordered[extreme], ordered[-1 - extreme]
    clipped = features.clip(2 * low - high, 2 * high - low) - low
    spreads = clipped.std(axis=0)
    varies = spreads > np.maximum(1e-13 * np.abs(low), 1e-30)
    return low + clipped.mean(axis=0), np.divide(1, spreads, out=np.zeros(len(spreads)), where=varies)


@compiled
def _place(features: Floats, rows: Ints, columns: Ints, scaling: Floats, placed: Floats) -> None:
    for row in range(len(rows)):
        length = 0.0
        for i in range(len(columns)):
            standard = (features[row, columns[i]] - scaling[0, i]) * scaling[1, i]
            value = 0.0 if abs(standard) > _ABSURD else min(max(standard, -_FARTHEST), _FARTHEST) * scaling[2, i]
            placed[row, 2 + i], length = value, length + value * value
        placed[row, 0], placed[row, 1] = rows[row], length

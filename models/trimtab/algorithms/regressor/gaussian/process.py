"""A Gaussian process on the last few hundred labels.

With G the weighted product of two rows' features, r their weighted distance and O = exp(-rows apart / memory):

    k = 1 + linear·G + curved·(1 + r)·exp(-r) + bias·O + gains·G·O + noise

These are a level, a linear fit, a curved one, a drifting bias and drifting gains.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from trimtab.algorithms.banks import Candidate
from trimtab.algorithms.regressor.gaussian.tuning import KERNEL_TERMS, NOISE_FLOOR, Tuning
from trimtab.algorithms.regressor.member import Opinion
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.base.window import Window

_FARTHEST, _ABSURD = 6.0, 100.0
"""In standard deviations: a feature is clipped at the first, and ignored beyond the second."""
_NEGLIGIBLE = 2e-4
_NEVER_FULL = 10_000
_CACHED_ROWS = 8
_DOUBT = 0.5
"""In standard deviations of a label."""
_DESCRIBED = Candidate("Gaussian process", "Gaussian process on the last few hundred labels, at all lags")


class _Solution(NamedTuple):
    """What prediction needs. It follows from the points, so it is not stored."""

    points: Floats
    """(2 + features, labels): the row number, the squared length of the features, then the features."""
    whitener: Floats
    """The transposed inverse of the covariance's Cholesky factor."""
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
        answers, solution = np.empty((2, len(rows))), self._solution
        _answer(
            self._placed(features, rows), solution.points, self.terms, solution.whitener, solution.whitened, answers
        )
        return self.level + self.unit * answers[0], self.unit * answers[1]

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
        points, covariance = first[:, 1:].T.copy(), np.empty((len(first), len(first)))
        _covariances(first[:, 1:].copy(), points, self.terms, covariance)
        covariance.flat[:: len(first) + 1] += self.terms[KERNEL_TERMS.index("noise")] + NOISE_FLOOR
        inverse = lapack.dtrtri(np.linalg.cholesky(covariance), lower=1)[0]
        opening = _Solution(points, np.ascontiguousarray(inverse.T), inverse @ first[:, 0].copy())
        return reduce(self._with_point, table[self.tuned_on :], opening)

    def _with_point(self, old: _Solution, point: Floats) -> _Solution:
        count, points = len(old.whitened), np.concatenate([old.points, point[1:, None]], axis=1)
        line, noise = np.empty(count + 1), self.terms[KERNEL_TERMS.index("noise")] + NOISE_FLOOR
        _covariances(point[None, 1:].copy(), points, self.terms, line[None])
        explained = line[:-1] @ old.whitener
        spread = np.sqrt(max(line[-1] - explained @ explained, 0) + noise)
        whitener = np.empty((count + 1, count + 1))
        whitener[:-1, :-1], whitener[-1] = old.whitener, 0
        whitener[:-1, -1], whitener[-1, -1] = old.whitener @ explained / -spread, 1 / spread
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


@compiled
def _multiply(factors: Floats, table: Floats, first: np.int64, triangular: np.bool_, products: Floats) -> None:
    """factors[:, first:] @ table[first:]. A library would round a row according to the rows that come with it."""
    for row in range(len(products)):
        for j in range(products.shape[1]):
            products[row, j] = 0.0
    # Four lines of the table at a time, because storing the products is what limits the speed.
    last = len(table) - 1
    for i in range(int(first), len(table), 4):
        start = i if triangular else 0
        a, b = table[i, start:], table[min(i + 1, last), start:]
        c, d = table[min(i + 2, last), start:], table[min(i + 3, last), start:]
        for row in range(len(products)):
            line, given = products[row, start:], factors[row]
            p, q = given[i], given[i + 1] if i + 1 <= last else 0.0
            r, s = given[i + 2] if i + 2 <= last else 0.0, given[i + 3] if i + 3 <= last else 0.0
            for j in range(len(line)):
                line[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]


@compiled
def _covariances(queries: Floats, points: Floats, terms: Floats, lines: Floats) -> None:
    linear, curved, bias, gains, reach, memory = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
    _multiply(queries, points, np.int64(2), np.bool_(False), lines)
    for row in range(len(queries)):
        number, length, line = queries[row, 0], queries[row, 1], lines[row]
        for j in range(len(line)):
            product = line[j]
            distance = np.sqrt(3 * reach * max(length + points[1, j] - 2 * product, 0.0))
            lasting = np.exp(-min(abs(number - points[0, j]) / memory, 50.0))
            curve = (1 + distance) * np.exp(-distance)
            line[j] = 1 + linear * product + curved * curve + (bias + gains * product) * lasting


@compiled
def _answer(
    queries: Floats, points: Floats, terms: Floats, whitener: Floats, whitened: Floats, answers: Floats
) -> None:
    shape = (min(len(queries), _CACHED_ROWS), len(whitened))
    lines, explained = np.empty(shape), np.empty(shape)
    for first in range(0, len(queries), _CACHED_ROWS):
        count = min(_CACHED_ROWS, len(queries) - first)
        _covariances(queries[first : first + count], points, terms, lines[:count])
        _multiply(lines[:count], whitener, np.int64(0), np.bool_(True), explained[:count])
        for row in range(count):
            mean, variance = 0.0, 1 + terms[1] + terms[2] + (terms[0] + terms[3]) * queries[first + row, 1]
            for j in range(len(whitened)):
                mean += explained[row, j] * whitened[j]
                variance -= explained[row, j] * explained[row, j]
            answers[0, first + row], answers[1, first + row] = (
                mean,
                np.sqrt(max(variance, 0.0) + terms[6] + NOISE_FLOOR),
            )

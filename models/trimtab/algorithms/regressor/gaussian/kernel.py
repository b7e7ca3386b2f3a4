"""The Gaussian process's covariance, and its answers for many rows.

With G the weighted product of two rows' features, r their weighted distance and O = exp(-rows apart / memory):

    k = 1 + linear·G + curved·(1 + r)·exp(-r) + bias·O + gains·G·O + noise

These are a level, a linear fit, a curved one, a drifting bias and drifting gains. A point is a row's number, the
squared length of its features, and the features.
"""

from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Singles, compiled, compiled_sums

_ROWS, _LINES, _LANES = 4, 3, 8
"""Products are made for so many rows and lines at a time, over so many columns. Tables are padded to fit."""
_TERMS = np.array([1 / np.prod(np.arange(1.0, power + 1)) for power in range(7, -1, -1)])


def covariances(queries: Floats, points: Floats, terms: Floats) -> Floats:
    lines = queries[:, 2:] @ points[:, 2:].T
    _from_products(np.ascontiguousarray(queries[:, :2]), np.ascontiguousarray(points[:, :2].T), terms, lines)
    return lines


class Tables(NamedTuple):
    """A fitted process, laid out for prediction. The two large products are made in single precision."""

    places: Floats
    """(2, labels): the start of each point."""
    features: Singles
    whitener: Singles
    weights: Floats

    @classmethod
    def of(cls, points: Floats, whitener: Floats, whitened: Floats) -> "Tables":
        places = np.ascontiguousarray(points[:, :2].T)
        return cls(places, _padded(points[:, 2:], _LINES), _padded(whitener, _LINES), whitened @ whitener)

    def answer(self, queries: Floats, terms: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance at each point, without the noise."""
        count, labels = len(queries), len(self.weights)
        lines = _products(_padded(queries[:, 2:], _ROWS), self.features, False)[:count, :labels].astype(np.float64)
        _from_products(np.ascontiguousarray(queries[:, :2]), self.places, terms, lines)
        explained = _products(_padded(lines, _ROWS), self.whitener, True)
        mean, squares = _sums(lines, self.weights, explained)
        return mean, 1 + terms[1] + terms[2] + (terms[0] + terms[3]) * queries[:, 1] - squares


def _padded(table: Floats, lines: int) -> Singles:
    count, width = table.shape
    padded = np.zeros((count + -count % lines, width + -width % _LANES), np.float32)
    padded[:count, :width] = table
    return padded


@compiled_sums
def _products(rows: Singles, table: Singles, triangular: bool) -> Singles:
    """rows @ table.T. A library would round a row according to the rows that come with it."""
    products = np.empty((len(rows), len(table)), np.float32)
    for i in range(0, len(rows), _ROWS):
        for j in range(0, len(table), _LINES):
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = np.float32(0)
            width = min((j + _LINES + _LANES - 1) // _LANES * _LANES, rows.shape[1]) if triangular else rows.shape[1]
            for k in range(np.uint64(width)):
                a, b, c, d = rows[i, k], rows[i + 1, k], rows[i + 2, k], rows[i + 3, k]
                p, q, r = table[j, k], table[j + 1, k], table[j + 2, k]
                a0, a1, a2, b0, b1, b2 = a0 + a * p, a1 + a * q, a2 + a * r, b0 + b * p, b1 + b * q, b2 + b * r
                c0, c1, c2, d0, d1, d2 = c0 + c * p, c1 + c * q, c2 + c * r, d0 + d * p, d1 + d * q, d2 + d * r
            products[i, j], products[i, j + 1], products[i, j + 2] = a0, a1, a2
            products[i + 1, j], products[i + 1, j + 1], products[i + 1, j + 2] = b0, b1, b2
            products[i + 2, j], products[i + 2, j + 1], products[i + 2, j + 2] = c0, c1, c2
            products[i + 3, j], products[i + 3, j + 1], products[i + 3, j + 2] = d0, d1, d2
    return products


@compiled_sums
def _sums(lines: Floats, weights: Floats, explained: Singles) -> tuple[Floats, Floats]:
    means, squares = np.empty(len(lines)), np.empty(len(lines))
    for row in range(len(lines)):
        mean = square = 0.0
        for j in range(len(weights)):
            mean, square = mean + lines[row, j] * weights[j], square + np.float64(explained[row, j]) ** 2
        means[row], squares[row] = mean, square
    return means, squares


@compiled
def _from_products(queries: Floats, places: Floats, terms: Floats, lines: Floats) -> None:
    """Turns the products of the features into covariances, in place."""
    linear, curved, bias, gains, reach, fading = terms[0], terms[1], terms[2], terms[3], terms[4], 1 / terms[5]
    for row in range(len(queries)):
        number, length = queries[row, 0], queries[row, 1]
        for j in range(lines.shape[1]):
            product = lines[row, j]
            distance = np.sqrt(3 * reach * max(length + places[1, j] - 2 * product, 0.0))
            lasting, curve = _decay(abs(number - places[0, j]) * fading), (1 + distance) * _decay(distance)
            lines[row, j] = 1 + linear * product + curved * curve + (bias + gains * product) * lasting


@compiled
def _decay(x: float) -> float:
    """exp(-x) to within 1e-13, as a series that is squared seven times. The library's cannot be vectorised."""
    small, value = -min(x, 50.0) / 128, 0.0
    for term in range(len(_TERMS)):
        value = value * small + _TERMS[term]
    for _ in range(7):
        value *= value
    return value

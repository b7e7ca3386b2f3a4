"""What some tags should read, given the others and their own past."""

import math
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.inputs.model import MEAN, SPREAD

_FARTHEST = 100.0


class Fitted(NamedTuple):
    """The arrays of an `InputModel`, as compiled code can take them. Without one, `precision` is empty."""

    table: Floats
    precision: Floats
    persistence: Floats
    distances: Floats
    slow_gain: float


class Conditional(NamedTuple):
    """The input model with some tags left free."""

    free: Ints
    covariance: Floats
    """Of the free tags, given the others."""
    diagonal: Floats
    """Each other tag's precision, now that the free ones say nothing about it; 0 for those."""


@compiled
def conditional(precision: Floats, free: Ints) -> Conditional:
    count = len(free)
    covariance, diagonal = np.empty((count, count)), np.empty(len(precision))
    for i in range(count):
        for j in range(count):
            covariance[i, j] = precision[free[i], free[j]]
    _invert(covariance)
    for tag in range(len(precision)):
        diagonal[tag] = precision[tag, tag]
    for i in range(count):
        for j in range(count):
            for tag in range(len(precision)):
                diagonal[tag] -= precision[free[i], tag] * covariance[i, j] * precision[free[j], tag]
    for i in range(count):
        diagonal[free[i]] = 0.0
    return Conditional(free, covariance, diagonal)


@compiled
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan in place. A positive definite matrix needs no pivoting."""
    for pivot in range(len(matrix)):
        factor, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for j in range(len(matrix)):
            matrix[pivot, j] *= factor
        for i in range(len(matrix)):
            if i != pivot:
                factor, matrix[i, pivot] = matrix[i, pivot], 0.0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[pivot, j]


@compiled
def standardise(values: Floats, table: Floats, z: Floats) -> None:
    for tag in range(len(z)):
        spread = table[SPREAD, tag]
        z[tag] = min(max((values[tag] - table[MEAN, tag]) / spread, -_FARTHEST), _FARTHEST) if spread else 0.0


@compiled
def pull_of(precision: Floats, z: Floats, pull: Floats) -> None:
    """A library's product would round a row according to the rows that come with it."""
    for tag in range(len(z)):
        pull[tag] = 0.0
    for tag in range(len(z)):
        reading = z[tag]
        for other in range(len(z)):
            pull[other] += precision[tag, other] * reading


@compiled
def joint_residuals(given: Conditional, pull: Floats) -> Floats:
    """How far each free tag is above what the tags that are not free imply."""
    residuals = np.zeros(len(given.free))
    for i in range(len(residuals)):
        for j in range(len(residuals)):
            residuals[i] += given.covariance[i, j] * pull[given.free[j]]
    return residuals


@compiled
def move(precision: Floats, tag: int, change: float, pull: Floats) -> None:
    for other in range(len(pull)):
        pull[other] += precision[tag, other] * change


@compiled
def left_after(persistence: Floats, kind: int, tag: int, age: float) -> float:
    """From `InputModel.persistence`, whose ages rise fourfold."""
    if age < 1:
        return 1.0
    place = min(math.log2(age) / 2, persistence.shape[2] - 1.000001)
    before = int(place)
    first, second = persistence[kind, tag, before], persistence[kind, tag, before + 1]
    return float(first + (place - before) * (second - first))

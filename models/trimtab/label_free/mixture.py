"""Gaussian mixtures with a few components for each class, in a small standardised space.

Points are (d, n), a row to a column, so that the inner loops run over contiguous memory.
"""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.label_free.adapted import Adapted

RIDGE = 0.001
SIZES = (1, 2, 3, 4)
"""The numbers of components in a class that are tried."""
_MOST_DIMENSIONS = 12
_ROWS_PER_COMPONENT = 5
_RESTARTS = 3
_PASSES = 20


@record("label-free-space")
class Space:
    """The standardised tags that vary in the labelled window, or their first principal axes if there are many."""

    centre: Floats
    axes: Floats
    """(M, d), with the scaling folded in."""

    @classmethod
    def of(cls, x: Floats) -> Self:
        centre, spread = x.mean(axis=0), x.std(axis=0)
        varying = np.flatnonzero(spread > 1e-12 * np.abs(centre) + 1e-50)
        basis = np.eye(len(varying), min(len(varying), _MOST_DIMENSIONS))
        if len(varying) > _MOST_DIMENSIONS:
            standard = (x - centre)[:, varying] / spread[varying]
            basis = np.linalg.svd(standard, full_matrices=False)[2][:_MOST_DIMENSIONS].T
        axes = np.zeros((x.shape[1], max(basis.shape[1], 1)))
        axes[varying, : basis.shape[1]] = basis / spread[varying, None]
        return cls(centre, axes)

    def points(self, x: Floats) -> Floats:
        return _project(x, self.centre, self.axes)


@record("label-free-mixture")
class Mixture(Adapted):
    source: ClassVar[str] = "tracker"

    space: Space
    means: Floats
    covariances: Floats
    weights: Floats
    """Each component's share of all rows."""
    labels: Ints
    """Each component's class."""
    classes: int

    @classmethod
    def fit(cls, space: Space, x: Floats, y: Ints, classes: int, size: int) -> Self:
        """Up to `size` clusters in each class, their covariances shrunk towards the variances within classes."""
        points, random = space.points(x).T, np.random.default_rng(0)
        groups = {int(label): points[y == label] for label in np.unique(y)}
        within = np.diag(sum(len(group) * group.var(axis=0) for group in groups.values()) / len(y))
        strength, ridge = len(within) + 2, RIDGE * np.eye(len(within))
        means, covariances, weights, labels = [], [], [], []
        for label, group in groups.items():
            clusters = _cluster(group, size, random)
            prior = (len(group) + 20) / (len(y) + 20 * len(groups))
            for cluster in clusters:
                means.append(cluster.mean(axis=0))
                scatter = (cluster - means[-1]).T @ (cluster - means[-1])
                covariances.append((scatter + strength * within) / (len(cluster) + strength) + ridge)
                weights.append(prior * (len(cluster) + 0.5) / (len(group) + 0.5 * len(clusters)))
                labels.append(label)
        return cls(space, np.array(means), np.array(covariances), np.array(weights), np.array(labels), classes)

    def log_joint(self, x: Floats) -> Floats:
        points = self.space.points(x)
        return class_log_joint(points, self.means, self.covariances, self.weights, self.labels, self.classes)

    def widened(self, classes: int) -> Self:
        return self if classes <= self.classes else replace(self, classes=classes)

    def settled(self, x: Floats) -> Self:
        """Where expectation-maximisation takes the components on these rows, with their labels hidden."""
        points = self.space.points(x)
        strength = len(points) + 2
        means, covariances = self.means, self.covariances
        for _ in range(_PASSES):
            shares = log_densities(points, means, covariances, self.weights)
            to_responsibilities(shares, np.inf)
            counts = shares.sum(axis=1)
            means = (shares @ points.T + means) / (counts + 1)[:, None]
            deviations = points - means[:, :, None]
            scatter = (deviations * shares[:, None]) @ deviations.transpose(0, 2, 1)
            covariances = (scatter + strength * self.covariances) / (counts + strength)[:, None, None]
        return replace(self, means=means, covariances=covariances)


def _cluster(points: Floats, size: int, random: np.random.Generator) -> list[Floats]:
    """The best of a few runs of k-means, each seeded as in k-means++."""
    size = min(size, len(points) // _ROWS_PER_COMPONENT)
    if size <= 1:
        return [points]
    runs = []
    for _ in range(_RESTARTS):
        centres = points[random.integers(len(points), size=1)]
        while len(centres) < size and (gaps := _distances(points, centres).min(axis=1)).any():
            centres = np.vstack([centres, points[random.choice(len(points), p=gaps / gaps.sum())]])
        for _ in range(_PASSES):
            nearest = _distances(points, centres).argmin(axis=1)
            clusters = [points[nearest == index] for index in np.unique(nearest)]
            before, centres = centres, np.array([cluster.mean(axis=0) for cluster in clusters])
            if np.array_equal(before, centres):
                break
        runs.append(clusters)
    return min(runs, key=lambda clusters: sum(len(cluster) * cluster.var(axis=0).sum() for cluster in clusters))


def _distances(points: Floats, centres: Floats) -> Floats:
    squared: Floats = np.square(points[:, None] - centres).sum(axis=2)
    return squared


@compiled
def _project(x: Floats, centre: Floats, axes: Floats) -> Floats:
    # Unlike a matrix product, this rounds a row alike however many rows come with it.
    points = np.zeros((axes.shape[1], len(x)))
    for i in range(len(x)):
        for j in range(len(centre)):
            for a in range(axes.shape[1]):
                points[a, i] += (x[i, j] - centre[j]) * axes[j, a]
    return points


@compiled
def log_densities(points: Floats, means: Floats, covariances: Floats, weights: Floats) -> Floats:
    """(components, n) weighted log densities, less the constant that all share."""
    dimensions, rows = points.shape
    logs = np.empty((len(weights), rows))
    factor, white = np.empty((dimensions, dimensions)), np.empty((dimensions, rows))
    for j in range(len(weights)):
        constant = np.log(weights[j])
        for i in range(rows):
            logs[j, i] = 0.0
        # Each row of the Cholesky factor is used for forward substitution as soon as it is known.
        for a in range(dimensions):
            mean, pivot = means[j, a], covariances[j, a, a]
            for i in range(rows):
                white[a, i] = points[a, i] - mean
            for b in range(a):
                entry = covariances[j, a, b]
                for k in range(b):
                    entry -= factor[a, k] * factor[b, k]
                factor[a, b] = entry = entry / factor[b, b]
                pivot -= entry * entry
                for i in range(rows):
                    white[a, i] -= entry * white[b, i]
            factor[a, a] = np.sqrt(max(pivot, 1e-9))
            scale = 1 / factor[a, a]
            constant += np.log(scale)
            for i in range(rows):
                white[a, i] *= scale
                logs[j, i] -= 0.5 * white[a, i] * white[a, i]
        for i in range(rows):
            logs[j, i] += constant
    return logs


@compiled
def to_responsibilities(logs: Floats, far: float) -> float:
    """Turn log densities into responsibilities in place, and return the log likelihood.

    A row with a log density below `-far` counts for less the further out it lies, so a spike cannot drag a component.
    """
    likelihood = 0.0
    for i in range(logs.shape[1]):
        top, total = -np.inf, 0.0
        for j in range(len(logs)):
            top = max(top, logs[j, i])
        for j in range(len(logs)):
            gap = logs[j, i] - top
            logs[j, i] = 1.0 if gap == 0 else np.exp(gap) if gap > -20 else 0.0
            total += logs[j, i]
        likelihood += max(top, -far) + np.log(total)
        scale = (1.0 if top > -far else far / -top) / total
        for j in range(len(logs)):
            logs[j, i] *= scale
    return likelihood


@compiled
def class_log_joint(
    points: Floats, means: Floats, covariances: Floats, weights: Floats, labels: Ints, classes: int
) -> Floats:
    logs = log_densities(points, means, covariances, weights)
    joint = np.empty((points.shape[1], classes))
    for i in range(len(joint)):
        for c in range(classes):
            joint[i, c] = -np.inf
        for j in range(len(labels)):
            high, low = max(joint[i, labels[j]], logs[j, i]), min(joint[i, labels[j]], logs[j, i])
            joint[i, labels[j]] = high + np.log(1 + np.exp(low - high)) if low - high > -36 else high
    return joint

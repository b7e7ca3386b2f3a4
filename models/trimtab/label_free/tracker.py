"""A bank of Gaussian mixtures whose components have a position and a velocity.

Mixtures of one to four components a class each run twice, with slow and with fast alpha-beta gains. The member that
has best predicted the inputs so far answers.
"""

from typing import Self

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.label_free.adapted import Adapted, Follower
from trimtab.label_free.mixture import RIDGE, SIZES, Mixture, Space, log_densities, to_responsibilities

BLOCK = 50
"""The rows in a step. The gains below are per step."""

_GAINS = ((0.12, 0.005), (0.4, 0.08))
_VELOCITY_KEPT = 0.98
_COVARIANCE_GAIN = 0.03
_WEIGHT_GAIN = 0.01
_PRIOR_GAIN = 0.005
_FAR = 50.0


@record("label-free-tracker")
class Tracker(Follower):
    """The components of all members lie in the same arrays: member m has those from `bounds[m]` to `bounds[m + 1]`."""

    starts: tuple[Mixture, ...]
    bounds: Ints
    labels: Ints
    means: Floats
    """Where each component is expected during the next block."""
    velocities: Floats
    covariances: Floats
    weights: Floats
    scores: Floats
    """Each member's log likelihood of all rows so far, before it adapted to them."""

    @classmethod
    def start(cls, x: Floats, y: Ints, classes: int) -> Self:
        space = Space.of(x)
        starts = tuple(Mixture.fit(space, x, y, classes, size) for size in SIZES)
        members = [start for start in starts for _ in _GAINS]
        means = np.concatenate([member.means for member in members])
        return cls(
            starts,
            np.cumsum([0, *(len(member.labels) for member in members)]),
            np.concatenate([member.labels for member in members]),
            means,
            np.zeros_like(means),
            np.concatenate([member.covariances for member in members]),
            np.concatenate([member.weights for member in members]),
            np.zeros(len(members)),
        )

    def model(self) -> Adapted:
        leader = int(self.scores.argmax())
        start, own = self.starts[leader // len(_GAINS)], slice(self.bounds[leader], self.bounds[leader + 1])
        return Mixture(
            start.space, self.means[own], self.covariances[own], self.weights[own], start.labels, start.classes
        )

    def unadapted(self) -> Adapted:
        return self.starts[int(self.scores.argmax()) // len(_GAINS)]

    def step(self, x: Floats) -> Self:
        moving = [array.copy() for array in (self.means, self.velocities, self.covariances, self.weights, self.scores)]
        _step(self.starts[0].space.points(x), self.bounds, self.labels, *moving)
        return type(self)(self.starts, self.bounds, self.labels, *moving)

    def unsupervised_classes(self, x: Floats) -> list[Ints]:
        return [start.settled(x).log_joint(x).argmax(axis=1) for start in self.starts]


@compiled
def _step(
    points: Floats,
    bounds: Ints,
    labels: Ints,
    means: Floats,
    velocities: Floats,
    covariances: Floats,
    weights: Floats,
    scores: Floats,
) -> None:
    """Move every member, in place."""
    dimensions, rows = points.shape
    moved = means.copy()
    for member in range(len(scores)):
        first, last = bounds[member], bounds[member + 1]
        alpha, beta = _GAINS[member % len(_GAINS)]
        counts = np.zeros(last - first)
        for again in range(2):
            shares = log_densities(points, moved[first:last], covariances[first:last], weights[first:last])
            likelihood = to_responsibilities(shares, _FAR + 5 * dimensions)
            if not again:
                scores[member] += likelihood
            for j in range(first, last):
                for a in range(dimensions):
                    pull = count = 0.0
                    for i in range(rows):
                        count += shares[j - first, i]
                        pull += shares[j - first, i] * (points[a, i] - means[j, a])
                    moved[j, a] = means[j, a] + pull / (count + rows * weights[j] * (1 - alpha) / alpha)
                    counts[j - first] = count
        for j in range(first, last):
            count, memory = counts[j - first], rows * weights[j] * (1 - _COVARIANCE_GAIN) / _COVARIANCE_GAIN
            for a in range(dimensions):
                for b in range(a + 1):
                    scatter = RIDGE * count if a == b else 0.0
                    for i in range(rows):
                        scatter += shares[j - first, i] * (points[a, i] - moved[j, a]) * (points[b, i] - moved[j, b])
                    covariances[j, a, b] = (memory * covariances[j, a, b] + scatter) / (memory + count)
                    covariances[j, b, a] = covariances[j, a, b]
                velocities[j, a] = _VELOCITY_KEPT * velocities[j, a] + beta / alpha * (moved[j, a] - means[j, a])
                means[j, a] = moved[j, a] + velocities[j, a]
        _reweigh(weights[first:last], labels[first:last], counts)


@compiled
def _reweigh(weights: Floats, labels: Ints, counts: Floats) -> None:
    """Move the class priors, and each component's share of its class, towards a block's counts. Labels ascend."""
    priors, class_counts, sizes = np.zeros(labels[-1] + 1), np.zeros(labels[-1] + 1), np.zeros(labels[-1] + 1)
    total = 0.0
    for j, label in enumerate(labels):
        total += counts[j] + (0.5 if sizes[label] == 0 else 0.0)
        priors[label] += weights[j]
        class_counts[label] += counts[j]
        sizes[label] += 1
    for j, label in enumerate(labels):
        share = weights[j] / priors[label]
        share += _WEIGHT_GAIN * ((counts[j] + 0.5) / (class_counts[label] + 0.5 * sizes[label]) - share)
        weights[j] = share * (priors[label] + _PRIOR_GAIN * ((class_counts[label] + 0.5) / total - priors[label]))

"""Linear discriminants with several memories, from running class moments."""

import numpy as np

from trimtab.base.arrays import Floats, Ints, Singles, compiled
from trimtab.base.snapshot import record

MEMORIES = np.array([40, 140, 500, 2500])
"""The number of labels over which a row's weight falls by a factor e."""
_RIDGE = 1e-3
_RIDGE_PER_FEATURE = 0.3
"""In labels: it matters while they are few for the number of features."""
_FORGOTTEN = 1e-9
_LIFETIMES = 21
"""After this many, a row weighs less than `_FORGOTTEN`."""


@record("classifier_bank.moments")
class Moments:
    counts: Floats
    """(memories, classes)"""
    sums: Floats
    """(memories, classes, features)"""
    products: Floats
    """(memories, features, features), over all classes."""

    @classmethod
    def empty(cls, features: int, classes: int) -> "Moments":
        memories = len(MEMORIES)
        sums = np.zeros((memories, classes, features))
        return cls(np.zeros((memories, classes)), sums, np.zeros((memories, features, features)))

    def updated(self, values: Singles, y: Ints) -> "Moments":
        moments = Moments(self.counts.copy(), self.sums.copy(), self.products.copy())
        _absorb(moments.counts, moments.sums, moments.products, MEMORIES, values, y)
        return moments

    def fit(self) -> Floats:
        """(memories, features + 1, classes): the log odds as slopes, then an intercept."""
        counts, features = np.maximum(self.counts, _FORGOTTEN), self.sums.shape[2]
        means = (self.sums / counts[:, :, None]).transpose(0, 2, 1)
        total = counts.sum(axis=1)[:, None, None]
        ridge = (_RIDGE * total + _RIDGE_PER_FEATURE * features) * np.eye(features)
        slopes = total * np.linalg.solve(self.products - means @ self.sums + ridge, means)
        intercepts = np.where(counts > _FORGOTTEN, np.log(counts) - 0.5 * (slopes * means).sum(axis=1), -np.inf)
        return np.concatenate([slopes, intercepts[:, None, :]], axis=1)


@compiled
def _absorb(counts: Floats, sums: Floats, products: Floats, memories: Ints, values: Singles, y: Ints) -> None:
    for memory in range(len(memories)):
        kept, used = np.exp(-1 / memories[memory]), min(len(y), _LIFETIMES * memories[memory])
        earlier = np.exp(-len(y) / memories[memory])
        for k in range(counts.shape[1]):
            counts[memory, k] *= earlier
            for i in range(values.shape[1]):
                sums[memory, k, i] *= earlier
        scaled, weight = np.empty((used, values.shape[1])), 1.0
        for age in range(used):
            row, total, root = values[-1 - age], sums[memory, y[-1 - age]], np.sqrt(weight)
            counts[memory, y[-1 - age]] += weight
            for i in range(len(row)):
                total[i] += weight * row[i]
                scaled[age, i] = root * row[i]
            weight *= kept
        added = np.dot(scaled.T, scaled)
        for i in range(len(added)):
            for j in range(len(added)):
                products[memory, i, j] = earlier * products[memory, i, j] + added[i, j]


@compiled
def vote(fits: Floats, values: Singles, out: Singles) -> None:
    """Write each memory's class odds to `out`, which is (memories, rows, classes)."""
    features, classes = fits.shape[1] - 1, fits.shape[2]
    odds = np.empty(classes)
    for memory in range(len(fits)):
        for row in range(len(values)):
            top = -np.inf
            for k in range(classes):
                total = fits[memory, features, k]
                for feature in range(features):
                    total += fits[memory, feature, k] * values[row, feature]
                odds[k], top = total, max(top, total)
            for k in range(classes):
                out[memory, row, k] = np.exp(odds[k] - top)

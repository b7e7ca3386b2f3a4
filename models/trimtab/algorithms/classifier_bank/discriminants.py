"""Linear discriminants with several memories, from running class moments."""

import numpy as np

from trimtab.algorithms.banks import Singles
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record

MEMORIES = np.array([40, 140, 500, 2500])
"""The number of labels over which a row's weight falls by a factor e."""
_RIDGE = 1e-3
_FORGOTTEN = 1e-9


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
        z, kept = values.astype(np.float64), np.exp(-len(y) / MEMORIES)[:, None, None]
        weights = np.exp(np.arange(1 - len(y), 1) / MEMORIES[:, None])[:, None, :]
        membership = weights * (y == np.arange(self.counts.shape[1])[:, None])
        return Moments(
            kept[:, 0] * self.counts + membership.sum(axis=2),
            kept * self.sums + membership @ z,
            kept * self.products + (weights * z.T) @ z,
        )

    def fit(self, features: int) -> Floats:
        """(memories, features + 1, classes): the log odds as slopes on the first `features`, then an intercept."""
        counts, sums = np.maximum(self.counts, _FORGOTTEN), self.sums[:, :, :features]
        means = (sums / counts[:, :, None]).transpose(0, 2, 1)
        total = counts.sum(axis=1)[:, None, None]
        covariances = (self.products[:, :features, :features] - means @ sums) / total
        slopes = np.linalg.solve(covariances + (_RIDGE + SHRINK * features / total**POW) * np.eye(features), means)
        intercepts = np.where(counts > _FORGOTTEN, np.log(counts) - 0.5 * (slopes * means).sum(axis=1), -np.inf)
        return np.concatenate([slopes, intercepts[:, None, :]], axis=1)


SHRINK = 0
POW = 2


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

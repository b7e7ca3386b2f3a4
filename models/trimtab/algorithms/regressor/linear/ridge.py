"""Ridge regressions with several memories, penalties and feature sets, from running moments."""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from trimtab.algorithms.regressor.linear.view import BLOCKS, GIVEN_BLOCKS
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record


class Fit(NamedTuple):
    memory: int
    penalty: float
    blocks: int
    """How many of each tag's features it uses."""


_FORGETTING = np.array([0.6, 0.9, 0.99, 0.9998])
"""What a label leaves of the earlier ones, in each memory. The longest memory comes last."""
FITS = (
    *(Fit(memory, penalty, blocks) for memory in (0, 1) for penalty in (1e-2, 1.0) for blocks in (GIVEN_BLOCKS, 1)),
    *(
        Fit(memory, penalty, blocks)
        for memory in (2, 3)
        for penalty in (1e-4, 1e-2, 1.0)
        for blocks in (BLOCKS, GIVEN_BLOCKS, 1)
    ),
)
"""Fits of one memory and penalty stand together, widest first, because they share one elimination."""
_MEMORIES, _PENALTIES, _BLOCKS = map(np.array, zip(*FITS, strict=True))
_SHORT_FITS = sum(fit.memory < 2 for fit in FITS)
_ROUNDING = 1e-13
_FORGOTTEN = 1e-12
_LEDGER_ROWS = 16


@record("regressor.linear.moments")
class Moments:
    """Weighted moments of [label, features] in each memory. They are kept centred, so offsets cost no precision."""

    weights: Floats
    means: Floats
    scatters: Floats
    """The lower triangles, row after row."""

    @classmethod
    def empty(cls, features: int) -> "Moments":
        memories, width = len(_FORGETTING), features + 1
        return cls(np.zeros(memories), np.zeros((memories, width)), np.zeros((memories, width * (width + 1) // 2)))

    def updated(self, rows: Floats) -> "Moments":
        moments = Moments(self.weights.copy(), self.means.copy(), self.scatters.copy())
        _absorb(moments.weights, moments.means, moments.scatters, _FORGETTING, rows)
        return moments

    def fit(self, origin: Floats, trust: Floats, earlier: Floats | None = None) -> tuple[Floats, Floats]:
        """The slopes, as (features, fits), and each fit's value at `origin`. `trust` has a factor for each tag.

        The long memories keep their `earlier` slopes, if those are given.
        """
        slopes = np.zeros((len(origin), len(FITS))) if earlier is None else earlier.copy()
        widths = _BLOCKS[: len(FITS) if earlier is None else _SHORT_FITS] * (len(origin) // BLOCKS)
        _fit(self.weights, self.means, self.scatters, _MEMORIES, _PENALTIES, widths, trust, slopes)
        means = self.means[_MEMORIES]
        return slopes, means[:, 0] + np.einsum("fi,if->f", origin - means[:, 1:], slopes)


@record("regressor.linear.ledger")
class MomentsLog:
    """The moments as an earlier value and the rows since, so that a store need not write them for every label."""

    opening: Moments
    entries: tuple[Floats, ...] = ()

    @cached_property
    def moments(self) -> Moments:
        return reduce(Moments.updated, self.entries, self.opening)

    def extended(self, rows: Floats) -> "MomentsLog":
        moments, entries = self.moments.updated(rows), (*self.entries, rows)
        if sum(map(len, entries)) >= _LEDGER_ROWS:
            return MomentsLog(moments)
        ledger = MomentsLog(self.opening, entries)
        # Fill the cache: only a ledger that was loaded has to go through its entries again.
        vars(ledger)["moments"] = moments
        return ledger


@compiled
def _absorb(weights: Floats, means: Floats, scatters: Floats, forgetting: Floats, rows: Floats) -> None:
    """Merge the rows' own weighted mean and scatter into each memory."""
    count, width = rows.shape
    for memory in range(len(forgetting)):
        kept, mean = forgetting[memory], means[memory]
        used = min(count, int(np.log(_FORGOTTEN) / np.log(kept)))
        # Measuring from the newest row keeps a constant column at exactly zero.
        centred, centre, roots = np.empty((used + 1, width)), np.zeros(width), np.empty(used)
        weight, added = 1.0, 0.0
        for age in range(used):
            for i in range(width):
                centred[age, i] = rows[count - 1 - age, i] - rows[count - 1, i]
                centre[i] += weight * centred[age, i]
            roots[age], added, weight = np.sqrt(weight), added + weight, weight * kept
        earlier = weight * weights[memory]
        weights[memory] = earlier + added
        for i in range(width):
            centre[i] /= added
            shift = centre[i] + (rows[count - 1, i] - mean[i])
            mean[i] += shift * (added / weights[memory])
            centred[used, i] = shift * np.sqrt(earlier * added / weights[memory])
        for age in range(used):
            for i in range(width):
                centred[age, i] = (centred[age, i] - centre[i]) * roots[age]
        products = np.dot(centred.T, centred)
        for i in range(width):
            line = scatters[memory, i * (i + 1) // 2 :]
            for j in range(i + 1):
                line[j] = weight * line[j] + products[i, j]


@compiled
def _fit(
    weights: Floats,
    means: Floats,
    scatters: Floats,
    memories: Ints,
    penalties: Floats,
    widths: Ints,
    trust: Floats,
    slopes: Floats,
) -> None:
    features = len(slopes)
    # Features are scaled by their spread in the longest memory: a tag that has been quiet lately gains no leverage.
    scale = np.empty(features)
    for i in range(features):
        spread = np.sqrt(scatters[-1, (i + 1) * (i + 4) // 2] / weights[-1])
        varies = spread > max(_ROUNDING * abs(means[-1, i + 1]), 1e-150)
        scale[i] = trust[i % len(trust)] / spread if varies else 0.0
    system, solution = np.empty((features, features + 1)), np.empty(features)
    widest = 0
    for fit in range(len(widths)):
        memory, used = memories[fit], widths[fit]
        if fit == 0 or used >= widths[fit - 1]:
            widest = used
            for i in range(used):
                line, factor = scatters[memory, (i + 1) * (i + 2) // 2 :], scale[i] / weights[memory]
                system[i, used] = line[0] * factor
                for j in range(i + 1):
                    system[j, i] = line[j + 1] * factor * scale[j]
            _eliminate(system, used, penalties[fit])
        # The leading block of an eliminated system is that of its first features alone.
        for i in range(used - 1, -1, -1):
            rest, row, solved = system[i, widest], system[i, i + 1 : used], solution[i + 1 : used]
            for j in range(len(row)):
                rest -= row[j] * solved[j]
            solution[i] = rest / system[i, i]
            slopes[i, fit] = solution[i] * scale[i]


@compiled
def _eliminate(system: Floats, size: int, penalty: float) -> None:
    """Gaussian elimination of the upper triangle of [covariance + penalty·I | right side], in place."""
    inverses = np.empty(size)
    for i in range(size):
        line = system[i, i : size + 1]
        # Four rows at a time, because storing `line` is what limits the speed.
        for k in range(0, i - 3, 4):
            a, b, c, d = system[k, i:], system[k + 1, i:], system[k + 2, i:], system[k + 3, i:]
            p, q, r, s = a[0] * inverses[k], b[0] * inverses[k + 1], c[0] * inverses[k + 2], d[0] * inverses[k + 3]
            for j in range(len(line)):
                line[j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]
        for k in range(i - i % 4, i):
            a, p = system[k, i:], system[k, i] * inverses[k]
            for j in range(len(line)):
                line[j] -= p * a[j]
        line[0] = max(line[0], 0.0) + penalty
        inverses[i] = 1 / line[0]

"""Ridge regressions with several memories and penalties, from running moments."""

import numpy as np

from trimtab.arrays import Floats, compiled
from trimtab.snapshot import record

FORGETTING = np.array([0.6, 0.9, 0.99, 1.0])
"""What a label leaves of the earlier ones, in each memory. The longest memory comes last."""
PENALTIES = np.array([1e-4, 1e-2, 1.0])
_ROUNDING = 1e-13


@record("regression_bank.moments")
class Moments:
    """Weighted moments of [features, label] in each memory. They are kept centred, so offsets cost no precision."""

    weights: Floats
    means: Floats
    scatters: Floats
    """The lower triangles, row after row."""

    @classmethod
    def empty(cls, features: int) -> "Moments":
        memories, width = len(FORGETTING), features + 1
        return cls(np.zeros(memories), np.zeros((memories, width)), np.zeros((memories, width * (width + 1) // 2)))

    def updated(self, features: Floats, y: Floats) -> "Moments":
        moments = Moments(self.weights.copy(), self.means.copy(), self.scatters.copy())
        _absorb(moments.weights, moments.means, moments.scatters, FORGETTING, np.column_stack([features, y]))
        return moments

    def fit(self, short: int, origin: Floats) -> tuple[Floats, Floats]:
        """Slopes (features, fits) and each fit's value at `origin`.

        Fits are ordered by memory, then penalty, then by whether they use the first `short` features or all.
        """
        fits = 2 * len(FORGETTING) * len(PENALTIES)
        slopes, levels = np.zeros((len(origin), fits)), np.empty(fits)
        _fit(self.weights, self.means, self.scatters, PENALTIES, short, origin, slopes, levels)
        return slopes, levels


@compiled
def _absorb(weights: Floats, means: Floats, scatters: Floats, forgetting: Floats, rows: Floats) -> None:
    width = rows.shape[1]
    step = np.empty(width)
    for memory in range(len(forgetting)):
        kept, mean = forgetting[memory], means[memory]
        for row in range(len(rows)):
            weights[memory] = kept * weights[memory] + 1
            share = 1 / weights[memory]
            for i in range(width):
                step[i] = rows[row, i] - mean[i]
                mean[i] += share * step[i]
                line, factor = scatters[memory, i * (i + 1) // 2 :], (1 - share) * step[i]
                for j in range(i + 1):
                    line[j] = kept * line[j] + factor * step[j]


@compiled
def _fit(
    weights: Floats,
    means: Floats,
    scatters: Floats,
    penalties: Floats,
    short: int,
    origin: Floats,
    slopes: Floats,
    levels: Floats,
) -> None:
    features = len(origin)
    # Features are scaled by their spread in the longest memory: a tag that has been quiet lately gains no leverage.
    scale = np.ones(features + 1)
    for i in range(features):
        spread = np.sqrt(scatters[-1, i * (i + 3) // 2] / weights[-1])
        scale[i] = 1 / spread if spread > max(_ROUNDING * abs(means[-1, i]), 1e-150) else 0.0
    system, solution = np.empty((features, features + 1)), np.empty(features)
    fit = 0
    for memory in range(len(weights)):
        for penalty in penalties:
            for i in range(features + 1):
                line, factor = scatters[memory, i * (i + 1) // 2 :], scale[i] / weights[memory]
                for j in range(min(i + 1, features)):
                    system[j, i] = line[j] * factor * scale[j]
            _eliminate(system, penalty)
            # The leading block of the eliminated system is that of the first features alone, so it serves both fits.
            for used in (short, features):
                levels[fit] = means[memory, features]
                for i in range(used - 1, -1, -1):
                    rest = system[i, features]
                    for j in range(i + 1, used):
                        rest -= system[i, j] * solution[j]
                    solution[i] = rest / system[i, i]
                    slopes[i, fit] = solution[i] * scale[i]
                    levels[fit] += slopes[i, fit] * (origin[i] - means[memory, i])
                fit += 1


@compiled
def _eliminate(system: Floats, penalty: float) -> None:
    """Gaussian elimination of the upper triangle of [covariance + penalty·I | right side], in place."""
    for i in range(len(system)):
        line = system[i, i:]
        for k in range(i):
            above, factor = system[k, i:], system[k, i] / system[k, k]
            for j in range(len(line)):
                line[j] -= factor * above[j]
        line[0] = max(line[0], 0.0) + penalty

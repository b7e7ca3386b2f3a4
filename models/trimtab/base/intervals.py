"""Prediction intervals for any regressor, from the errors of the predictions that it issued.

The half-width is a quantile of the recent absolute errors. Which quantile is steered by the misses, as in adaptive
conformal inference (Gibbs and Candès, 2021), so that coverage stays near the level while the errors drift.
That steering is slow, so the interval also widens at once while the last few errors are larger than usual.
"""

import math

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record

_WINDOW = 200
_MISSES_IN_WINDOW = 5
_GAIN = 0.05
_TAIL_RANGE = (0.2, 3.0)
_LATEST = 10
_CAP_QUANTILE = 0.97


@record("intervals")
class Intervals:
    level: float
    tail: float
    """The share of recent errors that the interval leaves out. It falls after a miss and rises after a hit."""
    residuals: Floats
    half_width: float
    """NaN until there are enough errors to support the level: 9 for 90%, 99 for 99%."""

    @classmethod
    def start(cls, level: float) -> "Intervals":
        return cls(level, 1 - level, np.empty(0), math.nan)

    def updated(self, residuals: Floats, half_widths: Floats, widening: float = 0.5) -> "Intervals":
        """Take the absolute errors of labels that arrived together, and the half-widths issued for their rows.

        The interval widens by a rise in the last few errors to the power `widening`.
        """
        allowed = 1 - self.level
        judged = int(np.count_nonzero(np.isfinite(half_widths + residuals)))
        misses = np.count_nonzero(residuals > half_widths)
        # Labels that arrive together saw no correction in between, so together they count as at most 20.
        step = allowed * min(_GAIN, 1 / max(judged, 1)) * (allowed * judged - misses)
        tail = float(min(max(self.tail + step, _TAIL_RANGE[0] * allowed), _TAIL_RANGE[1] * allowed, 0.9))

        window = max(_WINDOW, round(_MISSES_IN_WINDOW / allowed))
        recent = np.concatenate([self.residuals, residuals[np.isfinite(residuals)]])[-window:].copy()
        if len(recent) < round(self.level / allowed):
            return Intervals(self.level, tail, recent, math.nan)
        rank = min(math.ceil((1 - tail) * (len(recent) + 1) - 1e-9), len(recent)) - 1
        ordered = np.sort(recent)
        # Capped, so that one bad label does not count as a rise.
        capped = np.minimum(recent, ordered[int(_CAP_QUANTILE * len(recent))])
        rise = capped[-_LATEST:].sum() / min(len(capped), _LATEST) / (capped.sum() / len(capped) + 1e-300)
        return Intervals(self.level, tail, recent, float(ordered[rank] * math.sqrt(max(rise, 1) ** (2 * widening))))

"""The Gaussian process's part in the answer, from how each mix of it and the bank would have done."""

from dataclasses import field

import numpy as np

from trimtab.algorithms import banks
from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record

_SHARES = np.linspace(0, 1, 6)
_KEPT_PER_LABEL = 0.93
_PRIOR_LABELS = 3.0
_SHARPNESS = 12
_SMOOTHING = 0.1
_MOST_SAY = 2.5
"""No label counts for more than this many usual ones, or for less than the inverse."""


@record("plant_regressor.blend")
class Blend:
    usual_error: float
    losses: Floats = field(default_factory=lambda: np.full(len(_SHARES), _PRIOR_LABELS))
    """Each mix's discounted errors, in units of what was usual then, so that an upset is soon forgotten."""

    @property
    def share(self) -> float:
        return float(banks.weigh(self.losses, _SHARPNESS) @ _SHARES)

    def scored(self, of_bank: Floats, of_process: Floats) -> "Blend":
        """Take both members' signed errors."""
        usual, losses = self.usual_error, self.losses
        for errors in np.abs(of_bank[:, None] + _SHARES * (of_process - of_bank)[:, None]):
            mean = float(errors.sum()) / len(errors)
            usual += _SMOOTHING * (mean - usual)
            losses = _KEPT_PER_LABEL * losses + errors / (min(max(usual, mean / _MOST_SAY), mean * _MOST_SAY) + 1e-300)
        return Blend(usual, losses)

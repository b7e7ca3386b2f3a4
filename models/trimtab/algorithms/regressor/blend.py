"""Each member's part in the answer, from how every mix of them would have done."""

from functools import cache
from itertools import product

import numpy as np

from trimtab.algorithms import banks
from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record

_STEPS = 5
"""Members are mixed in fifths."""
_KEPT_PER_LABEL = 0.93
_PRIOR_LABELS = 3.0
_SHARPNESS = 12
_SMOOTHING = 0.1
_MOST_SAY = 2.5
"""No label counts for more than this many usual ones, or for less than the inverse."""


@record("regressor.blend")
class Blend:
    members: int
    usual_error: float
    losses: Floats
    """Each mix's discounted errors, in units of what was usual then, so that an upset is soon forgotten."""

    @classmethod
    def start(cls, members: int, usual_error: float) -> "Blend":
        return cls(members=members, usual_error=usual_error, losses=np.full(len(_mixes(members)), _PRIOR_LABELS))

    @property
    def shares(self) -> Floats:
        return np.asarray(banks.weigh(self.losses, _SHARPNESS) @ _mixes(self.members))

    def scored(self, signed_errors: Floats) -> "Blend":
        """Take a line of the members' errors for each label."""
        usual, losses = self.usual_error, self.losses
        for errors in np.abs(signed_errors @ _mixes(self.members).T):
            mean = float(errors.sum()) / len(errors)
            usual += _SMOOTHING * (mean - usual)
            losses = _KEPT_PER_LABEL * losses + errors / (min(max(usual, mean / _MOST_SAY), mean * _MOST_SAY) + 1e-300)
        return Blend(members=self.members, usual_error=usual, losses=losses)


@cache
def _mixes(members: int) -> Floats:
    steps = [mix for mix in product(range(_STEPS + 1), repeat=members) if sum(mix) == _STEPS]
    return np.asarray(np.array(steps) / _STEPS, np.float64)

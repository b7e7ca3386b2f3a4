"""How the members answer together."""

import numpy as np

from trimtab.algorithms.regressor.member import MemberModel
from trimtab.base.adapter import Forecast, Inputs
from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record
from trimtab.delays.response import LagWindows, Response

SPREAD, HALF_WIDTH = -2, -1
"""A forecast's `members` has how far each member is from the value, then the same for their variants, then these."""

_BY_PARTING = 0.2
"""A row's spread is its members' doubts, and this share of how far each is from the first."""
_RESTING_DOUBT = 0.25
"""In usual errors."""


@record("regressor.model")
class BlendedModel:
    windows: LagWindows
    focus: Response
    dead_time: int
    members: tuple[MemberModel | None, ...]
    """The first always answers, and also for any that rests."""
    variants: tuple[int, ...]
    shares: Floats
    bounds: Floats
    """No member answers below the first of these or above the second."""
    usual_error: float
    multiple: float
    """The interval's half width, in spreads; NaN while unknown."""

    def predict(self, inputs: Inputs) -> Forecast:
        assert inputs.edges is not None
        features, count = self.windows.means(inputs.x, inputs.context, inputs.edges), len(self.members)
        opinions = [member.opinion(features, inputs.rows) if member else None for member in self.members]
        first = opinions[0]
        assert first is not None
        apart, moved, spread = np.zeros((count, len(features))), np.zeros(len(features)), first.doubt
        for place, opinion in enumerate(opinions[1:], 1):
            if opinion is None:
                spread = spread + _RESTING_DOUBT * self.usual_error
            else:
                apart[place] = np.minimum(np.maximum(opinion.value, self.bounds[0]), self.bounds[1]) - first.value
                moved += self.shares[place] * apart[place]
                spread = spread + opinion.doubt + _BY_PARTING * np.abs(apart[place])
        # Differences from the value, which single precision holds at any offset.
        recorded, start = np.zeros((len(features), count + sum(self.variants) + 2), np.float32), count
        recorded[:, :count] = (apart - moved).T
        for place, (opinion, width) in enumerate(zip(opinions, self.variants, strict=True)):
            if opinion is not None and width:
                np.add(opinion.variants, recorded[:, place, None], out=recorded[:, start : start + width])
            start += width
        half_width = self.multiple * spread
        recorded[:, SPREAD], recorded[:, HALF_WIDTH] = spread, half_width if self.multiple > 0 else 0.0
        return Forecast(value=first.value + moved, members=recorded, half_width=half_width)

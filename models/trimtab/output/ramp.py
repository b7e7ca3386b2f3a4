"""A move of the model itself, as by a new version, is spread over rows. A move of the process passes at once."""

import math

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.logarithms import log_steps
from trimtab.base.snapshot import record


@record("ramp")
class Ramp:
    rows: int
    most: float
    """The largest step in a row, in the target's units."""
    left: float = 0.0
    """What is served, less what the model says, on the scale that is fitted."""
    pace: float = 0.0

    def spread(self, values: Floats, moves: Floats, log: bool) -> tuple["Ramp", Floats]:
        """`values` have already made the `moves`. Gives what to add to each, so that they make them slowly."""
        added, left, pace = np.zeros(len(values)), self.left, self.pace
        pending = np.flatnonzero(moves).tolist()[::-1]
        index = 0 if left else pending[-1] if pending else len(values)
        while index < len(values):
            if pending and pending[-1] == index:
                left -= moves.item(pending.pop())
                pace = abs(left) / self.rows
            down, up = log_steps(values.item(index) + left, self.most) if log else (-self.most, self.most)
            step = min(pace, -down if left > 0 else up)
            # The last step must not leave a crumb of rounding for another row.
            left = 0.0 if abs(left) <= step * (1 + 1e-10) else left - math.copysign(step, left)
            added[index] = left
            index = index + 1 if left else pending[-1] if pending else len(values)
        return Ramp(rows=self.rows, most=self.most, left=left, pace=pace), added

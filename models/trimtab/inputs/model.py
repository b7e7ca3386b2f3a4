"""The input model: how each tag usually reads, and how the tags move together and in time.

The standardised tags z are taken to be jointly normal, with precision matrix K. A tag's *pull* is (Kz)_j, and its
*residual* is the pull over K_jj: how far it reads above what the other tags imply.
"""

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record

MEAN, SPREAD, LOW, HIGH, MARGIN, LONGEST_RUN, LONGEST_GAP, SCATTER, HOLDS, LIMITS = range(10)
JUMP, LEVEL, SLOW = range(3)
"""The tests of a residual: its change in one row, its size, and its moving mean. Their limits follow `LIMITS`."""
OF_RESIDUAL, OF_READING = range(2)
AGES = 4.0 ** np.arange(8)
"""In rows."""
RUNS_TOLERATED = 3
_HEADROOM = 1.6


@record("inputs.model")
class InputModel:
    table: Floats
    """A column for each tag. One that never moved has a SPREAD of 0, and is not judged.

    MEAN, SPREAD, LOW, HIGH and MARGIN are in its own units: a reading may lie MARGIN beyond LOW or HIGH. It may repeat
    for LONGEST_RUN rows, and be missing for LONGEST_GAP. In spreads, SCATTER is the size of its residual on rows that
    were not fitted, and the LIMITS are those of the three tests. HOLDS is 1 if its last reading bridges a short gap
    better than the other tags do.
    """
    precision: Floats
    persistence: Floats
    """(2, tags, AGES): how much of a residual, and of a reading's departure from its mean, is left after some rows."""
    distances: Floats
    """For each test, the squared Mahalanobis distance that nearly all rows keep within."""
    slow_gain: float
    axes: Floats
    """(axes, tags): the main principal components."""
    variances: Floats
    """Along each of them."""
    drift_limits: Floats
    """(2, 2): for T² and SPE, in a single row and in their moving means."""
    revision: int
    """It differs between a model and the next."""

    def standardised(self, x: Floats) -> Floats:
        spread = self.table[SPREAD]
        return np.asarray((x - self.table[MEAN]) / np.where(spread > 0, spread, np.inf))

    def residuals(self, x: Floats) -> Floats:
        """In spreads."""
        return np.asarray(self.standardised(x) @ self.precision / self.precision.diagonal())

    def widened(self, x: Floats, runs: Floats) -> "InputModel":
        """With room for rows that the lab has shown to be real."""
        table = self.table.copy()
        # A plant that is on the move goes further.
        table[LOW] -= _HEADROOM * np.maximum(table[LOW] - x.min(axis=0), 0)
        table[HIGH] += _HEADROOM * np.maximum(x.max(axis=0) - table[HIGH], 0)
        room = slice(LIMITS + LEVEL, None)
        table[room] = np.maximum(table[room], _HEADROOM * np.abs(self.residuals(x)).max(axis=0))
        table[LONGEST_RUN] = np.maximum(table[LONGEST_RUN], RUNS_TOLERATED * runs.max(axis=0))
        return replace(self, table=table, revision=self.revision + 1)

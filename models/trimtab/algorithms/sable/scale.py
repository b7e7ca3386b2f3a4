"""The usual size of each input and of the target, so that their units do not matter."""

import numpy as np

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record

_MEMORY_ROWS = 2000
# In standard deviations. One wild reading must not shrink a column to nothing; a real move takes a few batches.
_REACH = 20.0


@record("sable.scale")
class Scale:
    """Slowly fading statistics of the inputs, with the target in the last place."""

    rows: int
    mean: Floats
    spread: Floats
    """Standard deviations; 0 for a column that has never moved."""

    @classmethod
    def of(cls, batch: Batch) -> "Scale":
        nothing = np.zeros(batch.x.shape[1] + 1)
        return cls(0, nothing, nothing).including(batch)

    @property
    def inputs(self) -> Floats:
        return self.spread[:-1]

    @property
    def target(self) -> float:
        return float(self.spread[-1] or abs(self.mean[-1]) or 1)

    def including(self, batch: Batch) -> "Scale":
        columns = np.empty((len(self.mean), len(batch)))
        columns[:-1], columns[-1] = batch.x.T, batch.y
        rows = self.rows + len(batch)
        return Scale(min(rows, _MEMORY_ROWS), *_pool(self.mean, self.spread, columns, len(batch) / rows))


@compiled
def _pool(mean: Floats, spread: Floats, columns: Floats, share: float) -> tuple[Floats, Floats]:
    """The mean and standard deviation once `columns`, which are clipped in place, make up `share` of the data."""
    new_mean, new_spread = np.empty(len(mean)), np.empty(len(mean))
    for j, column in enumerate(columns):
        for i in range(len(column) if spread[j] else 0):
            column[i] = min(max(column[i], mean[j] - _REACH * spread[j]), mean[j] + _REACH * spread[j])
        new_mean[j] = mean[j] + share * (column.sum() / len(column) - mean[j])
        variance = (1 - share) * (spread[j] ** 2 + (mean[j] - new_mean[j]) ** 2)
        for value in column:
            variance += share * (value - new_mean[j]) ** 2 / len(column)
        new_spread[j] = variance**0.5 if variance > (1e-13 * new_mean[j]) ** 2 else 0.0
    return new_mean, new_spread

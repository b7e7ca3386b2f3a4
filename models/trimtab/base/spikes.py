"""Keeps a few wild readings, such as an undeclared -9999, out of means and variances."""

import numpy as np

from trimtab.base.arrays import Floats

_TAIL = 0.02
_REACH = 5.0
_SORTED_ROWS = 500


def without_spikes(x: Floats) -> Floats:
    """Put a tag's median in place of readings that lie several times its usual range outside that range."""
    ordered = np.sort(x[:: max(len(x) // _SORTED_ROWS, 1)], axis=0)
    tail = int(_TAIL * len(ordered))
    low, high = ordered[tail], ordered[-1 - tail]
    reach = np.where(high > low, _REACH * (high - low), np.inf)
    wild = (x < low - reach) | (x > high + reach)
    return np.where(wild, ordered[len(ordered) // 2], x) if wild.any() else x

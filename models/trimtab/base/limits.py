"""The limits on input. docs/limits.md explains them."""

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.errors import Warnings

MAX_TAGS = 2_000
MAX_NAME_LENGTH = 256
MAX_CLASSES = 100
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
# While every tag is silent, holds fill at most this many rows of a grid. A longer silence is an outage.
MAX_HELD_ROWS = 1_000
MAX_OPEN_READINGS = 2_000_000
# Squares of anything larger overflow the statistics; such numbers are fault sentinels, never measurements.
MAX_MAGNITUDE = 1e18
NO_MEASUREMENT = f"A number beyond ±{MAX_MAGNITUDE:g} is no measurement."


def without_huge(values: Floats, warnings: Warnings) -> Floats:
    """Usually there are none, and then nothing is copied."""
    if not values.size or not max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > MAX_MAGNITUDE:
        return values
    huge = np.abs(values) > MAX_MAGNITUDE
    warnings.add("bad_value", NO_MEASUREMENT, int(huge.sum()))
    return np.where(huge, np.nan, values)

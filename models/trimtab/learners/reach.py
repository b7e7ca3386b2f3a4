"""What a classifier makes of a reading far outside all that it has learned.

An input that only jittered, such as a standby pump's, shows small chance differences between the classes. Once it
really moves, those would be multiplied until they drown every other input.
"""

from trimtab.base.arrays import Floats, compiled

_SPANS = 2.0


@compiled
def hold_far_readings(readings: Floats, low: float, high: float) -> None:
    """In place, put a reading at the edge of the learned range if it lies twice that range's width outside it."""
    margin = _SPANS * (high - low)
    for row in range(len(readings)):
        if readings[row] < low - margin:
            readings[row] = low
        elif readings[row] > high + margin:
            readings[row] = high


@compiled
def hold_far_rows(x: Floats, low: Floats, high: Floats) -> Floats:
    if x.shape[1] != len(low):
        raise ValueError("The rows do not have as many columns as those that were learned.")
    held = x.copy()
    for tag in range(len(low)):
        hold_far_readings(held[:, tag], low[tag], high[tag])
    return held

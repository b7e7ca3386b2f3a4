"""A fault that has ended goes on moving the prediction for as long as its readings are in the model's lags."""

from trimtab.base.arrays import Floats, compiled
from trimtab.inputs.verdicts.norms import GAIN, SPREAD

_TAG, _ROWS, _SIZE, _AGE = range(4)
"""Of a line of `Pulse.faults`. While the fault is going on, its size holds the tag's last reading."""
_FARTHEST = 25
"""In spreads. Models clip a reading that is further out."""


@compiled
def echo(x: Floats, at_fault: int, faults: Floats, table: Floats, lags: Floats, tails: Floats) -> int:
    """The tag whose past fault still moves the prediction through the model's lags, or -1.

    The fault's size is the jump with which it ended, so a move that was accepted, or that faded, leaves no echo.
    """
    going, ended = faults[0], faults[1]
    ended[_AGE] += 1
    if going[_ROWS] and at_fault != going[_TAG]:
        tag = int(going[_TAG])
        size = table[GAIN, tag] * min(abs(x[tag] - going[_SIZE]), _FARTHEST * table[SPREAD, tag])
        if size > 1 and (ended[_AGE] > lags[-1] or size * going[_ROWS] > ended[_SIZE] * ended[_ROWS] / 2):
            ended[_TAG], ended[_ROWS], ended[_SIZE], ended[_AGE] = tag, going[_ROWS], size, 1
        going[_ROWS] = 0
    if at_fault >= 0:
        going[_TAG], going[_ROWS], going[_SIZE] = at_fault, going[_ROWS] + 1, x[at_fault]
    if not ended[_ROWS] or ended[_AGE] > lags[-1]:
        ended[_ROWS] = ended[_AGE] = 0
        return -1
    tag = int(ended[_TAG])
    share = _tail(lags, tails[tag], ended[_AGE]) - _tail(lags, tails[tag], ended[_AGE] + ended[_ROWS])
    return tag if ended[_SIZE] * abs(share) > 1 else -1


@compiled
def _tail(lags: Floats, shares: Floats, lag: float) -> float:
    for band in range(1, len(lags)):
        if lag <= lags[band]:
            part = (lags[band] - lag) / (lags[band] - lags[band - 1])
            return float(shares[band] + part * (shares[band - 1] - shares[band]))
    return 0.0

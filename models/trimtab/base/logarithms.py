"""Between a target's own units and its logarithm."""

import math

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.limits import MAX_MAGNITUDE

_LARGEST = math.log(MAX_MAGNITUDE)


def to_log(values: Floats) -> Floats:
    """NaN for zero and below."""
    return np.log(np.where(values > 0, values, np.nan))


def from_log(logs: Floats) -> Floats:
    """Always above zero, and finite."""
    return np.exp(np.clip(logs, -2 * _LARGEST, _LARGEST))


def log_half_width(values: Floats, half_widths: Floats | float) -> Floats:
    """The w for which the interval from value·exp(-w) to value·exp(w) is twice `half_widths` wide."""
    return np.arcsinh(half_widths / values)


def plain_half_width(values: Floats, log_half_widths: Floats | float) -> Floats:
    """The inverse of `log_half_width`."""
    return values * np.sinh(np.minimum(log_half_widths, _LARGEST))


def log_steps(log_value: float, step: float) -> tuple[float, float]:
    """How far a logarithm may go down and up while its value moves by at most `step`."""
    share = step * math.exp(min(-log_value, 700))
    return math.log1p(-share) if share < 1 else -math.inf, math.log1p(share)

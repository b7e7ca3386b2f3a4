"""Over which lags the members see each tag."""

from itertools import pairwise, starmap

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.delays.bands import REACH
from trimtab.delays.response import Response, between

_NEAR_LAGS, _BROAD = 25, 4
_NEAR = (between(0, 1), between(1, 7), between(7, _NEAR_LAGS))
_BANDS = tuple(starmap(between, pairwise((0, 1, 4, 10, 19, 32, 65, 123, 275, REACH))))


def for_bank(found: Response, dense: bool) -> tuple[Response, ...]:
    """The response, what came since, and what went before."""
    end = found.delay + found.width
    # With dense labels, a broad response that the near windows cover is not worth starting the bank again.
    if found.key == Response().key or (dense and found.width >= _BROAD and found.centre < _NEAR_LAGS):
        return _NEAR
    if found.delay:
        return found, between(0, found.delay), between(end, end + max(3 * found.width, found.delay))
    return found, between(0, 1), between(end, end + 3 * found.width)


def for_all(found: Response, dense: bool) -> tuple[Response, ...]:
    """The bank's windows, then bands that cover every lag. The Gaussian process, unless it rests, sees them all."""
    return for_bank(found, dense) + (() if dense else _BANDS)


def usual_weights() -> Floats:
    return np.array([0.4, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.03, 0.03, 0.02, 0.02])

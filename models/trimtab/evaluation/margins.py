"""How far from a specification limit a plant must run, given how well it knows its quality."""

import math
from typing import Literal

import numpy as np
import scipy  # Its parts then load on first use.
from typing_extensions import TypedDict

from trimtab.base.arrays import Floats
from trimtab.base.config.model import SpecConfig

_LEAST_BEYOND = 2
_RESAMPLES, _CELLS_AT_A_TIME = 300, 1_000_000


class Margin(TypedDict):
    """Distances between the mean quality and a limit, at which the risk of being beyond it is the same."""

    side: Literal["low", "high"]
    limit: float
    model: float
    lab_alone: float
    """With the same samples as the model."""
    nearer: float
    """The margin of the lab alone with every sample, less the model's."""
    low: float
    high: float
    """The 95% interval of `nearer`."""


def labels_needed(risk: float) -> int:
    return math.ceil(_LEAST_BEYOND / risk)


def margins(spec: SpecConfig, risk: float, model: Floats, lab_alone: Floats, today: Floats) -> list[Margin]:
    """From each result less what was believed of it, in time order.

    A plant that steers by a belief is left with that belief's misses. A constant miss only moves the set point.
    """
    if len(model) < labels_needed(risk):
        return []
    sides: dict[Literal["low", "high"], float | None] = {"low": spec.low, "high": spec.high}
    found = []
    for side, limit in sides.items():
        if limit is not None:
            misses = np.array([model, lab_alone, today]) * (1 if side == "high" else -1)
            ours, theirs, todays = _margin(misses, risk).tolist()
            nearer, reach = todays - ours, _reach(misses[[2, 0]], risk)
            low, high = nearer - reach, nearer + reach
            found.append(
                Margin(side=side, limit=limit, model=ours, lab_alone=theirs, nearer=nearer, low=low, high=high)
            )
    return found


def _margin(misses: Floats, risk: float) -> Floats:
    return np.asarray(np.quantile(misses, 1 - risk, axis=-1, method="median_unbiased") - misses.mean(axis=-1))


def _reach(pair: Floats, risk: float) -> float:
    """Half the 95% interval of the difference of two margins. Stretches are drawn, because misses come in spells."""
    count, stretch = pair.shape[1], np.arange(math.isqrt(pair.shape[1]))
    stretches = -(-count // len(stretch))
    starts = np.random.default_rng(0).integers(count, size=(_RESAMPLES, stretches, 1))
    drawn = [
        _margin(pair[:, (some + stretch).reshape(len(some), -1)[:, :count] % count], risk)
        for some in np.array_split(starts, min(_RESAMPLES * count // _CELLS_AT_A_TIME + 1, _RESAMPLES))
    ]
    # Percentiles of the draws would be too narrow: a history has few stretches.
    spread = np.diff(np.hstack(drawn), axis=0).std() * math.sqrt(stretches / (stretches - 1))
    return float(scipy.special.stdtrit(stretches - 1, 0.975) * spread)

"""How much error a model saves over the best baseline, and whether that is more than chance."""

from collections.abc import Mapping

import numpy as np
import scipy  # Its parts then load on first use.
from typing_extensions import TypedDict

from trimtab.base.arrays import Floats

_LEAST_POINTS = 5
_FEWEST_WAVES, _MOST_WAVES = 3, 12


class Gain(TypedDict):
    baseline: str
    value: float
    """The baseline's mean error less the model's: in the target's units, or as a share of the labels."""
    low: float | None
    high: float | None
    """The 95% interval; None with too few labels."""


def gain_over_best(errors: Floats, baselines: Mapping[str, Floats], counts: Floats | None = None) -> Gain | None:
    """From each label's errors in time order, or from their sums over stretches of `counts` labels."""
    known = np.isfinite(errors) & np.all([np.isfinite(theirs) for theirs in baselines.values()], axis=0)
    if not baselines or not known.any():
        return None
    best = min(baselines, key=lambda name: baselines[name][known].sum())
    value, low, high = mean_with_interval((baselines[best] - errors)[known], None if counts is None else counts[known])
    return Gain(baseline=best, value=value, low=low, high=high)


def mean_with_interval(series: Floats, counts: Floats | None = None) -> tuple[float, float | None, float | None]:
    """The 95% interval allows for neighbours that resemble each other, as a plant's errors do.

    It is the equal-weighted cosine interval: the mean is as uncertain as the series' slowest waves are large. The more
    persistent the series, the fewer waves are slow enough to count.
    """
    counts = np.ones(len(series)) if counts is None else counts
    mean = float(series.sum() / counts.sum())
    if len(series) < _LEAST_POINTS:
        return mean, None, None
    rest = series - mean * counts
    persistence = max(float(rest[1:] @ rest[:-1] / (rest @ rest or 1.0)), 0.0)
    independent = len(rest) * (1 - persistence) / (1 + persistence)
    waves = int(np.clip(0.4 * independent ** (2 / 3), _FEWEST_WAVES, _MOST_WAVES))
    variance = np.mean(scipy.fft.dct(rest, norm="ortho")[1 : waves + 1] ** 2) * len(rest) / counts.sum() ** 2
    reach = float(scipy.special.stdtrit(waves, 0.975) * np.sqrt(variance))
    return mean, mean - reach, mean + reach

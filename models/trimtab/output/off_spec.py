"""The probability that the quality is outside its specification, from a prediction and its interval.

Errors are taken to follow Student's t with four degrees of freedom, scaled on each side so that the interval holds its
level. Plant errors have heavier tails than normal ones, and the tail is what this risk is about.
"""

import math
from typing import Any

import numpy as np

from trimtab.base.arrays import Floats, compiled
from trimtab.base.config import SpecConfig

_BANDS = (0.05, 0.2, 0.5, 0.8, 0.95)


def off_spec(spec: SpecConfig, level: float, value: Floats, lower: Floats, upper: Floats) -> Floats:
    """NaN where there is no interval."""
    return _off_spec(*_limits(spec), t_quantile(level), value, lower, upper)


def t_quantile(level: float) -> float:
    """The half-width that holds this share of Student's t with four degrees of freedom."""
    root = math.sqrt(1 - level**2)
    return 2 * math.sqrt(math.cos(math.acos(root) / 3) / root - 1)


def risk_report(spec: SpecConfig, risk: Floats, truth: Floats, last_label: Floats) -> dict[str, Any]:
    """The Brier score beside that of going by the last lab result, and how often each band of risk came true."""
    low, high = _limits(spec)
    known = np.isfinite(risk + truth + last_label)
    risk, truth, last_label = risk[known], truth[known], last_label[known]
    off, was_off = (truth < low) | (truth > high), (last_label < low) | (last_label > high)
    bands, edges = np.digitize(risk, _BANDS), (0.0, *_BANDS, 1.0)
    return {
        "scored": len(risk),
        "share": float(off.mean()) if len(risk) else None,
        "brier": float(np.mean((risk - off) ** 2)) if len(risk) else None,
        "brier_last_label": float(np.mean(was_off != off)) if len(risk) else None,
        "calibration": [
            {
                "from": edges[band],
                "to": edges[band + 1],
                "labels": int(np.count_nonzero(bands == band)),
                "predicted": float(risk[bands == band].mean()),
                "observed": float(off[bands == band].mean()),
            }
            for band in np.unique(bands).tolist()
        ],
    }


def _limits(spec: SpecConfig) -> tuple[float, float]:
    return -math.inf if spec.low is None else spec.low, math.inf if spec.high is None else spec.high


@compiled
def _off_spec(low: float, high: float, quantile: float, value: Floats, lower: Floats, upper: Floats) -> Floats:
    risk = np.full(len(value), np.nan)
    for row in range(len(value)):
        down, up = (value[row] - lower[row]) / quantile, (upper[row] - value[row]) / quantile
        if down + up >= 0:
            risk[row] = min(_beyond(high - value[row], up, down) + _beyond(value[row] - low, down, up), 1.0)
    return risk


@compiled
def _beyond(room: float, scale: float, other_scale: float) -> float:
    """The chance of passing a limit that is `room` away; negative if the prediction is already past it."""
    t = min(max(room / max(scale if room >= 0 else other_scale, 1e-300), -1e6), 1e6)
    u = t / math.sqrt(1 + t * t / 4)
    return min(max(0.5 - 0.375 * u * (1 - u * u / 12), 0.0), 1.0)

"""Whether predictions agree with the lab, judged as a quality audit judges an online analyser.

Each check fails only for what is both beyond chance and large enough to matter, so that a long record does not fail
for a trifle. The levels are chosen so that all checks together fail a sound model less than once in twenty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # Its parts then load on first use.
from typing_extensions import TypedDict

from trimtab.base.arrays import Floats
from trimtab.base.config import ModelConfig
from trimtab.base.readings import Label, class_key
from trimtab.labels.scores import Scored

LEAST_PAIRS = 15
_ALPHA = 0.005
_WILD = 4.0
_LEAST_BIAS = 0.3
"""These two are in standard deviations of the differences."""
_WEIGHT, _LIMIT, _MOST_OUTSIDE = 0.1, 3.0, 0.2
"""The moving average's weight for the newest difference; its limits; and the share of pairs it may spend beyond."""
_COVERAGE_SLACK = 0.1
_WORSE_RATIO = 1.2
_LEAST_SHARE = 0.05
_MOST_PERSISTENCE = 0.98

Verdict = Literal["pass", "fail", "too_few"]


class Check(TypedDict):
    name: str
    passed: bool
    reason: str
    p_value: float | None


class Differences(TypedDict):
    """Of the lab's result less the prediction, in the target's units."""

    bias: float
    bias_low: float
    bias_high: float
    """The bias's 95% interval."""
    deviation: float
    rmse: float
    precision: float | None
    own_error: float | None
    """What is left of `rmse` without the lab's own `precision`."""


@dataclass(frozen=True, kw_only=True)
class ControlChart:
    limit: float
    """Of a single difference, to either side of zero."""
    average: Floats
    average_limits: Floats


@dataclass(frozen=True, kw_only=True)
class Validity:
    verdict: Verdict
    reasons: list[str]
    """Those of the checks that failed come first."""
    checks: Sequence[Check] = ()
    differences: Differences | None = None
    chart: ControlChart | None = None


def validate(pairs: Sequence[Scored], config: ModelConfig) -> Validity:
    """`pairs` are in the order of their samples, and each has a prediction."""
    if len(pairs) < LEAST_PAIRS:
        few = f"A verdict needs {LEAST_PAIRS} lab results that met a prediction, and there are {len(pairs)}."
        return Validity(verdict="too_few", reasons=[few])
    differences, chart, remarks = None, None, []
    if config.task == "regression":
        raw = np.array([float(pair.value) - float(pair.predicted or 0) for pair in pairs])
        tamed = _tamed(raw)
        differences, chart = _differences(raw, tamed, config), _chart(tamed)
        checks = [_bias(tamed, differences, config), _control(chart), _coverage(pairs, raw, config)]
        remarks = [_precision(differences, config), *_wild(int((raw != tamed).sum()))]
    else:
        checks = [_class_bias(pairs)]
    made = [check for check in (*checks, _against_holding(pairs, config)) if check is not None]
    return Validity(
        verdict="pass" if all(check["passed"] for check in made) else "fail",
        reasons=[check["reason"] for check in sorted(made, key=lambda check: check["passed"])] + remarks,
        checks=made,
        differences=differences,
        chart=chart,
    )


def _tamed(raw: Floats) -> Floats:
    """One typing error would otherwise widen every limit, and so hide a bias."""
    middle, reach = np.median(raw), _WILD * scipy.stats.median_abs_deviation(raw, scale="normal")
    return np.asarray(raw.clip(middle - reach, middle + reach)) if reach else raw


def _persistence(series: Floats) -> float:
    """How much each value resembles the one before, as when samples are minutes apart.

    A step or a drift would pass for that, and so excuse itself. But it hardly shows in how much more the values change
    over two samples than over one, so that sets a bound.
    """
    rest = series - series.mean()
    over_one, over_two = (np.mean((series[lag:] - series[:-lag]) ** 2) for lag in (1, 2))
    bound = over_two / (over_one or 1.0) - 1 + 2 / np.sqrt(len(series))
    return float(np.clip(min(rest[1:] @ rest[:-1] / (rest @ rest or 1.0), bound), 0, _MOST_PERSISTENCE))


def _independent(series: Floats) -> float:
    """How many independent values would tell as much about the mean."""
    persistence = _persistence(series)
    return max(len(series) * (1 - persistence) / (1 + persistence), 3.0)


def _p_of_mean(series: Floats) -> float:
    """The chance of a mean this far from zero, by Student's test."""
    count, spread = _independent(series), series.std(ddof=1)
    if not spread:
        return float(series.mean() == 0)
    return float(2 * scipy.stats.t.sf(abs(series.mean()) * np.sqrt(count) / spread, count - 1))


def _differences(raw: Floats, tamed: Floats, config: ModelConfig) -> Differences:
    bias, deviation, count = float(tamed.mean()), float(tamed.std(ddof=1)), _independent(tamed)
    reach, rmse = (
        float(scipy.stats.t.isf(0.025, count - 1) * deviation / np.sqrt(count)),
        float(np.sqrt(np.mean(raw**2))),
    )
    precision = config.labels.precision
    return Differences(
        bias=bias,
        bias_low=bias - reach,
        bias_high=bias + reach,
        deviation=deviation,
        rmse=rmse,
        precision=precision,
        own_error=None if precision is None else float(np.sqrt(max(rmse**2 - precision**2, 0))),
    )


def _chart(tamed: Floats) -> ControlChart:
    """An exponentially weighted average that starts at zero, with limits that allow for persistent differences."""
    persistence, kept = _persistence(tamed), 1 - _WEIGHT
    # From successive differences, as is usual for a control chart, because a step hardly widens those.
    deviation = float(np.sqrt(np.mean(np.diff(tamed) ** 2) / (2 * (1 - persistence))))
    echo, filled = persistence * kept, 1 - kept ** (2 * np.arange(1, len(tamed) + 1))
    spread = deviation * np.sqrt(_WEIGHT / (2 - _WEIGHT) * (1 + echo) / (1 - echo) * filled)
    average = np.asarray(scipy.signal.lfilter([_WEIGHT], [1, -kept], tamed))
    return ControlChart(limit=_LIMIT * deviation, average=average, average_limits=_LIMIT * spread)


def _amount(value: float, config: ModelConfig) -> str:
    return f"{value:.3g} {config.units}".strip()


def _bias(tamed: Floats, differences: Differences, config: ModelConfig) -> Check:
    bias, p_value = differences["bias"], _p_of_mean(tamed)
    found = f"The lab finds {_amount(abs(bias), config)} {'more' if bias > 0 else 'less'} than predicted, on average"
    if p_value >= _ALPHA:
        passed, reason = True, f"No bias is shown. {found}, which is within chance."
    elif abs(bias) <= _LEAST_BIAS * differences["deviation"]:
        passed, reason = True, f"The bias is too small to matter. {found}, which is little beside the scatter."
    else:
        passed, reason = False, f"The predictions are biased. {found}, which is more than chance."
    return Check(name="bias", passed=passed, reason=reason, p_value=p_value)


def _control(chart: ControlChart) -> Check:
    outside = np.abs(chart.average) > chart.average_limits
    count = f"{outside.sum():,} of {len(outside):,} results"
    passed = not outside[-1] and bool(outside.mean() <= _MOST_OUTSIDE)
    if outside[-1]:
        reason = "The differences are out of control: their moving average is beyond its limits at the period's end."
    elif not passed:
        reason = f"The differences are out of control: their moving average was beyond its limits for {count}."
    else:
        left = f"left its limits for only {count}, and came back" if outside.any() else "stayed within its limits"
        reason = f"The differences are in control: their moving average {left}."
    return Check(name="control", passed=passed, reason=reason, p_value=None)


def _coverage(pairs: Sequence[Scored], raw: Floats, config: ModelConfig) -> Check | None:
    reaches = np.array([np.nan if pair.half_width is None else pair.half_width for pair in pairs])
    covered, level = (np.abs(raw) <= reaches)[np.isfinite(reaches)].astype(np.float64), config.intervals.level
    if len(covered) < LEAST_PAIRS:
        return None
    count = round(_independent(covered))
    p_value = float(scipy.stats.binomtest(round(count * covered.mean()), count, level, alternative="less").pvalue)
    passed = p_value >= _ALPHA or bool(covered.mean() >= level - _COVERAGE_SLACK)
    told = f"{covered.mean():.0%} of the results lay within them, where {level:.0%} should."
    reason = f"The intervals hold: {told}" if passed else f"The intervals are too narrow: {told}"
    return Check(name="intervals", passed=passed, reason=reason, p_value=p_value)


def _against_holding(pairs: Sequence[Scored], config: ModelConfig) -> Check | None:
    """A model that is unbiased may still be of less use than the last lab result."""
    said = [(pair.value, pair.predicted, pair.last) for pair in pairs if pair.last is not None]
    if len(said) < LEAST_PAIRS:
        return None
    if config.task == "regression":
        values = np.array(said, np.float64)
        ours, theirs = np.abs(values[:, 1:] - values[:, :1]).T
        told = f"The mean error is {_amount(ours.mean(), config)}, against {_amount(theirs.mean(), config)}"
    else:
        classes = np.array([_classes(*line) for line in said])
        ours, theirs = (classes[:, 1:] != classes[:, :1]).T.astype(np.float64)
        told = f"{1 - ours.mean():.0%} of the classes were right, against {1 - theirs.mean():.0%}"
    p_value = _p_of_mean(ours - theirs)
    passed = p_value >= 2 * _ALPHA or bool(ours.mean() <= _WORSE_RATIO * theirs.mean())
    reason = f"{'' if passed else 'The lab alone would have done better. '}{told} by holding the last result."
    return Check(name="baseline", passed=passed, reason=reason, p_value=p_value)


def _classes(*labels: Label | None) -> list[str]:
    return [class_key(label) for label in labels if label is not None]


def _class_bias(pairs: Sequence[Scored]) -> Check:
    """Whether a class is predicted more or less often than the lab finds it."""
    lab, ours = np.array([_classes(pair.value, pair.predicted) for pair in pairs]).T
    names = np.union1d(lab, ours).tolist()
    excess = {name: (ours == name).astype(np.float64) - (lab == name) for name in names}
    p_values = {name: min(_p_of_mean(excess[name]) * max(len(names) - 1, 1), 1.0) for name in names}
    biased = [name for name in names if p_values[name] < 2 * _ALPHA and abs(excess[name].mean()) > _LEAST_SHARE]
    if not biased:
        reason = "No bias is shown: each class is predicted about as often as the lab finds it."
        return Check(name="bias", passed=True, reason=reason, p_value=min(p_values.values()))
    name = max(biased, key=lambda each: abs(excess[each].mean()))
    reason = (
        f"The predictions are biased: {name!r} was predicted for {np.mean(ours == name):.0%} of the samples, and the "
        f"lab found it in {np.mean(lab == name):.0%}."
    )
    return Check(name="bias", passed=False, reason=reason, p_value=p_values[name])


def _precision(differences: Differences, config: ModelConfig) -> str:
    told = f"The root mean square difference is {_amount(differences['rmse'], config)}"
    if (precision := differences["precision"]) is None:
        return f"{told}. Set `labels.precision` to see how much of that is the lab's own error."
    return (
        f"{told}, which is {differences['rmse'] / precision:.1f} times the lab's precision of "
        f"{_amount(precision, config)}. That leaves {_amount(differences['own_error'] or 0, config)} for the model."
    )


def _wild(count: int) -> list[str]:
    told = f"Differences that lie far from all others: {count:,}. Check those results, and discard any that is wrong."
    return [told] if count else []

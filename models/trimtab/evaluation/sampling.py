"""Could the lab take fewer samples? Backtests that keep only some of its results, each scored on all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from trimtab.base.arrays import Bools, Floats
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Notice
from trimtab.base.readings import LabResult, Readings
from trimtab.evaluation.account import Taken
from trimtab.evaluation.backtest import Progress, run_prepared
from trimtab.evaluation.backtest_result import Backtest
from trimtab.evaluation.baselines import LAST_LABEL, usual_name
from trimtab.evaluation.gain import mean_with_interval
from trimtab.evaluation.margins import Margin, margins
from trimtab.evaluation.preparation import prepare

USUAL_RISK = 0.05
_LEAST_LABELS, _MOST_PLANS = 15, 10


class Estimate(TypedDict):
    value: float
    low: float
    high: float
    """The 95% interval."""


class SamplingPlan(TypedDict):
    """Errors are mean absolute errors, or for a classifier the share of wrong classes."""

    every: int
    """One sample in so many is kept."""
    samples: int
    """How many of the scored results the model was given."""
    error: Estimate
    extra_error: Estimate
    """Over the model's error with every sample."""
    lab_alone: float
    """The error of the last result, or of the usual one if that is better, with the same samples."""
    gain: Estimate
    """The error saved over the lab alone with every sample."""
    coverage: float | None
    margins: list[Margin]
    """One for each limit in `spec`, if there are enough results to tell."""


class SamplingStudy(TypedDict):
    task: str
    units: str
    rows: int
    taken: Taken
    scored: int
    risk: float
    has_spec: bool
    plans: list[SamplingPlan]
    """The first keeps every sample."""
    warnings: list[Notice]


def fewer_samples(
    config: Mapping[str, Any] | ModelConfig,
    readings: Readings,
    *,
    lab: Sequence[LabResult] = (),
    label_delay: int = 0,
    every: Sequence[int] = (2, 3, 5),
    risk: float = USUAL_RISK,
    progress: Progress | None = None,
) -> SamplingStudy:
    """Backtest with one sample in each of `every`, after a first fifth of the rows in which all are kept.

    With `spec`, this also tells how far from each limit the plant must run for a share `risk` of it to be beyond.
    """
    if not 0 < risk < 0.5:
        raise InputError(f"The risk is a share between 0 and 0.5, such as 0.05, and not {risk:g}.")
    if not 0 < len(every) <= _MOST_PLANS or min(every) < 2:
        raise InputError(f"Keep one sample in 2 or more, and give from 1 to {_MOST_PLANS} such numbers.")
    prepared, steps = prepare(config, readings, lab=lab, label_delay=label_delay), sorted({1, *every})

    def report(run: int, done: int, total: int) -> None:
        if progress:
            progress(run * total + done, len(steps) * total)

    schedules = [prepared.schedule.thinned(step) for step in steps]
    results = [run_prepared(replace(prepared, schedule=one), partial(report, run)) for run, one in enumerate(schedules)]
    shared = np.all([result.scored & np.isfinite(result.baselines[LAST_LABEL]) for result in results], axis=0)
    if shared.sum() < _LEAST_LABELS:
        raise InputError(
            f"The study needs {_LEAST_LABELS} results that the model could predict even with one sample in "
            f"{steps[-1]}, and there are {shared.sum()}. It takes a longer history."
        )
    plans = []
    for step, schedule, result in zip(steps, schedules, results, strict=True):
        given = {arrival.rows[-1] for arrival in schedule.as_finally_known()}
        plans.append(_plan(step, int(shared[sorted(given)].sum()), result, results[0], shared, risk))
    return SamplingStudy(
        task=prepared.config.task,
        units=prepared.config.units,
        rows=len(prepared.rows),
        taken={**prepared.taken, "scored_from_row": schedules[0].scored_from},
        scored=int(shared.sum()),
        risk=risk,
        has_spec=prepared.config.spec is not None,
        plans=plans,
        warnings=results[0].warnings,
    )


def _plan(every: int, samples: int, result: Backtest, today: Backtest, shared: Bools, risk: float) -> SamplingPlan:
    def errors(of: Backtest, baseline: str | None = None) -> Floats:
        return of.errors(baseline)[shared[of.scored]]

    def lab_alone(of: Backtest) -> str:
        return min(LAST_LABEL, usual_name(of.config.task == "regression"), key=lambda name: errors(of, name).sum())

    def misses(of: Backtest, baseline: str | None = None) -> Floats:
        return np.asarray((of.truth - of.answers(baseline))[shared])

    ours, spec, error = errors(result), result.config.spec, _estimate(errors(result))
    of_lab = misses(result, lab_alone(result)), misses(today, lab_alone(today))
    return SamplingPlan(
        every=every,
        samples=samples,
        error={**error, "low": max(error["low"], 0.0)},
        extra_error=_estimate(ours - errors(today)),
        lab_alone=float(errors(result, lab_alone(result)).mean()),
        gain=_estimate(errors(today, lab_alone(today)) - ours),
        coverage=replace(result, scored=shared).summary()["coverage"],
        margins=[] if spec is None else margins(spec, risk, misses(result), *of_lab),
    )


def _estimate(series: Floats) -> Estimate:
    value, low, high = mean_with_interval(series)
    assert low is not None
    assert high is not None
    return Estimate(value=value, low=low, high=high)

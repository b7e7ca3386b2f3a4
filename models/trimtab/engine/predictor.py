"""The published side of a model: rows in, predictions out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.adapter import Adapter, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.layout import Layout
from trimtab.base.readings import Label
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.base.snapshot import record
from trimtab.engine.history import Histories, History, continued, inputs_for
from trimtab.inputs.filling import Moments, repeat_last
from trimtab.inputs.reference import Repair
from trimtab.inputs.verdicts.checks import Checks
from trimtab.inputs.verdicts.judge import Judge
from trimtab.inputs.verdicts.norms import Norms
from trimtab.label_free.adapted import Adapted
from trimtab.output.analyser import Calibration


@record("predictor")
class Predictor:
    """Everything that prediction needs. Each version of a model is one of these."""

    tags: tuple[str, ...]
    model: object = None
    """The adapter's model, which only the adapter looks into."""
    classes: tuple[Label, ...] = ()
    moments: Moments | None = None
    half_width: float = np.nan
    adapted: Adapted | None = None
    """The label-free model, while it answers in place of `model`."""
    repair: Repair | None = None
    norms: Norms | None = None
    """What the verdicts go by."""
    calibration: Calibration | None = None


@dataclass(frozen=True)
class Answer:
    predictions: Predictions
    histories: Histories
    answered: Ints
    """Which of the rows the rest describes: all but those of a stopped plant or without any reading."""
    measured: Floats
    """The inputs before any repair."""
    inputs: Inputs
    supervised: Floats
    """The supervised model's values or class numbers; NaN without a model."""
    members: NDArray[Any] | None
    half_width: Floats | float = np.nan
    checks: Checks | None = None
    analyser_readings: Floats | None = None
    by_readings: Predictions | None = None
    """The predictions with only the doubts that the readings gave, if there are others too."""


def answer(
    adapter: Adapter[Any, Any],
    regression: bool,
    predictor: Predictor,
    past: Histories,
    rows: Rows,
    judge: Judge | None,
    layout: Layout,
    categories: Floats | None,
) -> Answer:
    status = rows.status.copy()
    readings, voided = layout.readings(rows, predictor.tags)
    answered = np.arange(len(rows))
    if screened := bool(status.any()):
        answered = np.flatnonzero((status != Status.NOT_RUNNING) & (status != Status.NO_DATA))
        readings = readings[answered]
    value = np.full(len(rows), np.nan)
    if not len(answered):
        return unanswered(rows, status, readings, tuple(item for item in past if isinstance(item, History)))

    places = rows.places
    history, others = continued(past, predictor.tags, int(places[0]))
    measured, dead, last, silent_for = repeat_last(readings, history.last, history.silent_for)
    if (any_dead := bool(dead.any())) and predictor.moments:
        predictor.moments.infer(measured, dead)
    x = lagged = predictor.repair.apply(measured) if predictor.repair else measured
    norms = checks = None
    if judge:
        norms = judge.norms_of(predictor)
        checks = judge.check(predictor, norms, history.pulse, readings, measured)
        if judge.protects and not predictor.repair and checks.any_despiked:
            # A wild reading would spoil predictions for as long as the lags reach, well after the sensor is back.
            lagged = checks.despiked
    inputs, memory = inputs_for(
        adapter, predictor.model, history.memory, lagged, rows.first + answered, places[answered], regression
    )
    inputs = inputs if lagged is x else replace(inputs, x=x)
    inputs = inputs if categories is None else replace(inputs, categories=categories[answered])
    pulse = checks.pulse if checks else None
    histories = (History(predictor.tags, int(places[-1]), last, silent_for, memory, pulse), *others)
    if predictor.model is None:
        status[status == Status.OK] = Status.WARMING_UP
        predictions = Predictions(rows.first, rows.times, value, status)
        return Answer(predictions, histories, answered, measured, inputs, value[answered], None, checks=checks)

    forecast = adapter.predict(predictor.model, inputs)
    probabilities = None
    if regression:
        supervised = value[answered] = np.where(np.isfinite(forecast.value), forecast.value, np.nan)
    else:
        served = forecast.value if predictor.adapted is None else predictor.adapted.predict(x)
        supervised = decide(forecast.value)
        value[answered] = supervised if predictor.adapted is None else decide(served)
        probabilities = np.zeros((len(rows), len(predictor.classes)))
        probabilities[answered, : served.shape[1]] = served
    status[np.isnan(value) & (status == Status.OK)] = Status.FAILED

    faults = None
    if screened or any_dead or predictor.repair or (checks and checks.any_status) or voided is not None:
        faults = np.full(len(rows), -1)
        if judge and checks and screened:
            faults[answered] = judge.screened_tags(predictor.tags, status[answered], readings, checks)
        if voided is not None:
            _flag(status, faults, answered, Status.FILLED * (voided[answered] >= 0), voided[answered])
        if any_dead and norms is None:
            _flag(status, faults, answered, Status.FILLED * dead.any(axis=1), dead.argmax(axis=1))
        if predictor.repair:
            _flag(status, faults, answered, Status.REPAIRED, predictor.repair.tag)
        if judge and norms and checks:
            _flag(status, faults, answered, *judge.verdicts(predictor, norms, checks, measured, inputs.rows))
        faults = faults if faults.max() >= 0 else None
    lower = upper = None
    if forecast.half_width is not None:
        half_widths = np.full(len(rows), np.nan)
        half_widths[answered] = forecast.half_width
        lower, upper = value - half_widths, value + half_widths
    predictions = Predictions(
        rows.first,
        rows.times,
        value,
        status,
        "supervised" if predictor.adapted is None else predictor.adapted.source,
        predictor.half_width,
        probabilities,
        predictor.classes,
        predictor.tags[predictor.repair.tag] if predictor.repair else None,
        lower,
        upper,
        faults,
        () if faults is None else predictor.tags,
    )
    half_width = predictor.half_width if forecast.half_width is None else forecast.half_width
    return Answer(predictions, histories, answered, measured, inputs, supervised, forecast.members, half_width, checks)


def unanswered(rows: Rows, status: NDArray[np.uint8], no_readings: Floats, histories: Histories) -> Answer:
    none, predictions = np.empty(0, np.int64), Predictions(rows.first, rows.times, np.full(len(rows), np.nan), status)
    return Answer(predictions, histories, none, no_readings, Inputs(no_readings, no_readings, none), np.empty(0), None)


def decide(probabilities: Floats) -> Floats:
    return np.where(np.isfinite(probabilities.sum(axis=1)), probabilities.argmax(axis=1), np.nan)


def _flag(status: NDArray[np.uint8], faults: Ints, rows: Ints, flags: Any, tags: Ints | int) -> None:
    """Give the rows that are still OK their flags, of which 0 is none, and the tags at fault."""
    new = (status[rows] == 0) & (flags != 0)
    status[rows], faults[rows] = np.where(new, flags, status[rows]), np.where(new, tags, faults[rows])

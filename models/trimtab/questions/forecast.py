"""What is already on its way: with a dead time, the next rows' quality follows from readings that have come."""

import math
from typing import NamedTuple

import numpy as np

from trimtab.base.adapter import Forecast, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.rows import Rows
from trimtab.base.trace import take_inputs
from trimtab.delays.bands import REACH, Past
from trimtab.engine.engine import Engine
from trimtab.engine.history import with_lags
from trimtab.engine.predictor import Answer, Predictor
from trimtab.inputs.verdicts import WIDEST
from trimtab.output.off_spec import t_quantile

_BEYOND = 1.25
"""A response only starts at its dead time, so a little more than that is known nearly as well."""
_REHEARSALS = 6
RECENT_ROWS = 2 * REACH


class Ahead(NamedTuple):
    rows: Ints
    """How many rows after the newest each step is."""
    value: Floats
    lower: Floats
    upper: Floats
    rests_on_a_fault: bool = False
    """Some step follows from a tag that could not be replaced well, although the newest row may be sound."""


def forecast(engine: Engine, predictor: Predictor, recent: Rows, declared: int, offset: float = 0.0) -> Ahead:
    """From the newest rows in time order, `RECENT_ROWS` if possible.

    `declared` is the dead time in rows by which each prediction is ahead already. `offset` is what the last one
    issued had beyond the model's own value, from an analyser or a ramp.
    """
    answer = engine.predict(predictor, (), recent)
    value, (lower, upper) = answer.predictions.value, answer.predictions.bounds
    known = np.arange(max(len(value) - declared, 0), len(value))
    steps, lines = known + declared + 1 - len(value), np.array([value, lower, upper])[:, known]
    reach = math.ceil(_BEYOND * engine.adapter.dead_time_rows(predictor.model))
    faulty = bool(answer.predictions.status[known].any())
    if reach and np.isfinite(value[-1]):
        held = _held(engine, predictor, answer.inputs, len(answer.inputs.x), reach)
        moved = value[-1] + held.value[1:] - held.value[0]
        growth = np.ones(reach) if held.half_width is None else held.half_width[1:] / held.half_width[0]
        misses = _misses(engine, predictor, answer.inputs, answer.supervised, reach)
        quantile, own = t_quantile(engine.config.intervals.level), upper[-1] - value[-1]
        lost = quantile * _lost(answer, reach)
        faulty |= bool(np.hypot(own, lost) > WIDEST * own)
        unknown = np.hypot(quantile * misses, lost)
        below, above = (np.hypot(growth * side, unknown) for side in (value[-1] - lower[-1], upper[-1] - value[-1]))
        steps = np.append(steps, declared + 1 + np.arange(reach))
        lines = np.hstack([lines, [moved, moved - below, moved + above]])
    has_value = np.isfinite(lines[0])
    value, lower, upper = np.clip(lines[:, has_value] + offset, *engine.finisher.bounds)
    return Ahead(steps[has_value], value, lower, upper, faulty)


def _lost(answer: Answer, reach: int) -> float:
    """The largest error that the mended readings which are still on their way may bring."""
    if answer.mended is None:
        return 0.0
    losses, disputes = answer.mended.losses[-reach:], answer.mended.disputes[-reach:]
    return float(np.sqrt((losses**2 + disputes**2).sum(axis=1)).max())


def _held(engine: Engine, predictor: Predictor, inputs: Inputs, count: int, reach: int) -> Forecast:
    """For the last of the first `count` rows, and `reach` more with the same readings."""
    last = take_inputs(inputs, np.full(reach + 1, count - 1))
    past, rows = Past.of(inputs.x[max(count - 1 - REACH, 0) : max(count - 1, 1)]), last.rows + np.arange(reach + 1)
    ahead, _ = with_lags(engine.adapter.band_edges(predictor.model), past, last.x, rows, rows)
    return engine.adapter.predict(predictor.model, Inputs(ahead.x, ahead.context, rows, ahead.edges, last.categories))


def _misses(engine: Engine, predictor: Predictor, inputs: Inputs, values: Floats, reach: int) -> Floats:
    """How far such forecasts from earlier rows lay from what the model said once the readings had come."""
    if (latest := len(values) - reach) < 2:
        return np.zeros(reach)
    counts = np.linspace(max(min(REACH, latest // 2), 1), latest, _REHEARSALS).astype(np.int64).tolist()
    misses = [
        _held(engine, predictor, inputs, count, reach).value[1:] - values[count : count + reach] for count in counts
    ]
    return np.maximum.accumulate(np.abs(np.nan_to_num(misses)).mean(axis=0))

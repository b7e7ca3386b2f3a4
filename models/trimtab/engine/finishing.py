"""What the engineer's design adds to an answer: doubt about a new grade, the analyser, the ramp and physical bounds."""

from dataclasses import field
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from trimtab.algorithms.wrappers.categories import UNKNOWN, grades_in
from trimtab.base.adapter import Adapter, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.evolving import replace
from trimtab.base.layout import Layout, as_measured
from trimtab.base.logarithms import log_half_width, plain_half_width
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.base.snapshot import record
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Answer, Predictor
from trimtab.output.analyser import Calibration
from trimtab.output.output import Output, OutputStage, Values

_UNCALIBRATED, _UNSERVED = Calibration(), Output()


@record("carried")
class Carried:
    """What goes on from one row to the next, whichever version or settings serve it. It is kept among the histories."""

    place: int
    grades: dict[str, float] = field(default_factory=dict)
    """The last value of each category tag."""
    output: Output = field(default_factory=Output)


def newest_carried(histories: Histories) -> Carried:
    ours = [item for item in histories if isinstance(item, Carried)]
    return max(ours, key=attrgetter("place")) if ours else Carried(place=0)


def carried_to(histories: Histories, place: int) -> tuple[Carried, Histories]:
    """What a row at `place` goes on from, and the other to keep. As with lags, a backfill has its own."""
    ours = [item for item in histories if isinstance(item, Carried)]
    if not (before := [item for item in ours if item.place < place]):
        return Carried(place=place), tuple(ours[:1])
    chosen = max(before, key=attrgetter("place"))
    return chosen, tuple(item for item in ours if item is not chosen)


def unserved(histories: Histories) -> Histories:
    return tuple(replace(item, output=_UNSERVED) if isinstance(item, Carried) else item for item in histories)


class Finisher:
    def __init__(self, config: ModelConfig, layout: Layout, adapter: Adapter[Any, Any]) -> None:
        self._config, self._layout, self._adapter = config, layout, adapter
        self._regression = config.task == "regression"
        self.bounds = config.input.range_of(config.target)
        self._bounded = bool(np.isfinite(self.bounds).any())
        self.stage = OutputStage(config, self.bounds, layout.categories)

    def categories(self, carried: Carried, rows: Rows) -> Floats | None:
        """Each row's codes. A grade stands until another comes."""
        if not (tags := self._layout.categories):
            return None
        codes = np.vstack([[carried.grades.get(tag, UNKNOWN) for tag in tags], as_measured(rows, tags)])
        latest = np.maximum.accumulate(np.where(np.isnan(codes), 0, np.arange(len(codes))[:, None]))
        return np.take_along_axis(codes, latest, axis=0)[1:]

    def finish(
        self, reply: Answer, predictor: Predictor, rows: Rows, carried: Carried, categories: Floats | None
    ) -> tuple[Answer, Carried]:
        output = carried.output
        if categories is not None:
            reply = self._with_new_grades(reply, predictor)
        if self._regression and len(reply.answered):
            status = reply.predictions.status[reply.answered]
            sane = np.isfinite(reply.supervised)
            if self.stage.is_idle(output):
                output = Output(served=reply.supervised[sane].item(-1)) if sane.any() else output
            else:
                values = Values(
                    values=reply.supervised,
                    good=status == Status.OK,
                    sane=sane,
                    inputs=reply.inputs,
                    places=rows.places[reply.answered],
                    timestamped=rows.times is not None,
                    analyser=self._analyser_readings(rows, reply.answered),
                    design=predictor.tags,
                    again=None if predictor.model is None else partial(self._values, predictor.model),
                )
                output, served, readings = self.stage.serve(output, values, predictor.calibration or _UNCALIBRATED)
                reply = replace(self._serving(reply, served), analyser_readings=readings)
            if self.stage.log:
                reply = self._with_log_intervals(reply)
            if self._bounded:
                reply = replace(reply, predictions=self._within_bounds(reply.predictions))
        return reply, replace(self.passed(carried, rows, categories), output=output)

    def passed(self, carried: Carried, rows: Rows, categories: Floats | None) -> Carried:
        """After rows that were not served."""
        grades = carried.grades
        if categories is not None:
            grades = dict(zip(self._layout.categories, categories[-1].tolist(), strict=True))
        return Carried(place=rows.places.item(-1), grades=grades, output=_UNSERVED)

    def serves_as_it_is(self, histories: Histories) -> bool:
        """Whether a regressor's value for a row owes nothing to its values for the rows before."""
        ours = (item.output for item in histories if isinstance(item, Carried))
        return self._regression and all(map(self.stage.is_idle, (_UNSERVED, *ours)))

    def _values(self, model: Any, inputs: Inputs) -> Floats:
        return self._adapter.predict(model, inputs).value

    def _analyser_readings(self, rows: Rows, answered: Ints) -> Floats | None:
        if (tag := self._layout.analyser) is None:
            return None
        readings: Floats = as_measured(rows, [tag])[answered, 0]
        for low, high in (self.bounds, self._config.input.range_of(tag)):
            readings[(readings < low) | (readings > high)] = np.nan
        return readings

    def _with_new_grades(self, reply: Answer, predictor: Predictor) -> Answer:
        if predictor.model is None or reply.inputs.categories is None:
            return reply
        grades, predictions = grades_in(predictor.model), reply.predictions
        unseen = np.flatnonzero(grades.numbers(reply.inputs) < 0)
        blamed = np.array([grades.unseen_tag(codes) for codes in reply.inputs.categories[unseen]], np.int64)
        for tag in np.unique(blamed).tolist():
            rows = reply.answered[unseen[blamed == tag]]
            predictions = _doubted(predictions, rows, Status.UNSEEN_CATEGORY, self._layout.categories[tag])
        return replace(reply, predictions=predictions)

    def _serving(self, reply: Answer, served: Floats) -> Answer:
        predictions, value = reply.predictions, reply.predictions.value.copy()
        value[reply.answered] = served
        if predictions.lower is not None and predictions.upper is not None:
            moved = value - predictions.value
            predictions = replace(predictions, lower=predictions.lower + moved, upper=predictions.upper + moved)
        return replace(reply, predictions=replace(predictions, value=value))

    def _with_log_intervals(self, reply: Answer) -> Answer:
        """An interval is even on the scale that is fitted."""
        predictions, widths = reply.predictions, np.full(len(reply.predictions), np.nan)
        widths[reply.answered] = log_half_width(reply.supervised, reply.half_width)
        value, factor = predictions.value, np.exp(np.minimum(widths, 40))
        predictions = replace(predictions, half_width=np.nan, lower=value / factor, upper=value * factor)
        return replace(reply, predictions=predictions, half_width=plain_half_width(value, widths)[reply.answered])

    def _within_bounds(self, predictions: Predictions) -> Predictions:
        low, high = self.bounds
        beyond = np.flatnonzero((predictions.value < low) | (predictions.value > high))
        predictions = _doubted(predictions, beyond, Status.BEYOND_RANGE, self._config.target)
        value, lower, upper = (np.clip(side, low, high) for side in (predictions.value, *predictions.bounds))
        return replace(predictions, value=value, lower=lower, upper=upper)


def _doubted(predictions: Predictions, rows: Ints, reason: Status, tag: str) -> Predictions:
    """Those of the rows that are still OK get the status, and name the tag."""
    if not len(rows := rows[predictions.status[rows] == Status.OK]):
        return predictions
    status = predictions.status.copy()
    faults = np.full(len(status), -1) if predictions.faults is None else predictions.faults.copy()
    status[rows], faults[rows] = reason, len(predictions.fault_tags)
    return replace(predictions, status=status, faults=faults, fault_tags=(*predictions.fault_tags, tag))

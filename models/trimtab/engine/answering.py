"""Rows in, predictions out: mend the readings, forecast, judge, finish, and give the risk of being off spec."""

from typing import Any

import numpy as np

from trimtab.base.adapter import Adapter, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.evolving import replace
from trimtab.base.layout import Layout
from trimtab.base.logarithms import plain_half_width
from trimtab.base.rows import Predictions, Rows, Status, Statuses, TagState
from trimtab.engine.finishing import Carried, Finisher, carried_to
from trimtab.engine.history import Histories, History, continued, with_lags
from trimtab.engine.predictor import Answer, Predictor, decide
from trimtab.inputs.mending.mender import Mender
from trimtab.inputs.verdicts import judge
from trimtab.output.off_spec import off_spec


class Answerer:
    def __init__(
        self, config: ModelConfig, layout: Layout, adapter: Adapter[Any, Any], mender: Mender, finisher: Finisher
    ) -> None:
        self._config, self._layout, self._adapter = config, layout, adapter
        self._mender, self._finisher, self._regression = mender, finisher, config.task == "regression"

    def answer(self, predictor: Predictor, histories: Histories, rows: Rows) -> Answer:
        if not len(rows):
            return _unanswered(predictor, histories, rows)
        carried, others = carried_to(histories, rows.places.item(0))
        grades = self._finisher.categories(carried, rows)
        reply = self._mended(predictor, histories, rows, grades)
        if reply.mended is not None and predictor.model is not None:
            reply = self._forecast(reply, predictor)
            reply = self._judged(reply, predictor)
            reply = _unconfirmed(self._aged(reply, predictor), predictor)
        if self._regression or grades is not None:
            reply, carried = self._finisher.finish(reply, predictor, rows, carried, grades)
            reply = replace(reply, histories=(*reply.histories, carried, *others))
        if (spec := self._config.spec) is None:
            return reply
        risk = off_spec(spec, self._config.intervals.level, reply.predictions.value, *reply.predictions.bounds)
        return replace(reply, predictions=replace(reply.predictions, off_spec=risk))

    def skim(self, predictor: Predictor, histories: Histories, rows: Rows) -> Answer:
        """The readings mended and remembered, without a prediction. See `Finisher.serves_as_it_is`."""
        carried, others = carried_to(histories, rows.places.item(0))
        grades = self._finisher.categories(carried, rows)
        reply = self._mended(predictor, histories, rows, grades, lags=False)
        return replace(reply, histories=(*reply.histories, self._finisher.passed(carried, rows, grades), *others))

    def inputs_for(self, predictor: Predictor, rows: Rows) -> Inputs:
        return self._mended(predictor, (), rows, self._finisher.categories(Carried(place=0), rows)).inputs

    def _mended(
        self, predictor: Predictor, before: Histories, rows: Rows, grades: Floats | None, lags: bool = True
    ) -> Answer:
        """The rows as the model is to see them, still without values."""
        readings, answered = self._layout.readings(rows, predictor.tags), np.arange(len(rows))
        if rows.status.any():
            answered = np.flatnonzero((rows.status != Status.NOT_RUNNING) & (rows.status != Status.NO_DATA))
            readings = readings[answered]
        if not len(answered):
            return _unanswered(predictor, tuple(item for item in before if isinstance(item, History)), rows)
        history, others = continued(before, predictor.tags, rows.places.item(0))
        numbers, places = rows.first + answered, rows.places[answered]
        # A model that follows the inputs without labels is meant to leave the range that it was taught on.
        where, levels = (numbers, places, rows.status[answered]), predictor.adapted is None
        mended = self._mender.mend(predictor.inputs, history.memory, predictor.tags, readings, where, levels=levels)
        edges = self._adapter.band_edges(predictor.model)
        inputs, past = with_lags(edges, history.past, mended.used, numbers, places, wanted=lags)
        history = History(tags=predictor.tags, place=rows.places.item(-1), memory=mended.memory, past=past)

        status, value = rows.status.copy(), np.full(len(rows), np.nan)
        if predictor.model is None:
            status[status == Status.OK] = Status.WARMING_UP
        predictions = Predictions(first=rows.first, times=rows.times, value=value, status=status)
        if mended.troubled and predictor.model is not None:
            origins = self._layout.origins(rows, predictor.tags)
            predictions = _with_troubles(predictions, predictor.tags, answered, mended.states, mended.used + origins)
        return Answer(
            predictions=predictions,
            histories=(history, *others),
            answered=answered,
            readings=readings,
            mended=mended,
            inputs=inputs if grades is None else replace(inputs, categories=grades[answered]),
            supervised=value[answered],
        )

    def _forecast(self, reply: Answer, predictor: Predictor) -> Answer:
        forecast, answered = self._adapter.predict(predictor.model, reply.inputs), reply.answered
        value, status, probabilities = reply.predictions.value.copy(), reply.predictions.status.copy(), None
        if self._regression:
            supervised = value[answered] = np.where(np.isfinite(forecast.value), forecast.value, np.nan)
        else:
            served = forecast.value if predictor.adapted is None else predictor.adapted.predict(reply.inputs.x)
            supervised = decide(forecast.value)
            value[answered] = supervised if predictor.adapted is None else decide(served)
            probabilities = np.zeros((len(value), len(predictor.classes)))
            probabilities[answered, : served.shape[1]] = served
        status[np.isnan(value) & (status == Status.OK)] = Status.FAILED
        predictions = replace(
            reply.predictions,
            value=value,
            status=status,
            source="supervised" if predictor.adapted is None else predictor.adapted.source,
            half_width=predictor.half_width,
            probabilities=probabilities,
            classes=predictor.classes,
        )
        half_width = predictor.half_width if forecast.half_width is None else forecast.half_width
        if forecast.half_width is None and self._config.transform == "log":
            half_width = plain_half_width(supervised, half_width)
        if isinstance(half_width, np.ndarray):
            predictions = _with_half_widths(predictions, answered, half_width)
        return replace(
            reply, predictions=predictions, supervised=supervised, members=forecast.members, half_width=half_width
        )

    def _judged(self, reply: Answer, predictor: Predictor) -> Answer:
        """With the intervals widened by what was lost, and with the status and the tag of each doubtful row."""
        mended, answered, predictions = reply.mended, reply.answered, reply.predictions
        assert mended is not None
        given = predictions.status[answered]
        if not mended.troubled and not given.any():
            return reply
        own = np.broadcast_to(reply.half_width, len(answered))
        verdicts = judge(predictor.inputs, mended, own, self._config.intervals.level)
        doubtful = (given == Status.OK) & (verdicts.status != Status.OK)
        status, faults = predictions.status.copy(), np.full(len(predictions), -1)
        status[answered] = np.where(doubtful, verdicts.status, given)
        declared = self._mender.rule_breakers(predictor.tags, given, reply.readings, mended) if given.any() else -1
        faults[answered] = np.where(doubtful, verdicts.tags, declared)
        if faults.max() >= 0:
            predictions = replace(predictions, status=status, faults=faults, fault_tags=predictor.tags)
        if self._regression and verdicts.losses.any():
            predictions = _with_half_widths(predictions, answered, verdicts.half_widths)
        outside = verdicts.status == Status.OUTSIDE
        return replace(
            reply, predictions=predictions, half_width=verdicts.half_widths, loss=verdicts.losses, outside=outside
        )

    def _aged(self, reply: Answer, predictor: Predictor) -> Answer:
        """With the intervals widened for the time since the model last learned."""
        if predictor.ageing is None or reply.inputs.rows.item(-1) <= predictor.ageing.from_row:
            return reply
        added = predictor.ageing.half_widths(reply.inputs.rows, reply.supervised, self._config.intervals.level)
        half_widths = np.hypot(reply.half_width, added)
        predictions = _with_half_widths(reply.predictions, reply.answered, half_widths)
        return replace(reply, predictions=predictions, half_width=half_widths, loss=np.hypot(reply.loss, added))


def _unconfirmed(reply: Answer, predictor: Predictor) -> Answer:
    if predictor.rival is None or reply.mended is None:
        return reply
    status = reply.predictions.status.copy()
    x = np.where(reply.mended.states == TagState.SHIFTED, reply.mended.alternative, reply.inputs.x)
    disputed = reply.answered[decide(predictor.rival.predict(x)) != reply.supervised]
    status[disputed[status[disputed] == Status.OK]] = Status.UNCONFIRMED
    return replace(reply, predictions=replace(reply.predictions, status=status))


def _unanswered(predictor: Predictor, histories: Histories, rows: Rows) -> Answer:
    none, nothing = np.empty(0, np.int64), np.empty((0, len(predictor.tags)))
    value = np.full(len(rows), np.nan)
    return Answer(
        predictions=Predictions(first=rows.first, times=rows.times, value=value, status=rows.status.copy()),
        histories=histories,
        answered=none,
        readings=nothing,
        inputs=Inputs(x=nothing, context=nothing, rows=none),
        supervised=np.empty(0),
    )


def _with_half_widths(predictions: Predictions, answered: Ints, half_widths: Floats) -> Predictions:
    widths = np.full(len(predictions), np.nan)
    widths[answered] = half_widths
    return replace(predictions, lower=predictions.value - widths, upper=predictions.value + widths)


def _with_troubles(
    predictions: Predictions, tags: tuple[str, ...], answered: Ints, found: Statuses, values: Floats
) -> Predictions:
    issued = np.where(found <= TagState.SUSPECT, found, TagState.GOOD)
    if not len(columns := np.flatnonzero(issued.any(axis=0))):
        return predictions
    states, used = (
        np.zeros((len(predictions), len(columns)), np.uint8),
        np.full((len(predictions), len(columns)), np.nan),
    )
    states[answered] = issued = issued[:, columns]
    used[answered] = np.where((issued == TagState.GOOD) | (issued == TagState.SUSPECT), np.nan, values[:, columns])
    return replace(predictions, troubled_tags=tuple(tags[at] for at in columns.tolist()), tag_states=states, used=used)

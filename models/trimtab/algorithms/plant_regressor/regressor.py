"""The steps of learning: screen the labels, calibrate the intervals on them, and hand on those that are accepted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from trimtab.algorithms import banks
from trimtab.algorithms.plant_regressor.learner import Learner
from trimtab.algorithms.plant_regressor.model import HALF_WIDTH, SPREAD, Model
from trimtab.algorithms.plant_regressor.screen import Screen
from trimtab.algorithms.regression_bank.members import MEMBERS
from trimtab.base.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.base.arrays import Ints
from trimtab.base.snapshot import record
from trimtab.base.trace import take_examples
from trimtab.delays.response import Response
from trimtab.output.intervals import Intervals

_PROBATION_LABELS = 10
_REHEARSAL_ROWS = 50
_HASTE = 0.2
"""The spreads rise by themselves after an upset."""
_MARGIN, _MARGIN_AFTER = 0.15, 120
"""A share of the allowed misses is kept back for the rows between labels, which are missed more often. With fewer
errors than this, rounding their quantile up is margin enough."""
_UNFOCUSED = Response()
_PROCESS = banks.Member("Gaussian process", "Gaussian process on the last few hundred labels, at all lags")


@record("plant_regressor.probation")
class Probation:
    """Wild labels have confirmed each other. They are taken back if the earlier level soon returns."""

    before: "State"
    first_row: int
    ids: tuple[int, ...]


@record("plant_regressor.state")
class State:
    screen: Screen
    learner: Learner
    intervals: Intervals
    """Of errors in units of their rows' spreads."""
    probation: Probation | None = None


class PlantRegressor(Adapter[State, Model]):
    uses_context = True
    every_label = True
    min_rows = 10

    def __init__(self, level: float) -> None:
        """`level` is the share of labels that the intervals should cover."""
        self.level = level

    def band_edges(self, model: Model | None) -> Ints:
        return (model.focus if model else _UNFOCUSED).edges

    def learn(self, state: State | None, examples: Examples) -> Learned[State]:
        rows, before = examples.inputs.rows, state
        labels = take_examples(examples, rows.argsort(kind="stable")) if (rows[1:] < rows[:-1]).any() else examples
        errors = np.abs(labels.y - labels.predicted)
        issued = errors[~np.isnan(errors)]
        learned, retracted = set[int](), set[int]()
        if state is None:
            state, accepted = self._start(take_examples(labels, slice(self.min_rows)))
            learned, labels = set(accepted.ids.tolist()), take_examples(labels, slice(self.min_rows, None))
        unscored = before is None or len(issued) < len(labels)
        for group in (
            [take_examples(labels, part) for part in _rehearsal_groups(labels.inputs.rows)] if unscored else [labels]
        ):
            if state.probation and _has_returned(state.probation, group):
                retracted.update(state.probation.ids)
                state, group = state.probation.before, replace(group, predicted=np.full(len(group), np.nan))
            state, accepted = _taught(state, self._rehearsed(state, group))
            learned.update(accepted.ids.tolist())

        if state.intervals.level == self.level and len(state.intervals.residuals) >= _MARGIN_AFTER:
            level, tail = self.level + _MARGIN * (1 - self.level), (1 - _MARGIN) * state.intervals.tail
            state = replace(state, intervals=replace(state.intervals, level=level, tail=tail))

        ours, kept = set(examples.ids.tolist()), learned - retracted
        held = sorted((ours - kept) | (retracted - learned))
        loss = float(issued.mean()) if len(issued) else None
        note = banks.note(MEMBERS, state.learner.bank.losses, first=before is None, learned=len(kept), loss=loss)
        if held:
            note["message"] += f" Held back {len(held)} as suspect."
        delay = state.learner.finder.response.delay
        if delay != (before.learner.finder.response.delay if before else 0):
            note["message"] += f" The dead time now appears to be {delay} rows."
        return Learned(state, note, held, sorted(kept - ours))

    def model(self, state: State) -> Model:
        return state.learner.model(state.intervals.half_width)

    def predict(self, model: Model, inputs: Inputs) -> Forecast:
        return model.predict(inputs)

    def members(self, model: Model) -> Sequence[tuple[str, float]]:
        return banks.shares([*MEMBERS, _PROCESS], np.append((1 - model.share) * model.bank.weights, model.share))

    def dead_time_rows(self, model: Model) -> int:
        return model.dead_time

    def _start(self, labels: Examples) -> tuple[State, Examples]:
        """The first state, and the labels that went into it. Their median stands in for the predictions."""
        first = Screen.start(labels.y)
        members = np.zeros((len(labels), HALF_WIDTH + 1), np.float32)
        screen, labels = first.admit(replace(labels, predicted=np.full(len(labels), first.last), members=members))
        return State(
            screen,
            Learner.start(labels, float(np.median(first.residuals))),
            Intervals.start(self.level),
        ), labels

    def _rehearsed(self, state: State, labels: Examples) -> Examples:
        """Predict the rows that came before there was a model, so that they too can be screened and scored."""
        unseen = np.isnan(labels.predicted)
        if not unseen.any():
            return labels
        forecast = self.model(state).predict(labels.inputs)
        assert forecast.members is not None
        members = (
            forecast.members if labels.members is None else np.where(unseen[:, None], forecast.members, labels.members)
        )
        return replace(labels, predicted=np.where(unseen, forecast.value, labels.predicted), members=members)


def _has_returned(probation: Probation, labels: Examples) -> bool:
    return bool((~probation.before.screen.wild(labels.y) & (labels.inputs.rows > probation.first_row)).any())


def _taught(state: State, labels: Examples) -> tuple[State, Examples]:
    """The next state, and the labels that it has accepted."""
    assert labels.members is not None
    intervals, issued = state.intervals, labels.members[:, SPREAD:].astype(np.float64)
    judged = (issued[:, 0] > 0) & ~state.screen.wild(labels.y)
    if judged.any():
        spreads, half_widths = issued[judged].T
        errors = np.abs(labels.y - labels.predicted)[judged]
        intervals = intervals.updated(
            errors / spreads, np.where(half_widths > 0, half_widths / spreads, np.nan), _HASTE
        )
    screen, accepted = state.screen.admit(labels)
    if not len(accepted):
        return State(screen, state.learner, intervals, state.probation), accepted

    probation = state.probation
    if probation is None and (wild := state.screen.wild(accepted.y)).any():
        before = replace(state, screen=replace(state.screen, run=None))
        probation = Probation(before, int(accepted.inputs.rows[wild].min()), ())
    if probation is not None:
        ids = (*probation.ids, *accepted.ids.tolist())
        probation = (
            replace(probation, ids=ids) if len(ids) <= _PROBATION_LABELS and not accepted.trusted.any() else None
        )
    return State(screen, state.learner.absorbed(accepted), intervals, probation), accepted


def _rehearsal_groups(rows: Ints) -> Iterator[slice]:
    """History as it might have arrived: isolated labels one by one, labels of consecutive rows in blocks."""
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    for start, end in pairwise([0, *gaps.tolist(), len(rows)]):
        for block in range(start, end, _REHEARSAL_ROWS):
            yield slice(block, min(block + _REHEARSAL_ROWS, end))

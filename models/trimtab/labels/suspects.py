"""The one rule for suspect labels, which every regressor follows.

A label far from both its prediction and the label before is held until a later one confirms it. Placeholders such as
99999 do not confirm each other, and wild labels that did are taken back if the earlier level soon returns.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from trimtab.base.adapter import Examples, Forecast, Inputs
from trimtab.base.arrays import Bools, Floats
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.base.trace import join_examples, take_examples

Learner = TypeVar("Learner")

_RESIDUALS = 200
_QUANTILE, _MULTIPLE = 0.8, 5
_SLACKS = 2.5
"""A slack is a half-width, and four standard deviations are allowed."""
_WILD = 5
"""In widths of the labels' range, beyond it."""
_WILD_VALUES = 3
_REPEATS = 5
_LONGEST_RUN = 20
_FIRST_DEVIATIONS = 20
_PROBATION_LABELS = 10


@record("suspects.gate")
class Gate:
    residuals: Floats
    """The latest absolute errors, those of held labels too unless they were wild."""
    last: float
    """The last accepted label."""
    low: float
    high: float
    """The range of the accepted labels."""
    run: Examples | None = None
    """Suspects in a row that agree with each other, and that later labels may confirm."""

    @classmethod
    def start(cls, y: Floats) -> "Gate":
        # However often a placeholder comes, it counts once.
        values = np.unique(y)
        deviations = np.abs(values - np.median(values))
        usual = y[np.isin(y, values[deviations <= _FIRST_DEVIATIONS * np.median(deviations)])]
        median = float(np.median(usual))
        residuals = np.abs(usual - median)[-_RESIDUALS:]
        return cls(residuals=residuals, last=median, low=float(usual.min()), high=float(usual.max()))

    def wild(self, y: Floats) -> Bools:
        margin = _WILD * (self.high - self.low) or np.inf
        return (y < self.low - margin) | (y > self.high + margin)

    def admit(self, labels: Examples) -> tuple["Gate", Examples]:
        """The next gate, and the labels to learn: those not suspect, and any run that they confirm."""
        limit, errors = self._limit(), np.abs(labels.y - labels.predicted)
        residuals, waiting = np.concatenate([self.residuals, errors[~self.wild(labels.y)]])[-_RESIDUALS:], None
        if self.run is not None or errors.max() > limit:
            labels = join_examples(self.run, labels) if self.run else labels
            accepted, run = self._sorted(labels, limit)
            waiting = take_examples(labels, np.array(run[-_LONGEST_RUN:])) if run else None
            labels = take_examples(labels, np.array(accepted, np.int64))
        y = [self.last, *labels.y.tolist()]
        return Gate(
            residuals=residuals, last=y[-1], low=min(self.low, *y), high=max(self.high, *y), run=waiting
        ), labels

    def _limit(self) -> float:
        rank = round(_QUANTILE * (len(self.residuals) - 1))
        usual: float = np.partition(self.residuals, rank).item(rank)
        # Errors that are only rounding give no scale to judge by.
        return _MULTIPLE * usual if usual > 1e-13 * abs(self.last) else np.inf

    def _sorted(self, labels: Examples, limit: float) -> tuple[list[int], list[int]]:
        """Which labels are accepted, and which form the run that waits on. The run so far comes first."""
        y, predicted, trusted = labels.y.tolist(), labels.predicted.tolist(), labels.trusted.tolist()
        limits = np.hypot(limit, _SLACKS * (np.zeros(len(y)) if labels.slack is None else labels.slack)).tolist()
        accepted, run, last = list[int](), list(range(len(self.run) if self.run else 0)), self.last
        for i in range(len(run), len(y)):
            if trusted[i] or abs(y[i] - predicted[i]) <= limits[i] or abs(y[i] - last) <= limit:
                run = [i]
            else:
                run = [*run, i] if run and abs(y[i] - y[run[-1]]) < abs(y[i] - last) else [i]
                needed = 3 if _looks_slipped(y[i], predicted[i], limit) else 2
                if len(run) < needed or not self._credible([y[j] for j in run]):
                    continue
            accepted += run
            last, run = y[i], []
        return accepted, run

    def _credible(self, run: list[float]) -> bool:
        """Measurements differ from one another, and placeholders do not."""
        if self.wild(np.array(run[-1:])).item():
            return len(set(run)) >= _WILD_VALUES
        return len(set(run)) > 1 or len(run) >= _REPEATS or self.low <= run[-1] <= self.high


def _looks_slipped(y: float, predicted: float, limit: float) -> bool:
    """Two slipped decimal points in a row would confirm each other, so these need a third label."""
    return min(abs(y / 10 - predicted), abs(y * 10 - predicted)) <= min(limit, abs(y - predicted) / 3)


@record("suspects.probation")
class Probation(Generic[Learner]):
    """Wild labels have confirmed each other."""

    before: "Screened[Learner]"
    first_row: int
    ids: tuple[int, ...] = ()

    def is_failed_by(self, labels: Examples) -> bool:
        return bool((~self.before.gate.wild(labels.y) & (labels.inputs.rows > self.first_row)).any())


@record("suspects.screened")
class Screened(Generic[Learner]):
    """What has been learned from the labels that passed the gate."""

    learner: Learner
    gate: Gate
    probation: Probation[Learner] | None = None


@dataclass(frozen=True, kw_only=True)
class Screening(Generic[Learner]):
    state: Screened[Learner]
    learned: int
    held: list[int]
    released: list[int]
    """As in `Learned`."""

    @property
    def remark(self) -> str:
        return f" Held back {len(self.held)} as suspect." if self.held else ""


def screen(
    state: Screened[Learner] | None,
    groups: Iterable[Examples],
    teach: Callable[[Learner | None, Examples], Learner],
    forecast: Callable[[Learner, Inputs], Forecast],
    score: Callable[[Learner, Examples], Learner] | None = None,
) -> Screening[Learner]:
    """Judge each group of labels in turn, and `teach` those that pass. `score` first sees all that are not wild."""
    given, learned, retracted = set[int](), set[int](), set[int]()
    for labels in groups:
        given.update(labels.ids.tolist())
        if state is None:
            # The median stands in for the predictions.
            gate = Gate.start(labels.y)
            gate, accepted = gate.admit(replace(labels, predicted=np.full(len(labels), gate.last), members=None))
            state = Screened(learner=teach(None, accepted), gate=gate)
        else:
            if state.probation and state.probation.is_failed_by(labels):
                retracted.update(state.probation.ids)
                state, labels = state.probation.before, replace(labels, predicted=np.full(len(labels), np.nan))
            state, accepted = _taught(state, _rehearsed(state.learner, labels, forecast), teach, score)
        learned.update(accepted.ids.tolist())
    assert state is not None
    kept = learned - retracted
    held = sorted((given - kept) | (retracted - learned))
    return Screening(state=state, learned=len(kept), held=held, released=sorted(kept - given))


def _rehearsed(learner: Learner, labels: Examples, forecast: Callable[[Learner, Inputs], Forecast]) -> Examples:
    """Predict the rows that came before there was a model, so that they too can be judged and scored."""
    if not (unseen := np.isnan(labels.predicted)).any():
        return labels
    late = forecast(learner, labels.inputs)
    members = late.members
    if labels.members is not None and members is not None:
        members = np.where(unseen[:, None], members, labels.members)
    return replace(labels, predicted=np.where(unseen, late.value, labels.predicted), members=members)


def _taught(
    state: Screened[Learner],
    labels: Examples,
    teach: Callable[[Learner | None, Examples], Learner],
    score: Callable[[Learner, Examples], Learner] | None,
) -> tuple[Screened[Learner], Examples]:
    """The next state, and the labels that it has accepted."""
    learner, probation = state.learner, state.probation
    if score is not None and not (wild := state.gate.wild(labels.y)).all():
        learner = score(learner, take_examples(labels, np.flatnonzero(~wild)) if wild.any() else labels)
    gate, accepted = state.gate.admit(labels)
    if not len(accepted):
        return Screened(learner=learner, gate=gate, probation=probation), accepted
    if probation is None and (wild := state.gate.wild(accepted.y)).any():
        before = replace(state, gate=replace(state.gate, run=None))
        probation = Probation(before=before, first_row=int(accepted.inputs.rows[wild].min()))
    if probation is not None:
        ids = (*probation.ids, *accepted.ids.tolist())
        settled = len(ids) > _PROBATION_LABELS or accepted.trusted.any()
        probation = None if settled else replace(probation, ids=ids)
    return Screened(learner=teach(learner, accepted), gate=gate, probation=probation), accepted

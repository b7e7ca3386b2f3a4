"""How the regression bank learns: screen the labels, score the members on them, then refit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from trimtab.algorithms import banks
from trimtab.algorithms.regression_bank.hold import Labels, OutlierGate
from trimtab.algorithms.regression_bank.members import MEMBERS, PRIOR_LOSSES, Model
from trimtab.algorithms.regression_bank.state import State, absorbed
from trimtab.base.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.base.arrays import Ints

_REHEARSAL_ROWS = 50


class RegressionBank(Adapter[State, Model]):
    uses_context = True
    every_label = True
    min_rows = 10

    def learn(self, state: State | None, examples: Examples) -> Learned[State]:
        labels, first = _labels(examples), state is None
        waiting = state.gate.run.ids.tolist() if state and state.gate.run else []
        residuals = np.abs(labels.y - labels.predicted)
        issued = residuals[~np.isnan(residuals)]
        learned: list[int] = []
        if state is None:
            state, accepted = _start(labels.take(slice(self.min_rows)))
            learned, labels = accepted.ids.tolist(), labels.take(slice(self.min_rows, None))
        unscored = first or len(issued) < len(labels)
        for group in map(labels.take, rehearsal_groups(labels.rows)) if unscored else [labels]:
            gate, accepted = state.gate.admit(_rehearsed(state.model, group))
            state = absorbed(state, gate, accepted) if len(accepted) else replace(state, gate=gate)
            learned += accepted.ids.tolist()

        loss = float(issued.sum() / len(issued)) if len(issued) else None
        note = banks.note(MEMBERS, state.losses, first=first, learned=len(learned), loss=loss)
        held = sorted(set(examples.ids.tolist()).difference(learned))
        if held:
            note["message"] += f" Held back {len(held)} as suspect."
        return Learned(state, note, held, [label for label in waiting if label in learned])

    def model(self, state: State) -> Model:
        return state.model

    def predict(self, model: Model, inputs: Inputs) -> Forecast:
        return Forecast(*model.predict(banks.features(inputs), inputs.rows))

    def members(self, model: Model) -> Sequence[tuple[str, float]]:
        return banks.shares(MEMBERS, model.weights)


def _labels(examples: Examples) -> Labels:
    """The examples in the order that they were sampled."""
    y, rows = np.asarray(examples.y, np.float64), examples.inputs.rows
    if examples.members is None:
        errors = np.zeros((len(y), len(MEMBERS)))
    else:
        errors = np.abs(examples.members + (examples.predicted - y)[:, None])
    labels = Labels(
        banks.features(examples.inputs), y, rows, examples.ids, examples.trusted, examples.predicted, errors
    )
    return labels.take(rows.argsort(kind="stable")) if (rows[1:] < rows[:-1]).any() else labels


def rehearsal_groups(rows: Ints) -> Iterator[slice]:
    """History as it might have arrived: isolated labels one by one, labels of consecutive rows in blocks."""
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    for start, end in pairwise([0, *gaps.tolist(), len(rows)]):
        for block in range(start, end, _REHEARSAL_ROWS):
            yield slice(block, min(block + _REHEARSAL_ROWS, end))


def _rehearsed(model: Model, labels: Labels) -> Labels:
    """Predict the rows that came before there was a model, so that they too can be screened and scored."""
    unseen = np.isnan(labels.predicted)
    if not unseen.any():
        return labels
    values, members = model.predict(labels.features, labels.rows)
    errors = np.where(unseen[:, None], np.abs(members + (values - labels.y)[:, None]), labels.errors)
    return replace(labels, predicted=np.where(unseen, values, labels.predicted), errors=errors)


def _start(labels: Labels) -> tuple[State, Labels]:
    """The first state, and the labels that went into it. Their median stands in for the predictions."""
    gate = OutlierGate.start(labels.y)
    prior = np.median(gate.residuals) * PRIOR_LOSSES
    labels = replace(labels, predicted=np.full(len(labels), gate.last), errors=np.tile(prior, (len(labels), 1)))
    gate, labels = gate.admit(labels)
    return absorbed(None, gate, labels), labels

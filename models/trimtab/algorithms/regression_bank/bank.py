"""How the regression bank learns: screen the labels, score the members on them, then refit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from trimtab.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.algorithms import banks
from trimtab.algorithms.regression_bank.hold import Gate, Labels
from trimtab.algorithms.regression_bank.members import MEMBERS, PRIOR_LOSSES, Model
from trimtab.algorithms.regression_bank.ridge import Moments
from trimtab.algorithms.regression_bank.selection import BLOCKS, MAX_TAGS, Archive
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record

_KEPT_PER_ROW = 0.999
_KEPT_PER_LABEL = 0.95
_PRIOR_LABELS = 2.0
_SMOOTHING = 0.3
_MEDIAN_LABELS = 500
_INPUT_MARGIN = 5
_OUTPUT_MARGIN = 1
_REHEARSAL_ROWS = 50


@record("regression_bank.state")
class State:
    model: Model
    gate: Gate
    moments: Moments
    losses: Floats
    """Each member's discounted mean absolute error."""
    evidence: float
    """The discounted number of labels behind `losses`."""
    recent: Floats
    """The latest accepted labels."""
    ranges: Floats
    """(2, tags + 1): the lowest and highest of each tag on labelled rows, then of the label."""
    archive: Archive | None
    """Only where there are more tags than the models take."""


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
        for group in _groups(labels) if first or len(issued) < len(labels) else [labels]:
            gate, accepted = state.gate.admit(_rehearsed(state.model, group))
            state = _refit(state, gate, accepted) if len(accepted) else replace(state, gate=gate)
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
    labels = Labels(banks.features(examples.inputs), y, rows, examples.ids, examples.trusted, examples.predicted, errors)
    return labels.take(rows.argsort(kind="stable")) if (rows[1:] < rows[:-1]).any() else labels


def _groups(labels: Labels) -> Iterator[Labels]:
    """History as it might have arrived: isolated labels one by one, labels of consecutive rows in blocks."""
    gaps = np.flatnonzero(np.diff(labels.rows) > 1) + 1
    for start, end in pairwise([0, *gaps.tolist(), len(labels)]):
        for block in range(start, end, _REHEARSAL_ROWS):
            yield labels.take(slice(block, min(block + _REHEARSAL_ROWS, end)))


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
    gate = Gate.start(labels.y)
    prior = np.median(gate.residuals) * PRIOR_LOSSES
    labels = replace(labels, predicted=np.full(len(labels), gate.last), errors=np.tile(prior, (len(labels), 1)))
    gate, labels = gate.admit(labels)

    width = labels.features.shape[1]
    tags, nothing = width // BLOCKS, np.empty(0)
    archive = Archive.start(labels.features, labels.y) if tags > MAX_TAGS else None
    columns = np.arange(min(width, BLOCKS * MAX_TAGS))
    blank = Model(columns, nothing, nothing, -1, nothing, nothing, np.full(3, labels.y[0]), 0.0, 0.0, nothing)
    ranges = np.repeat([[np.inf], [-np.inf]], tags + 1, axis=1)
    state = _refit(State(blank, gate, Moments.empty(len(columns)), prior, 0.0, nothing, ranges, archive), gate, labels)
    return replace(state, evidence=_PRIOR_LABELS), labels


def _refit(state: State, gate: Gate, labels: Labels) -> State:
    model, archive, y = state.model, state.archive, labels.y
    features, ranges, limits = labels.features.copy(), state.ranges.copy(), np.empty((2, labels.features.shape[1]))
    _tame(features, y, ranges, limits)
    losses = state.losses.copy()
    evidence, smoothed = _score(losses, state.evidence, model.naive[1], model.row, labels.rows, y, labels.errors)

    # A label older than the newest one is learned, but says nothing new about where the process is now.
    newest = labels.rows.argmax()
    row, origin, last = model.row, model.origin, model.naive[0]
    if labels.rows[newest] >= row:
        row, origin, last = labels.rows.item(newest), features[newest], y[newest]
    columns = model.columns
    if archive is not None:
        archive = archive.extended(features, y)
    if archive is not None and archive.seen >= archive.due:
        archive, columns, kept_features, kept_y = archive.choose()
        moments = Moments.empty(len(columns)).updated(kept_features, kept_y)
    else:
        moments = state.moments.updated(features.take(columns, axis=1), y)
    slopes, levels = moments.fit(len(columns) // BLOCKS, origin[columns])

    recent = np.concatenate([state.recent, y])[-_MEDIAN_LABELS:]
    naive = np.array([last, smoothed, np.partition(recent, len(recent) // 2)[len(recent) // 2]])
    low, high = ranges[:, -1].tolist()
    margin = _OUTPUT_MARGIN * (high - low)
    model = Model(
        columns,
        limits.take(columns, axis=1),
        origin,
        row,
        slopes,
        levels,
        naive,
        low - margin,
        high + margin,
        banks.weigh(losses),
    )
    return State(model, gate, moments, losses, evidence, recent, ranges, archive)


@compiled
def _tame(features: Floats, y: Floats, ranges: Floats, limits: Floats) -> None:
    """Clip features that lie far outside their tag's range, widen the ranges, and give the limits that follow.

    One wild reading would otherwise inflate its tag's spread, and so silence the tag, for good.
    """
    tags = ranges.shape[1] - 1
    for tag in range(tags):
        low, high = _limits(ranges[0, tag], ranges[1, tag])
        for row in range(len(y)):
            for column in range(tag, features.shape[1], tags):
                features[row, column] = min(max(features[row, column], low), high)
            ranges[0, tag] = min(ranges[0, tag], features[row, tag])
            ranges[1, tag] = max(ranges[1, tag], features[row, tag])
        for column in range(tag, features.shape[1], tags):
            limits[0, column], limits[1, column] = _limits(ranges[0, tag], ranges[1, tag])
    for label in y:
        ranges[0, tags], ranges[1, tags] = min(ranges[0, tags], label), max(ranges[1, tags], label)


@compiled
def _limits(low: float, high: float) -> tuple[float, float]:
    margin = _INPUT_MARGIN * (high - low)
    return (low - margin, high + margin) if margin > 0 else (-np.inf, np.inf)


@compiled
def _score(
    losses: Floats, evidence: float, smoothed: float, row: int, rows: Ints, y: Floats, errors: Floats
) -> tuple[float, float]:
    """Update the losses in place, and return the new evidence and smoothed label."""
    for i in range(len(rows)):
        # Scores age with the rows that pass, but rare labels must not wipe out one another.
        evidence = max(_KEPT_PER_ROW ** float(max(rows[i] - row, 1)), _KEPT_PER_LABEL) * evidence + 1
        for member in range(len(losses)):
            losses[member] += (errors[i, member] - losses[member]) / evidence
        if rows[i] >= row:
            row, smoothed = rows[i], smoothed + _SMOOTHING * (y[i] - smoothed)
    return evidence, smoothed

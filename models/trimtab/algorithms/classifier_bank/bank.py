"""How the classifier bank learns.

Every label scores the members and reaches the neighbours at once. The costlier work is paced by the number of labels,
not of calls, so it does not matter how labels are grouped: forests and discriminants are refreshed every 50 labels,
and tags and scales are surveyed every 500. Both happen sooner while labels are few.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from trimtab.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.algorithms import banks
from trimtab.algorithms.banks import Singles, Window
from trimtab.algorithms.classifier_bank import neighbours
from trimtab.algorithms.classifier_bank.discriminants import Moments
from trimtab.algorithms.classifier_bank.forest import TREES, Forest, nodes_for
from trimtab.algorithms.classifier_bank.members import CERTAIN, DISCRIMINANTS, FORESTS, MEMBERS, SHARE_GAINS, Model
from trimtab.algorithms.classifier_bank.view import View
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record

_WINDOW = 4000
_CELLS = 4_000_000
_REFRESH_LABELS = 50
_REFRESH_ROWS = 500
_SURVEY_LABELS = 500
_KEPT_PER_ROW = 0.998
_KEPT_PER_LABEL = 0.99
_PRIOR_LABELS = 2.0
_PRIOR_LOSS = 0.5
_LOSS_FLOOR = 2e-6
TURN = 2
LONGEST = 200


@record("classifier_bank.state")
class State:
    model: Model
    features: Window
    """Those of recent labelled rows, less the model's offsets."""
    moments: tuple[Moments, ...]
    losses: Floats
    """Each member's discounted mean Brier score."""
    evidence: float
    """The discounted number of labels behind `losses`."""
    row: int
    """The newest labelled row."""
    seen: int
    """The number of labels learned."""
    surveyed: int
    refreshed: int
    """What `seen` was at the last survey and at the last refresh."""
    refreshed_row: int


class ClassifierBank(Adapter[State, Model]):
    uses_context = True
    every_label = True
    min_rows = 10

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def learn(self, state: State | None, examples: Examples) -> Learned[State]:
        first, order = state is None, examples.inputs.rows.argsort(kind="stable")
        offsets = np.median(banks.features(examples.inputs), axis=0) if state is None else state.model.offsets
        features, y = _features(examples.inputs, offsets)[order], examples.y[order].astype(np.int64)
        rows, unseen = examples.inputs.rows[order], np.isnan(examples.predicted[order])
        members = np.zeros((len(y), len(MEMBERS), examples.classes), np.uint8)
        if examples.members is not None:
            members[:, :, : examples.members.shape[2]] = examples.members[order]

        start = 0
        if state is None:
            start = self.min_rows
            state = self._absorb(_blank(offsets), features[:start], y[:start], rows[:start], None, examples.classes)
        while start < len(y):
            part = slice(start, start + _REFRESH_LABELS)
            if unseen[part].any():
                # These rows came before there was a model. Predicting them now lets history fill the scores.
                part = slice(start, start + min(_REFRESH_LABELS, state.seen // 2))
                rehearsed = state.model.predict(features[part][unseen[part]])[1]
                members[part][unseen[part]] = 0
                members[part][unseen[part], :, : rehearsed.shape[2]] = rehearsed
            state = self._absorb(state, features[part], y[part], rows[part], members[part], examples.classes)
            start = part.stop

        issued = len(y) - np.count_nonzero(unseen)
        loss = 1 - np.count_nonzero(examples.predicted == examples.y) / issued if issued else None
        return Learned(state, banks.note(MEMBERS, state.losses, first=first, learned=len(y), loss=loss))

    def model(self, state: State) -> Model:
        return state.model

    def predict(self, model: Model, inputs: Inputs) -> Forecast:
        return Forecast(*model.predict(_features(inputs, model.offsets)))

    def members(self, model: Model) -> Sequence[tuple[str, float]]:
        return banks.shares(MEMBERS, model.weights)

    def _absorb(
        self, state: State, features: Singles, y: Ints, rows: Ints, members: NDArray[np.uint8] | None, classes: int
    ) -> State:
        model, losses, evidence, seen = state.model, state.losses.copy(), state.evidence, state.seen + len(y)
        if members is not None:
            evidence = _score(losses, evidence, state.row, rows, y, members)
        shares = np.zeros((len(SHARE_GAINS), max(classes, model.shares.shape[1])))
        shares[:, : model.shares.shape[1]] = model.shares
        _follow(shares, SHARE_GAINS, state.seen, state.row, rows, y)
        survey = shares.shape != model.shares.shape or seen - state.surveyed >= min(state.surveyed // 4, _SURVEY_LABELS)
        model = replace(
            model,
            known=model.known if survey else model.known.extended(model.view.standardised(features, model.view.tags)),
            labels=model.labels.extended(y),
            shares=shares,
            weights=banks.weigh(losses + _LOSS_FLOOR),
            doubt=1 / (1 + min(seen, _WINDOW)),
        )
        row = max(state.row, rows.item(-1))
        window = state.features.extended(features)
        state = replace(state, model=model, features=window, losses=losses, evidence=evidence, row=row, seen=seen)
        if survey:
            return self._refreshed(_surveyed(state), window.capacity)
        pending = seen - state.refreshed
        if pending >= min(seen // 20, _REFRESH_LABELS) or row - state.refreshed_row >= _REFRESH_ROWS:
            return self._refreshed(state, pending)
        return state

    def _refreshed(self, state: State, new: int) -> State:
        """Bring the forests up to date, and refit the discriminants after adding the `new` newest rows to them."""
        model, view, classes = state.model, state.model.view, state.model.shares.shape[1]
        features, y = state.features.newest(), model.labels.newest()
        moments = tuple(
            moments.updated(view.standardised(features[-new:], view.columns(*inputs)), y[-new:])
            for moments, inputs in zip(state.moments, DISCRIMINANTS, strict=True)
        )
        forests, pending = [], state.seen - state.refreshed
        for number, (window, blocks) in enumerate(FORESTS):
            rows = min(window, len(y))
            nodes, forest = nodes_for(rows, classes), model.forests[number] if model.forests else None
            if forest is None or forest.counts.shape[1::2] != (nodes, classes):
                forest, due = Forest.bare(nodes, classes, forest.grown if forest else 0), TREES
            else:
                pace = min(
                    max(window // (TURN * TREES), _REFRESH_LABELS), LONGEST, max(state.seen // (TURN * TREES), 1)
                )
                forest = forest.counted(features[-pending:], y[-pending:])
                due = min(state.seen // pace - state.refreshed // pace, TREES)
            if due:
                seed = self.seed * len(FORESTS) + number
                forest = forest.regrown(due, features[-rows:], y[-rows:], view.columns(blocks), seed)
            forests.append(forest)
        model = replace(
            model, forests=tuple(forests), discriminants=tuple(item.fit(item.sums.shape[2]) for item in moments)
        )
        return replace(state, model=model, moments=moments, refreshed=state.seen, refreshed_row=state.row)


def _features(inputs: Inputs, offsets: Floats) -> Singles:
    return (banks.features(inputs) - offsets).astype(np.float32)


def _blank(offsets: Floats) -> State:
    window, nothing = Window(min(_WINDOW, _CELLS // len(offsets))), np.empty(0, np.float32)
    view = View(np.empty(0, np.int64), nothing, nothing)
    model = Model(offsets, view, (), (), window, window, np.empty((len(SHARE_GAINS), 0)), np.empty(0), 1.0)
    return State(model, window, (), np.full(len(MEMBERS), _PRIOR_LOSS), _PRIOR_LABELS, -1, 0, 0, 0, -1)


def _surveyed(state: State) -> State:
    """Choose tags and scales afresh, and empty the moments, which were in the old ones."""
    features, classes = state.features.newest(), state.model.shares.shape[1]
    view = View.of(features, state.model.labels.newest())
    reach = min(neighbours.WINDOWS.item(-1), state.features.capacity)
    known = Window(reach).extended(view.standardised(features[-reach:], view.tags))
    moments = tuple(Moments.empty(len(view.columns(*inputs)), classes) for inputs in DISCRIMINANTS)
    return replace(state, model=replace(state.model, view=view, known=known), moments=moments, surveyed=state.seen)


@compiled
def _score(losses: Floats, evidence: float, row: int, rows: Ints, y: Ints, members: NDArray[np.uint8]) -> float:
    """Update the losses in place, and return the new evidence."""
    for i in range(len(y)):
        evidence = max(_KEPT_PER_ROW ** float(max(rows[i] - row, 1)), _KEPT_PER_LABEL) * evidence + 1
        row = max(row, rows[i])
        for member in range(len(losses)):
            brier = 1 - 2 * (members[i, member, y[i]] / CERTAIN)
            for k in range(members.shape[2]):
                brier += (members[i, member, k] / CERTAIN) ** 2
            losses[member] += (brier - losses[member]) / evidence
    return evidence


@compiled
def _follow(shares: Floats, gains: Floats, seen: int, row: int, rows: Ints, y: Ints) -> None:
    """Update the running class shares in place. The first is the newest row's label, which an older one leaves."""
    for i in range(len(y)):
        for memory in range(0 if rows[i] >= row else 1, len(gains)):
            gain = max(gains[memory], 1 / (seen + i + 1))
            for k in range(shares.shape[1]):
                shares[memory, k] += gain * ((k == y[i]) - shares[memory, k])

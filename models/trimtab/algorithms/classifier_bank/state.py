"""The classifier bank's state, and what labels do to it.

Every label scores the members and reaches the neighbours at once. The costlier work is paced by the number of labels,
not of calls, so it hardly matters how labels are grouped: forests and discriminants are refreshed every 50 labels,
and tags and scales are surveyed every 500. Both happen sooner while labels are few.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from trimtab.algorithms.banks import Singles
from trimtab.algorithms.classifier_bank import neighbours
from trimtab.algorithms.classifier_bank.discriminants import Moments
from trimtab.algorithms.classifier_bank.forest import TREES, Forest, nodes_for
from trimtab.algorithms.classifier_bank.members import DISCRIMINANTS, FORESTS, MEMBERS, SHARE_GAINS, Model
from trimtab.algorithms.classifier_bank.memory import Memory
from trimtab.algorithms.classifier_bank.scores import Scores
from trimtab.algorithms.classifier_bank.view import View
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record
from trimtab.window import Window

REFRESH_LABELS = 50
_REFRESH_ROWS = 500
_SURVEY_LABELS = 500
_DORMANT_LABELS = 200


@record("classifier_bank.state")
class State:
    model: Model
    memory: Memory
    scores: Scores
    moments: tuple[Moments, ...] = ()
    row: int = -1
    """The newest labelled row."""
    surveyed: int = 0
    refreshed: int = 0
    """The number of labels at the last survey and at the last refresh."""
    refreshed_row: int = -1

    @classmethod
    def blank(cls, offsets: Floats) -> "State":
        memory, scores, nothing = Memory.empty(len(offsets)), Scores.start(len(MEMBERS)), np.empty(0, np.float32)
        view, shares = View(np.empty(0, np.int64), nothing, nothing), np.empty((len(SHARE_GAINS), 0))
        model = Model(offsets, view, (), (), memory.features, memory.labels, shares, scores.weights(), 1.0)
        return cls(model, memory, scores)


def absorbed(
    state: State, features: Singles, y: Ints, rows: Ints, votes: NDArray[np.uint8] | None, classes: int, seed: int
) -> State:
    """Learn labels in row order. `votes` are what the members had said, if there were any members yet."""
    model, memory = state.model, state.memory.extended(features, y)
    scores = state.scores if votes is None else state.scores.updated(votes, y, rows, state.row)
    shares = np.zeros((len(SHARE_GAINS), classes))
    shares[:, : model.shares.shape[1]] = model.shares
    _follow(shares, SHARE_GAINS, state.memory.seen, state.row, rows, y)
    interval = min(state.surveyed // 4, _SURVEY_LABELS, memory.labels.capacity // 2)
    survey = shares.shape != model.shares.shape or memory.seen - state.surveyed >= interval
    model = replace(
        model,
        known=model.known if survey else model.known.extended(model.view.standardised(features, model.view.tags)),
        labels=memory.labels,
        shares=shares,
        weights=scores.weights(),
        doubt=1 / (1 + min(memory.seen, memory.labels.capacity)),
    )
    state = replace(state, model=model, memory=memory, scores=scores, row=max(state.row, rows.item(-1)))
    if survey:
        return _examined(_refreshed(_surveyed(state), seed))
    overdue = state.row - state.refreshed_row >= _REFRESH_ROWS
    if overdue or memory.seen - state.refreshed >= min(memory.seen // TREES, REFRESH_LABELS):
        return _refreshed(state, seed)
    return state


def _surveyed(state: State) -> State:
    """Choose tags and scales afresh, and empty the moments, which were in the old ones."""
    memory, classes = state.memory.restocked(), state.model.shares.shape[1]
    features, y = memory.rows()
    view, reach = View.of(features, y), min(neighbours.WINDOWS.item(-1), memory.labels.capacity)
    known = Window(reach).extended(view.standardised(features[-reach:], view.tags))
    moments = tuple(Moments.empty(len(view.columns(*inputs)), classes) for inputs in DISCRIMINANTS)
    model = replace(state.model, view=view, known=known)
    return replace(state, model=model, memory=memory, moments=moments, surveyed=memory.seen)


def _examined(state: State) -> State:
    """Find out which members still know the classes that have not come lately. No fresh label can show that."""
    scores = state.scores
    for label, features in state.memory.dormant(_DORMANT_LABELS):
        scores = scores.examined(label, state.model.predict(features)[1])
    return replace(state, scores=scores, model=replace(state.model, weights=scores.weights()))


def _refreshed(state: State, seed: int) -> State:
    model, view, seen = state.model, state.model.view, state.memory.seen
    newest, pending, classes = cache(state.memory.rows), seen - state.refreshed, model.shares.shape[1]
    features, y = newest(None if state.surveyed == seen else pending)
    moments = tuple(
        moments.updated(view.standardised(features, view.columns(*inputs)), y)
        for moments, inputs in zip(state.moments, DISCRIMINANTS, strict=True)
    )
    forests = []
    for number, (window, blocks) in enumerate(FORESTS):
        # The longest forests also see the reserve of rare classes.
        rows = None if window == FORESTS[-1][0] else min(window, seen)
        nodes, forest = nodes_for(rows or len(state.memory), classes), model.forests[number] if model.forests else None
        if forest is None or forest.counts.shape[1::2] != (nodes, classes):
            forest, due = Forest.bare(nodes, classes, forest.grown if forest else 0), TREES
        else:
            # A forest is renewed about once while its window turns over.
            pace = max(min(max(window // TREES, REFRESH_LABELS), seen // TREES), 1)
            due = min(seen // pace - state.refreshed // pace, TREES)
            forest = forest.counted(features[-pending:], y[-pending:])
        if due:
            forest = forest.regrown(due, *newest(rows), view.columns(blocks), seed * len(FORESTS) + number)
        forests.append(forest)
    model = replace(model, forests=tuple(forests), discriminants=tuple(item.fit() for item in moments))
    return replace(state, model=model, moments=moments, refreshed=seen, refreshed_row=state.row)


@compiled
def _follow(shares: Floats, gains: Floats, seen: int, row: int, rows: Ints, y: Ints) -> None:
    """Update the running class shares in place. The first is the newest row's label, which an older one leaves."""
    for i in range(len(y)):
        for memory in range(0 if rows[i] >= row else 1, len(gains)):
            gain = max(gains[memory], 1 / (seen + i + 1))
            for k in range(shares.shape[1]):
                shares[memory, k] += gain * ((k == y[i]) - shares[memory, k])

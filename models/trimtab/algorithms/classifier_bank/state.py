"""The classifier bank's state, and what labels do to it.

Every label scores the members and reaches the neighbours at once. The costlier work is paced by the number of labels,
not of calls, so it hardly matters how labels are grouped: forests and discriminants are refreshed every 50 labels,
and tags and scales are surveyed every 500. Both happen sooner while labels are few.
"""

import numpy as np
from numpy.typing import NDArray

from trimtab.algorithms.classifier_bank import layout
from trimtab.algorithms.classifier_bank.discriminants import MEMORIES, Moments
from trimtab.algorithms.classifier_bank.forest import Forest, nodes_for
from trimtab.algorithms.classifier_bank.members import SHARE_GAINS, ClassifierModel
from trimtab.algorithms.classifier_bank.memory import Memory
from trimtab.algorithms.classifier_bank.scores import Scores
from trimtab.algorithms.classifier_bank.timing import Timing
from trimtab.algorithms.classifier_bank.view import View
from trimtab.base.arrays import Floats, Ints, Singles, compiled
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.base.window import Window
from trimtab.delays.finder import DelayFinder

REFRESH_LABELS = 50
_REFRESH_ROWS = 500
_SURVEY_LABELS = 500
_DORMANT_LABELS = 200
_YOUNG_SHARE = 10
"""While labels are few, work is due whenever they have grown by one part in this many."""
_DENSE_SPACING = 3
_DENSE_PACE = 3
"""While nearly every row has a label, tags and scales are surveyed this many times less often."""
_IDLE_WEIGHT = 0.03
_IDLE_PACE = 4
"""Forests and discriminants that carry almost no weight are renewed this many times less often."""


@record("classifier_bank.state")
class ClassifierState:
    model: ClassifierModel
    memory: Memory
    scores: Scores
    finder: DelayFinder
    moments: tuple[Moments, ...] = ()
    row: int = -1
    """The newest labelled row."""
    surveyed: int = 0
    refreshed: int = 0
    """The number of labels at the last survey and at the last refresh."""
    refreshed_row: int = -1

    @classmethod
    def blank(cls, offsets: Floats, finder: DelayFinder) -> "ClassifierState":
        memory, nothing = Memory.empty(len(offsets)), np.empty(0, np.float32)
        view, shares = View(np.empty(0, np.int64), nothing, nothing), np.empty((len(SHARE_GAINS), 0))
        model = ClassifierModel(
            offsets, view, (), (), memory.features, memory.labels, shares, np.empty(0), 1.0, Timing.of(finder)
        )
        return cls(model, memory, Scores.start(len(layout.MEMBERS)), finder)


def absorbed(
    state: ClassifierState,
    features: Singles,
    y: Ints,
    rows: Ints,
    votes: NDArray[np.uint8] | None,
    classes: int,
    seed: int,
) -> ClassifierState:
    """Learn labels in row order. `votes` are what the members had said, if there were any members yet."""
    model, memory = state.model, state.memory.extended(features, y, rows)
    scores = state.scores if votes is None else state.scores.updated(votes, y, rows, state.row)
    shares = np.zeros((len(SHARE_GAINS), classes))
    shares[:, : model.shares.shape[1]] = model.shares
    _follow(shares, SHARE_GAINS, state.memory.seen, state.row, rows, y)
    state = replace(state, memory=memory, scores=scores, row=max(state.row, rows.item(-1)))
    interval = min(min(state.surveyed // 4, _SURVEY_LABELS) * _slowing(state), memory.labels.capacity // 2)
    survey = shares.shape != model.shares.shape or memory.seen - state.surveyed >= interval
    model = replace(
        model,
        known=model.known if survey else model.known.extended(model.points(features)),
        labels=memory.labels,
        shares=shares,
        weights=scores.weights(),
        doubt=1 / (1 + min(memory.seen, memory.labels.capacity)),
    )
    state = replace(state, model=model)
    if survey:
        return _examined(_refreshed(_surveyed(state), seed))
    overdue = state.row - state.refreshed_row >= _REFRESH_ROWS
    if overdue or memory.seen - state.refreshed >= min(memory.seen // _YOUNG_SHARE, REFRESH_LABELS):
        return _refreshed(state, seed)
    return state


def retimed(state: ClassifierState, finder: DelayFinder, seed: int) -> ClassifierState:
    """Go on with the finder's response. If it is a new one, learn again from the rows as it shows them.

    Rows that the finder has not kept stay as they were. They are near enough after a small change, and age out.
    """
    before = state.model.timing
    timing = before.following(finder)
    if timing is before:
        return replace(state, finder=finder)
    state = replace(state, model=replace(state.model, timing=timing), finder=finder)
    if timing.response.key == before.response.key:
        return state
    rows, readings = timing.recalled(finder)
    memory = state.memory.revised(rows, (readings - state.model.offsets[: readings.shape[1]]).astype(np.float32))
    # A refinement moves the readings little, so the trees can be replaced at their usual pace.
    far = abs(timing.response.centre - before.response.centre) > max(timing.response.width, before.response.width)
    model = replace(state.model, forests=() if far else state.model.forests)
    return _refreshed(_surveyed(replace(state, memory=memory, model=model)), seed)


def _surveyed(state: ClassifierState) -> ClassifierState:
    """Choose tags and scales afresh, and empty the moments, which were in the old ones."""
    memory, classes = state.memory.restocked(), state.model.shares.shape[1]
    features, y = memory.rows()
    view, reach = View.of(features, y, layout.BLOCKS), min(layout.NEIGHBOUR_WINDOWS.item(-1), memory.labels.capacity)
    known = Window(reach).extended(view.standardised(features[-reach:], view.tags[: layout.NEIGHBOUR_TAGS]))
    moments = tuple(Moments.empty(len(view.columns(*inputs)), classes) for inputs in layout.DISCRIMINANTS)
    model = replace(state.model, view=view, known=known)
    return replace(state, model=model, memory=memory, moments=moments, surveyed=memory.seen)


def _examined(state: ClassifierState) -> ClassifierState:
    """Find out which members still know the classes that have not come lately. No fresh label can show that."""
    scores = state.scores
    for label, features in state.memory.dormant(_DORMANT_LABELS):
        scores = scores.examined(label, state.model.predict(features)[1])
    return replace(state, scores=scores, model=replace(state.model, weights=scores.weights()))


def _refreshed(state: ClassifierState, seed: int) -> ClassifierState:
    model, view, seen = state.model, state.model.view, state.memory.seen
    pending, surveyed = seen - state.refreshed, state.surveyed == seen
    features, y = state.memory.rows(None if surveyed else pending)
    forests = tuple(_renewed(state, number, features, y, seed) for number in range(len(layout.FORESTS)))
    moments, fits = [], []
    weights = model.weights[2 * len(forests) :]
    for number, (old, inputs) in enumerate(zip(state.moments, layout.DISCRIMINANTS, strict=True)):
        moments.append(old.updated(view.standardised(features, view.columns(*inputs)), y))
        idle = weights[number * len(MEMORIES) :][: len(MEMORIES)].sum() < _IDLE_WEIGHT
        due = surveyed or not idle or _times_due(state, min(REFRESH_LABELS * _IDLE_PACE, seen // _YOUNG_SHARE))
        fits.append(moments[-1].fit() if due else model.discriminants[number])
    model = replace(model, forests=forests, discriminants=tuple(fits))
    return replace(state, model=model, moments=tuple(moments), refreshed=seen, refreshed_row=state.row)


def _renewed(state: ClassifierState, number: int, features: Singles, y: Ints, seed: int) -> Forest:
    """A forest with the labels since the last refresh counted, and the trees that are due grown again."""
    model, seen = state.model, state.memory.seen
    (window, blocks), trees, classes = layout.FORESTS[number], layout.GROWTH.trees, model.shares.shape[1]
    # The longest forests also see the reserve of rare classes.
    rows = None if window == layout.FORESTS[-1][0] else min(window, seen)
    nodes, forest = nodes_for(rows or len(state.memory), classes), model.forests[number] if model.forests else None
    if forest is None or forest.counts.shape[1::2] != (nodes, classes):
        forest, due = Forest.bare(trees, nodes, classes, forest.grown if forest else 0), trees
    else:
        pace = min(max(window // trees, REFRESH_LABELS), seen // trees)
        if model.weights[2 * number : 2 * number + 2].sum() < _IDLE_WEIGHT:
            pace *= _IDLE_PACE
        due = min(_times_due(state, pace), trees)
        if pending := seen - state.refreshed:
            forest = forest.counted(features[-pending:], y[-pending:])
    if not due:
        return forest
    seed = seed * len(layout.FORESTS) + number
    return forest.regrown(due, *state.memory.rows(rows), model.view.columns(blocks), seed, layout.GROWTH)


def _slowing(state: ClassifierState) -> int:
    dense = state.row - state.refreshed_row <= _DENSE_SPACING * (state.memory.seen - state.refreshed)
    return _DENSE_PACE if dense else 1


def _times_due(state: ClassifierState, pace: int) -> int:
    """How often work that is done every `pace` labels has fallen due since the last refresh."""
    return state.memory.seen // max(pace, 1) - state.refreshed // max(pace, 1)


@compiled
def _follow(shares: Floats, gains: Floats, seen: int, row: int, rows: Ints, y: Ints) -> None:
    """Update the running class shares in place. The first is the newest row's label, which an older one leaves."""
    for i in range(len(y)):
        for memory in range(0 if rows[i] >= row else 1, len(gains)):
            gain = max(gains[memory], 1 / (seen + i + 1))
            for k in range(shares.shape[1]):
                shares[memory, k] += gain * ((k == y[i]) - shares[memory, k])

"""What the label of a troubled row shows: a faulty sensor, or a real move of the plant.

The model is asked twice, with the tag as it came and as the other tags imply. The lab sides with one answer, and the
evidence adds up until it settles the matter. The label is then learned with the reading that it has borne out.
"""

from typing import NamedTuple

import numpy as np

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Bools, Floats
from trimtab.base.evolving import replace
from trimtab.base.rows import TagState
from trimtab.base.snapshot import record
from trimtab.base.trace import Trace, take_inputs
from trimtab.inputs.knowledge import InputKnowledge, Rulings
from trimtab.inputs.mending.mender import Mended
from trimtab.inputs.mending.reporting import HARMLESS, OUTSIDE
from trimtab.inputs.model import SPREAD
from trimtab.inputs.sensitivity import Prober

STATE, CHANGE, AGE = range(3)
"""Of `Trace.troubles`, for each tag: its state, the alternative less what was used, and the age of the trouble."""

_MOST_SAY, _UNCOUNTED_SAY = 2.0, 0.25
"""In yardsticks, for one label; and the share of that for one close to another."""
_FAULTY, _SUREST = -2.0, -5.0
_REAL: dict[int, float] = {TagState.STUCK: 4.0, TagState.IMPLAUSIBLE: 2.0}
_USUALLY_REAL = 1.0
_PATIENCE: dict[int, int] = {OUTSIDE: 2, TagState.IMPLAUSIBLE: 8, TagState.SUSPECT: 3, TagState.SHIFTED: 5, HARMLESS: 5}
"""After so many counted labels with nothing against a reading, it is accepted. A stuck one never is."""
_NEW_LEVEL_LABELS = 40
"""A tag that has gone on moving at a wild level for so many labels has a new range, whatever the lab says."""
_LINEAR_SPREADS = 2.0
_MOST_TAGS = 5


@record("inputs.inquiry")
class Inquiry:
    """The lab's evidence on each tag's present trouble."""

    onsets: Floats
    evidence: Floats
    """For the readings, in yardsticks."""
    labels: Floats

    @classmethod
    def start(cls, tags: int) -> "Inquiry":
        return cls(onsets=np.full(tags, -np.inf), evidence=np.zeros(tags), labels=np.zeros(tags))


class Accepted(NamedTuple):
    """A row that the lab has shown to be real."""

    x: Floats
    runs: Floats


class Hearing(NamedTuple):
    inquiry: Inquiry
    rulings: Rulings
    accepted: list[Accepted]
    inputs: Inputs
    """To learn from."""
    changed: Bools
    """Where those are not what was predicted from."""


def troubles_of(mended: Mended) -> Floats | None:
    if not mended.troubled:
        return None
    return np.stack([mended.states, mended.alternative - mended.used, mended.ages], axis=1)


def not_rezeroed(trace: Trace) -> Floats:
    """The rows with only their dead tags replaced."""
    if trace.troubles is None:
        return trace.inputs.x
    return np.asarray(trace.inputs.x + trace.troubles[:, CHANGE] * (trace.troubles[:, STATE] == TagState.SHIFTED))


def hear(
    inquiry: Inquiry, known: InputKnowledge, inputs: Inputs, troubles: Floats, y: Floats, counted: Bools, prober: Prober
) -> Hearing:
    onsets, evidence, labels = inquiry.onsets.copy(), inquiry.evidence.copy(), inquiry.labels.copy()
    confirmed, cleared = known.rulings.confirmed.copy(), known.rulings.cleared.copy()
    accepted, changes, news = list[Accepted](), np.zeros_like(inputs.x), 0
    says = _says(known, inputs, troubles, y, prober)
    for at, tag in np.argwhere((troubles[:, CHANGE] != 0) | (troubles[:, STATE] == OUTSIDE)).tolist():
        (state, change, age), row = troubles[at, :, tag].tolist(), inputs.rows.item(at)
        as_read = state >= TagState.SUSPECT
        onset = row - age + 1
        if state != OUTSIDE and onset > onsets[tag]:
            onsets[tag], evidence[tag], labels[tag] = onset, 0.0, 0.0
        elif state == OUTSIDE:
            evidence[tag] = 0.0
        if cleared[tag] < onset:
            evidence[tag] = max(evidence[tag] + says[at, tag] * (1 if counted[at] else _UNCOUNTED_SAY), _SUREST)
            labels[tag] += counted[at]
            outlasted = labels[tag] >= _PATIENCE.get(int(state), np.inf) and evidence[tag] > _FAULTY / 3
            outlasted &= confirmed[tag] < onset
            outlasted |= state == TagState.IMPLAUSIBLE and labels[tag] >= _NEW_LEVEL_LABELS
            if evidence[tag] >= _REAL.get(int(state), _USUALLY_REAL) or outlasted:
                cleared[tag], evidence[tag], labels[tag], news = row, 0.0, 0.0, news + 1
                x, runs = inputs.x[at].copy(), np.zeros(inputs.x.shape[1])
                x[tag], runs[tag] = x[tag] + change * (not as_read), age * (state == TagState.STUCK)
                accepted.append(Accepted(x=x, runs=runs))
            elif evidence[tag] <= _FAULTY and confirmed[tag] < onset and state != OUTSIDE:
                confirmed[tag], news = row, news + 1
        is_against = cleared[tag] < onset and (confirmed[tag] >= onset or evidence[tag] <= _FAULTY / 3)
        if is_against if as_read else cleared[tag] >= onset:
            changes[at, tag] = change
    rulings = Rulings(confirmed=confirmed, cleared=cleared, count=known.rulings.count + 1) if news else known.rulings
    changed = np.asarray(changes.any(axis=1))
    inputs = _moved(inputs, changes, troubles[:, AGE]) if changed.any() else inputs
    return Hearing(Inquiry(onsets=onsets, evidence=evidence, labels=labels), rulings, accepted, inputs, changed)


def _says(known: InputKnowledge, inputs: Inputs, troubles: Floats, y: Floats, prober: Prober) -> Floats:
    """(labels, tags): by how many yardsticks each label is nearer to the reading's answer than to the mended one's."""
    assert known.sensitivity is not None
    says, spread = np.zeros(inputs.x.shape), known.model.table[SPREAD]
    stakes = np.abs(troubles[:, CHANGE]) * known.sensitivity.gains / known.yardstick
    least = np.sort(stakes, axis=1)[:, -min(_MOST_TAGS, stakes.shape[1]), None]
    rows, tags = np.nonzero((stakes >= least) & (stakes > 0.1))
    if not len(rows):
        return says
    states, change, pairs = troubles[rows, STATE, tags], troubles[rows, CHANGE, tags], np.arange(len(rows))
    # A model may ignore a wild reading, so it is asked about a step in that direction, and its answer is drawn out.
    dead = (states <= TagState.IMPLAUSIBLE) & prober.regression
    stretch = np.where(dead, np.maximum(np.abs(change) / (_LINEAR_SPREADS * spread[tags] + 1e-300), 1.0), 1.0)
    used, changes = take_inputs(inputs, rows), np.zeros((len(rows), len(spread)))
    changes[pairs, tags] = change / stretch
    first, second = prober.ask(used), prober.ask(_moved(used, changes, troubles[rows, AGE]))
    if prober.regression:
        losses = np.abs(y[rows] - np.array([first, first + stretch * (second - first)]))
    else:
        met = np.minimum(y[rows], first.shape[1]).astype(np.int64)
        losses = np.array([1 - np.pad(chances, [(0, 0), (0, 1)])[pairs, met] for chances in (first, second)])
    losses = np.nan_to_num(losses / known.yardstick)
    # A result that is far from both answers, as a mistyped one is, says nothing.
    telling = losses.min(axis=0) <= np.maximum(2, losses.max(axis=0) / 2)
    lead = np.clip(losses[0] - losses[1], -_MOST_SAY, _MOST_SAY) * telling
    # That a stuck reading beats a poor estimate is luck, unless it is right.
    lead = np.where((states == TagState.STUCK) & (losses[1] > 1), np.minimum(lead, -0.5), lead)
    says[rows, tags] = np.where(states >= TagState.SUSPECT, -lead, lead)
    return says


def _moved(inputs: Inputs, changes: Floats, ages: Floats) -> Inputs:
    """With `changes` added to the readings, as far back as their `ages`."""
    if inputs.edges is None:
        return replace(inputs, x=inputs.x + changes)
    starts, ends = inputs.edges[:, 1:-1, None], inputs.edges[:, 2:, None]
    shares = np.clip((ages[:, None, :] - starts) / np.maximum(ends - starts, 1), 0, 1)
    context = inputs.context + (shares * changes[:, None, :]).reshape(len(changes), -1)
    return replace(inputs, x=inputs.x + changes, context=context)

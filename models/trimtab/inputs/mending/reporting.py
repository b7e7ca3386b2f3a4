"""From what is believed of a row to what the model is given, and what that may cost its prediction."""

import math
from typing import NamedTuple

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.rows import Statuses, TagState
from trimtab.inputs.mending.inference import Conditional, Fitted, left_after
from trimtab.inputs.mending.memory import (
    DEAD_ROWS,
    EARLIER_RUN,
    EXPLAINS,
    FADE,
    FADE_ROWS,
    FADING_ROWS,
    FAULT_ROWS,
    LOSS,
    OFFSET,
    ONSET,
    READING,
    RIVAL,
    RUN,
    SHIFT,
    SILENT,
    SINCE_FAULT,
    STATE,
    STEP,
)
from trimtab.inputs.mending.signals import ALL_TESTS, GAP, GOOD, IMPLAUSIBLE, STUCK
from trimtab.inputs.model import HIGH, LIMITS, LOW, MARGIN, OF_RESIDUAL, SCATTER, SLOW, SPREAD

SHIFTED, RETURNING, SUSPECT = int(TagState.SHIFTED), int(TagState.RETURNING), int(TagState.SUSPECT)
HARMLESS, OUTSIDE, RECOVERING = range(SUSPECT + 1, SUSPECT + 4)
"""States that are not issued: a shift too small to act on; a reading beyond its range that the other tags bear out; a
sound reading whose past fault is still in the model's lags."""
USED, ALTERNATIVE, LOSSES, DISPUTES, RUNS, AGES = range(6)
"""The arrays of `Mended`."""

_HARMLESS = 0.5
"""In yardsticks."""
_GLARING = 2.5
"""Times the limit of the moving mean, and at least a spread."""
_LEAST_GAIN = 0.02
"""In yardsticks for a spread. Gains are measured now and then, so a reading very far out is doubted even without."""
_FAINT = 0.1


class Stakes(NamedTuple):
    """What the pass needs of `Sensitivity` and `Rulings`."""

    gains: Floats
    yardstick: float
    lags: Floats
    tails: Floats
    confirmed: Floats
    """For each tag, the row at which the lab last confirmed a fault."""
    lab_due: int
    lenient: Floats
    """The limits of the three tests up to that row."""
    loosest: Floats
    """The most scatter with which a tag is re-zeroed on the other tags' word alone: after a step, and in a drift."""


@compiled
def report(
    memory: Floats,
    model: Fitted,
    stakes: Stakes,
    states: Ints,
    given: Conditional,
    row: int,
    tests: int,
    values: Floats,
    errors: Floats,
    found: Statuses,
    cells: Floats,
) -> None:
    table, leaps = model.table, 0
    for tag in range(len(states)):
        leaps += states[tag] == IMPLAUSIBLE
    for tag in range(len(states)):
        state, used, reading = states[tag], values[tag], memory[READING, tag]
        spread, gain = table[SPREAD, tag], stakes.gains[tag]
        other, loss, dispute, run, age = used, 0.0, 0.0, max(memory[RUN, tag], memory[EARLIER_RUN, tag]), 0.0
        if state != GOOD:
            loss, age, memory[FADE_ROWS, tag] = gain * spread * errors[tag], memory[DEAD_ROWS, tag], 0
            other, run = reading if state >= STUCK else used, -memory[SILENT, tag] if state == GAP else 0.0
            # Tags that leap together may be the plant tripping.
            dispute = gain * abs(other - used) if state == IMPLAUSIBLE and leaps > 1 else 0.0
        elif memory[SHIFT, tag]:
            run, age = 0.0, row - memory[ONSET, tag] + 1
            dispute = max(gain, memory[RIVAL, tag]) * abs(memory[OFFSET, tag])
            matters, confirmed = dispute > _HARMLESS * stakes.yardstick, stakes.confirmed[tag] >= memory[ONSET, tag]
            plain = _is_plain(memory, table, stakes, tag, matters, row > stakes.lab_due)
            if confirmed or plain or memory[STATE, tag] == SHIFTED:
                kept = left_after(model.persistence, OF_RESIDUAL, tag, 1.0) if memory[SHIFT, tag] == STEP else 0.0
                scatter = table[SCATTER, tag] * math.sqrt(model.precision[tag, tag] / given.diagonal[tag])
                state, other, loss = SHIFTED, reading, gain * spread * scatter * math.sqrt(1 - kept**2)
                dispute = 0.0 if confirmed else dispute
            else:
                state, used = SUSPECT if matters else HARMLESS, reading
        elif memory[FADE_ROWS, tag] > 0 and GAP <= memory[STATE, tag] <= RETURNING:
            added = memory[FADE, tag] * memory[FADE_ROWS, tag] / (FADING_ROWS + 1)
            state, used, loss, run = RETURNING, used + added, gain * abs(added) / 2, 0.0
            other = used
            memory[FADE_ROWS, tag] -= 1
        else:
            memory[FADE_ROWS, tag], beyond = 0, max(used - table[HIGH, tag], table[LOW, tag] - used)
            if beyond > table[MARGIN, tag] and spread and tests == ALL_TESTS:
                state, dispute = OUTSIDE, max(gain, _LEAST_GAIN * stakes.yardstick / spread) * beyond / 2
        if GAP < state <= SHIFTED or state == SUSPECT:
            memory[FAULT_ROWS, tag] = 1 if memory[SINCE_FAULT, tag] else memory[FAULT_ROWS, tag] + 1
            memory[LOSS, tag], memory[SINCE_FAULT, tag] = dispute / 2 if state == SUSPECT else loss, 0
        elif memory[FAULT_ROWS, tag]:
            memory[SINCE_FAULT, tag] += 1
            older = _tail(stakes, tag, memory[SINCE_FAULT, tag])
            share = abs(older - _tail(stakes, tag, memory[SINCE_FAULT, tag] + memory[FAULT_ROWS, tag]))
            if older < _FAINT:
                memory[FAULT_ROWS, tag] = 0
            elif state in (GOOD, RETURNING):
                state, loss = state or RECOVERING, max(loss, min(share, 1.0) * memory[LOSS, tag])
        found[tag], memory[STATE, tag] = state, state
        cells[USED, tag], cells[ALTERNATIVE, tag], cells[LOSSES, tag] = used, other, loss
        cells[DISPUTES, tag], cells[RUNS, tag], cells[AGES, tag] = dispute, run, age


@compiled
def _is_plain(memory: Floats, table: Floats, stakes: Stakes, tag: int, matters: bool, lab_away: bool) -> bool:
    """Whether a shift is re-zeroed before the lab has spoken. If that is soon, only a clear step is."""
    offset, scatter = abs(memory[OFFSET, tag]) / table[SPREAD, tag], table[SCATTER, tag]
    is_step, explains = memory[SHIFT, tag] == STEP, memory[EXPLAINS, tag] > 0 and matters
    if not lab_away:
        return bool(is_step and explains and scatter <= stakes.loosest[1])
    glaring = offset > max(_GLARING * table[LIMITS + SLOW, tag], 1.0) and scatter <= stakes.loosest[0]
    return bool(glaring or (explains and scatter <= stakes.loosest[int(not is_step)]))


@compiled
def _tail(stakes: Stakes, tag: int, lag: float) -> float:
    lags, shares = stakes.lags, stakes.tails[tag]
    for band in range(1, len(lags)):
        if lag <= lags[band]:
            part = (lags[band] - lag) / (lags[band] - lags[band - 1])
            return float(shares[band] + part * (shares[band - 1] - shares[band]))
    return 0.0

"""The pass itself. Rows are taken one by one, so how they are cut into requests changes nothing.

Each tag has a value that it is believed to stand at: its reading, less any offset, or an estimate if it is dead. The
believed row is what the next tests look at, so one fault neither hides nor mimics another.
"""

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.rows import Statuses
from trimtab.inputs.fitting import SHORT_GAP
from trimtab.inputs.mending.estimates import believe, follow_the_dead, given_the_living, likely_errors
from trimtab.inputs.mending.inference import Conditional, Fitted, left_after
from trimtab.inputs.mending.memory import (
    ANCHOR,
    DEAD_ROWS,
    EARLIER_ANCHOR,
    FADE,
    FADE_ROWS,
    FADING_ROWS,
    MEAN_PULL,
    MEAN_VALUE,
    PULL,
    RUN,
    SHIFT,
    STATE,
    VALUE,
)
from trimtab.inputs.mending.offsets import find_shifts, follow_shifts
from trimtab.inputs.mending.reporting import Stakes, report
from trimtab.inputs.mending.signals import ALL_TESTS, GOOD, classify, is_dead
from trimtab.inputs.model import LIMITS, OF_RESIDUAL, SPREAD


@compiled
def track(
    readings: Floats,
    context: Ints,
    memory: Floats,
    model: Fitted,
    stakes: Stakes,
    longest: Floats,
    found: Statuses,
    cells: Floats,
) -> None:
    """Fill `found` and `cells` with the arrays of `Mended`, and bring `memory` up to date.

    `context` has each row's number, its tests, and whether it follows the row before without a gap.
    """
    width, modelled = readings.shape[1], len(model.precision) > 0
    states, work = np.empty(width, np.int64), np.zeros((7, width))
    values, z, pull, errors, gains, spare = work[0], work[1], work[2], work[3], work[4], work[5:]
    for tag in range(width):
        gains[tag] = stakes.gains[tag] * model.table[SPREAD, tag]
    given = given_the_living(memory, model.precision)
    for at in range(len(readings)):
        row, tests, follows = context[0, at], context[1, at], context[2, at] > 0
        sound = classify(readings[at], memory, model.table, longest, tests, states)
        dead = returning = shifted = had_support = False
        for tag in range(width):
            dead |= states[tag] != GOOD
            returning |= states[tag] == GOOD and is_dead(memory[STATE, tag])
            shifted |= memory[SHIFT, tag] > 0
            had_support |= modelled and model.table[SPREAD, tag] > 0 and not is_dead(memory[STATE, tag])
        if dead or returning:
            given = follow_the_dead(memory, model, states, sound, given)
        believe(memory, model, states, given, values, z, pull)
        compared, follows = modelled and tests == ALL_TESTS, follows and not returning
        limits = stakes.lenient if row <= stakes.lab_due else model.table[LIMITS:]
        if compared and find_shifts(memory, model, states, given, gains, row, follows, limits, z, pull, spare):
            shifted = True
            believe(memory, model, states, given, values, z, pull)
        # After an outage of every tag, the estimates rest on nothing that is worth a smooth way back.
        if returning and had_support:
            _fade_in(memory, model, states, given, values, pull)
        if dead:
            likely_errors(memory, model, states, given, errors)
        report(memory, model, stakes, states, given, row, tests, values, errors, found[at], cells[at])
        if shifted:
            follow_shifts(memory, model, states, given, row, pull)
            # An offset that has moved is no jump of the reading.
            believe(memory, model, states, given, values, z, pull)
        for tag in range(width):
            memory[VALUE, tag], memory[PULL, tag] = values[tag], pull[tag]
            memory[MEAN_VALUE, tag] += model.slow_gain * (values[tag] - memory[MEAN_VALUE, tag])
            memory[MEAN_PULL, tag] += model.slow_gain * (pull[tag] - memory[MEAN_PULL, tag])
            if modelled and states[tag] == GOOD and memory[RUN, tag] == 1 and not memory[SHIFT, tag]:
                memory[EARLIER_ANCHOR, tag] = memory[ANCHOR, tag]
                memory[ANCHOR, tag] = pull[tag] / model.precision[tag, tag]


@compiled
def _fade_in(memory: Floats, model: Fitted, states: Ints, given: Conditional, values: Floats, pull: Floats) -> None:
    """A tag that returns goes over from its estimate to its reading in small steps."""
    for tag in range(len(values)):
        back = states[tag] == GOOD and is_dead(memory[STATE, tag]) and memory[DEAD_ROWS, tag] > SHORT_GAP
        if back and model.table[SPREAD, tag] and not memory[SHIFT, tag]:
            own = memory[VALUE, tag] - values[tag]
            unexplained = (memory[PULL, tag] - pull[tag]) / given.diagonal[tag] * model.table[SPREAD, tag]
            # Noise is no jump to be spread.
            lasting = left_after(model.persistence, OF_RESIDUAL, tag, 1.0)
            memory[FADE, tag] = lasting * (own if abs(own) < abs(unexplained) else unexplained)
            memory[FADE_ROWS, tag] = FADING_ROWS
